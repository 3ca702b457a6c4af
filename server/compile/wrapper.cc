#include "server/compile/wrapper.h"

#include "backends/launch_abi.h"
#include "base/format.h"

namespace kiln::compile {
namespace {

std::string ParameterType(size_t index) {
  return Format("kiln::Parameter<{}, decltype({})>", index, kEntryFunction);
}

std::string AssertLayout(std::string_view condition, std::string_view subject) {
  return Format("static_assert({}, \"Slang's reflection and its code disagree on {}\");\n",
                condition, subject);
}

std::string AssertParameterLayouts(const ArgumentLayout& layout) {
  const size_t count = layout.entry_parameters.size();
  std::string text =
      AssertLayout(Format("kiln::Parameters<decltype({})>::kCount == {}", kEntryFunction, count),
                   "the number of parameters");
  auto field = layout.signature.parameters().end() - std::ssize(layout.entry_parameters);
  size_t end = sizeof(backends::LaunchHeader) + layout.globals_bytes;
  for (size_t i = 0; i < count; ++i, ++field) {
    const auto [offset, size] = layout.entry_parameters[i];
    text += AssertLayout(Format("sizeof({0}) == {1} && kiln::RoundUp({2}, alignof({0})) == {3}",
                                ParameterType(i), size, end, offset),
                         Format("parameter '{}'", field->name()));
    end = offset + size;
  }
  return text;
}

// Slang's output, with what every target needs before and after it.
std::string Body(const Translation& translation) {
  std::string text;
  if (translation.uses_globals()) {
    // Slang also reads globals with __ldg, which is only for device memory:
    // https://github.com/shader-slang/slang/issues/13088
    text += "#define __ldg(...) (*(__VA_ARGS__))\n";
  }
  text += translation.code;
  text += "\n#line 1 \"wrapper\"\n";
  if (translation.uses_globals()) {
    text += "KILN_DEFINE_GLOBALS\n";
    text += AssertLayout(Format("kiln::RoundUp(sizeof(SLANG_globalParams), 16) == {}",
                                translation.layout.globals_bytes),
                         "the global parameters");
  }
  return text + AssertParameterLayouts(translation.layout);
}

}  // namespace

std::string PreludeHeader(const v1::CompileOptions& options) {
  return options.unchecked() ? "unchecked.h" : "checked.h";
}

std::string WrapForGpu(const Translation& translation, const v1::CompileOptions& options) {
  const ArgumentLayout& layout = translation.layout;
  // Parameters are forwarded one by one: unpacking them from bytes would copy arrays to the stack.
  std::string parameters;
  std::string arguments;
  for (size_t i = 0; i < layout.entry_parameters.size(); ++i) {
    parameters += Format(", {} a{}", ParameterType(i), i);
    arguments += Format("{}a{}", i == 0 ? "" : ", ", i);
  }
  const auto& size = layout.signature.group_size();
  const bool needs_header = translation.uses_globals() || !options.unchecked();
  return Format(R"(#include "{}"
#pragma nv_hdrstop
{}
extern "C" __attribute__((global)) void __launch_bounds__({})
{}(const __grid_constant__ kiln::LaunchBlock<{}> block{}) {{
  {}
  {}({});
}}
)",
                PreludeHeader(options), Body(translation), size[0] * size[1] * size[2],
                backends::kKernelSymbol, layout.globals_bytes, parameters,
                needs_header ? "kiln::launch = &block.header;" : "", kEntryFunction, arguments);
}

std::string WrapForCpu(const Translation& translation, const v1::CompileOptions& options) {
  const ArgumentLayout& layout = translation.layout;
  std::string arguments;
  for (size_t i = 0; i < layout.entry_parameters.size(); ++i) {
    arguments += Format(", kiln::ArgumentAt<{}>(threads, {})", ParameterType(i),
                        layout.entry_parameters[i].offset_bytes);
  }
  const auto& size = layout.signature.group_size();
  // The namespace tells the optimiser that it sees every use of Slang's functions and variables.
  return Format(R"(#include "{}"
namespace {{
{}
}}
extern "C" KILN_EXPORT void {}(const kiln::cpu_abi::Threads& threads) {{
  kiln::RunThreads<{}, {}, {}, {}>(threads{});
}}
)",
                PreludeHeader(options), Body(translation), backends::kKernelSymbol, kEntryFunction,
                size[0], size[1], size[2], arguments);
}

}  // namespace kiln::compile
