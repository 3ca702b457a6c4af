#include "server/render/programs.h"

#include <algorithm>
#include <cstdlib>     // TUNING
#include <filesystem>  // TUNING
#include <fstream>     // TUNING

#include "kernels/render/files.h"

namespace kiln::render {

Variant Programs::DrawVariant(Features features) const {
  if (options_.on_cpu || options_.checked) return {.name = "draw"};
  return {.name = "draw", .macro = "FEATURES", .value = Format("{:#x}ull", features.bits())};
}

absl::StatusOr<std::vector<SharedKernel>> Programs::Find(const std::vector<Variant>& variants) {
  std::vector<SharedKernel> found;
  for (const Variant& variant : variants) {
    if (const auto kernel = kernels_.find(variant); kernel != kernels_.end()) {
      found.push_back(kernel->second);
    } else {
      missing_.insert(variant);
    }
  }
  if (found.size() != variants.size()) return Internal("the renderer's kernels are not compiled yet");
  return found;
}

v1::KernelSource Programs::SourceOf(const Variant& variant) const {
  v1::KernelSource source;
  source.set_file_name(variant.name + ".slang");
  for (const auto& [name, text] : KernelFiles()) {
    (name == source.file_name() ? *source.mutable_source() : (*source.mutable_files())[name]) = text;
  }
  if (const char* folder = std::getenv("KILN_TUNE")) {  // TUNING
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {  // TUNING
      const std::string name = entry.path().filename();  // TUNING
      std::string text;  // TUNING
      std::getline(std::ifstream(entry.path()), text, '\0');  // TUNING
      if (name == variant.name + ".registers") source.mutable_options()->set_max_registers(std::stoi(text));  // TUNING
      if (name.ends_with(".slang")) (name == source.file_name() ? *source.mutable_source() : (*source.mutable_files())[name]) = text;  // TUNING
    }  // TUNING
    source.mutable_options()->set_line_info(std::getenv("KILN_LINES") != nullptr);  // TUNING
  }  // TUNING
  source.mutable_options()->set_unchecked(!options_.checked);
  source.mutable_options()->set_fast_math(true);
  if (options_.checked) (*source.mutable_defines())["WAVES_EVERYWHERE"] = "1";
  if (!variant.macro.empty()) (*source.mutable_defines())[variant.macro] = variant.value;
  return source;
}

Argument Binder::operator()(const runtime::BufferSpan& span) {
  buffers_.push_back(span.buffer());
  return BufferArgument{BufferHandle{buffers_.size() - 1}, span.range().offset(), span.size_bytes()};
}

Argument Binder::operator()(const runtime::SharedBuffer& buffer) {
  if (buffer == nullptr) return BufferArgument{BufferHandle{0}, 0, 0};
  buffers_.push_back(buffer);
  return BufferHandle{buffers_.size() - 1};
}

absl::StatusOr<runtime::Dispatch> Binder::Bind(const SharedKernel& kernel,
                                               std::array<uint64_t, 3> threads,
                                               const Arguments& arguments) const {
  Arguments taken;
  for (const auto& argument : arguments) {
    if (std::ranges::contains(kernel->signature.parameters(), argument.first, &v1::Field::name)) {
      taken.push_back(argument);
    }
  }
  KILN_ASSIGN_OR_RETURN(const std::string packed, PackArguments(kernel->signature, taken));
  return runtime::Dispatch::Create(kernel, threads, packed, [this](BufferHandle handle) {
    return buffers_[std::to_underlying(handle)];
  });
}

}  // namespace kiln::render
