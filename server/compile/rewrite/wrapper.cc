#include "server/compile/rewrite/wrapper.h"

#include "backends/launch_abi.h"
#include "base/format.h"
#include "server/compile/rewrite/amendments.h"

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
  size_t end = layout.entry_offset_bytes;
  for (size_t i = 0; i < count; ++i, ++field) {
    const auto [offset, size] = layout.entry_parameters[i];
    text += AssertLayout(Format("sizeof({0}) == {1} && kiln::RoundUp({2}, alignof({0})) == {3}",
                                ParameterType(i), size, end, offset),
                         Format("parameter '{}'", field->name()));
    end = offset + size;
  }
  return text;
}

// The headers that few kernels need, and that are therefore not precompiled.
std::string OptionalHeaders(const Translation& translation) {
  const ArgumentLayout& layout = translation.layout;
  std::string text = translation.calls_samplers() ? "#include \"cubes.h\"\n" : "";
  if (layout.has_textures) text = "#include \"textures.h\"\n";
  if (translation.is_coherent) text += "#include \"coherent.h\"\n";
  if (const uint32_t offset = layout.signature.log_offset_bytes(); offset != 0) {
    text += Format("#define KILN_LOG_OFFSET {}\n#include \"print.h\"\n", offset);
  }
  return text;
}

// Template arguments for the links that lie in `range`, counted from its start.
std::string LinksIn(const ArgumentLayout& layout, ArgumentLayout::Range range) {
  std::string text;
  for (const auto [offset, content] : layout.links) {
    if (offset < range.offset_bytes || offset >= range.offset_bytes + range.size_bytes) continue;
    text += Format("{}kiln::Link<{}, {}>", text.empty() ? "" : ", ", offset - range.offset_bytes,
                   content);
  }
  return text;
}

// Statements that show the rest of a GPU kernel its arguments.
std::string PublishArguments(const Translation& translation, const v1::CompileOptions& options) {
  const ArgumentLayout& layout = translation.layout;
  const bool has_contents =
      layout.entry_offset_bytes > sizeof(backends::LaunchHeader) + layout.globals_bytes;
  if (options.unchecked() && !translation.uses_globals() && !has_contents) return "";

  std::string block = "kiln::InPlace(block)";
  if (const std::string links = LinksIn(layout, {0, layout.entry_offset_bytes}); !links.empty()) {
    block = Format("kiln::Linked<{}>({})", links, block);
  }
  std::string text = Format("const kiln::LaunchHeader* header = &{}.header;\n", block);
  for (size_t i = 0; i < layout.entry_parameters.size(); ++i) {
    const std::string links = LinksIn(layout, layout.entry_parameters[i]);
    if (!links.empty()) text += Format("kiln::SetLinks<{}>(a{}, header);\n", links, i);
  }
  return text + "kiln::launch = header;";
}

// Slang's output, with what every target needs before and after it.
std::string Body(const Translation& translation, const v1::CompileOptions& options, Runner runner) {
  std::string text;
  if (translation.uses_globals() || !translation.layout.links.empty()) {
    // Slang also reads globals and constant blocks with __ldg, which is only for device memory:
    // https://github.com/shader-slang/slang/issues/13088
    text += "#define __ldg(...) (*(__VA_ARGS__))\n";
  }
  text += Amend(translation.code, options, runner);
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

std::string WrapForGpu(const Translation& translation, const v1::CompileOptions& options,
                       std::string_view attributes) {
  const ArgumentLayout& layout = translation.layout;
  // Parameters are forwarded one by one: unpacking them from bytes would copy arrays to the stack.
  std::string parameters;
  std::string arguments;
  for (size_t i = 0; i < layout.entry_parameters.size(); ++i) {
    parameters += Format(", {} a{}", ParameterType(i), i);
    arguments += Format("{}a{}", i == 0 ? "" : ", ", i);
  }
  return Format(R"(#include "{}"
#pragma nv_hdrstop
{}{}
extern "C" __attribute__((global)) void {}
{}(const __grid_constant__ kiln::LaunchBlock<{}> block{}) {{
{}
{}({});
{}
}}
)",
                PreludeHeader(options), OptionalHeaders(translation),
                Body(translation, options, {.has_gpu_compiler = true}), attributes,
                backends::kKernelSymbol, layout.entry_offset_bytes - sizeof(backends::LaunchHeader),
                parameters, PublishArguments(translation, options), kEntryFunction, arguments,
                translation.is_coherent ? "kiln::atomics::Cohere();" : "");
}

std::string WrapForSpirv(const Translation& translation, const v1::CompileOptions& options,
                         bool takes_turns) {
  const ArgumentLayout& layout = translation.layout;
  std::string copies;
  std::string arguments;
  for (size_t i = 0; i < layout.entry_parameters.size(); ++i) {
    copies += Format("auto a{} = *(const {}*)(given + {});\n", i, ParameterType(i),
                     layout.entry_parameters[i].offset_bytes);
    arguments += Format("{}a{}", i == 0 ? "" : ", ", i);
  }
  const auto& size = layout.signature.group_size();
  return Format(R"(#include "{}"
{}{}
__device__ inline dim3 kiln::GroupSize() {{ return {{{}, {}, {}}}; }}
extern "C" __attribute__((global)) void {}(const char* given) {{
const auto& block = *(const kiln::LaunchBlock<{}>*)given;
{}{}
{}({});
{}
}}
)",
                PreludeHeader(options), OptionalHeaders(translation),
                Body(translation, options, {.has_gpu_compiler = true, .takes_turns = takes_turns}),
                size[0], size[1], size[2], backends::kKernelSymbol,
                layout.entry_offset_bytes - sizeof(backends::LaunchHeader), copies,
                PublishArguments(translation, options), kEntryFunction, arguments,
                translation.is_coherent ? "__threadfence_block();" : "");
}

std::string WrapForCpu(const Translation& translation, const v1::CompileOptions& options) {
  const ArgumentLayout& layout = translation.layout;
  std::string arguments;
  for (size_t i = 0; i < layout.entry_parameters.size(); ++i) {
    arguments += Format(", kiln::ArgumentAt<{}>(threads, {})", ParameterType(i),
                        layout.entry_parameters[i].offset_bytes);
  }
  const uint32_t size_bytes = layout.signature.argument_bytes();
  const std::string threads =
      layout.links.empty()
          ? "given"
          : Format("kiln::Linked<{}, {}>(given)", size_bytes, LinksIn(layout, {0, size_bytes}));
  const auto& size = layout.signature.group_size();
  // The namespace tells the optimiser that it sees every use of Slang's functions and variables.
  return Format(R"(#include "{}"
{}namespace {{
{}
}}
extern "C" KILN_EXPORT void {}(const kiln::cpu_abi::Threads& given) {{
  const kiln::cpu_abi::Threads& threads = {};
  kiln::RunThreads<{}, {}, {}, {}>(threads{});
}}
)",
                PreludeHeader(options), OptionalHeaders(translation),
                Body(translation, options, {.takes_turns = true}), backends::kKernelSymbol, threads,
                kEntryFunction, size[0], size[1], size[2], arguments);
}

}  // namespace kiln::compile
