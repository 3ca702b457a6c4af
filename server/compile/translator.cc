#include "server/compile/translator.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include "server/compile/diagnostics.h"
#include "server/compile/reflection.h"
#include "server/compile/source_files.h"

namespace kiln::compile {
namespace {

constexpr size_t kMaxWarnings = 100;
constexpr std::string_view kNoSuchFunction = "E38000";  // The code of Slang's diagnostic.

bool IsIdentifier(std::string_view name) {
  return !name.empty() && !absl::ascii_isdigit(name.front()) &&
         std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

bool HoldsWritableByteBuffer(const v1::Type& type) {
  if (type.has_list()) return HoldsWritableByteBuffer(type.list().element());
  return type.name() == "RWByteAddressBuffer" ||
         std::ranges::any_of(type.structure().fields(), HoldsWritableByteBuffer, &v1::Field::type);
}

// Finds what Slang accepts, but whose output would not compile or would run wrongly.
absl::Status CheckOutput(const Translation& translation) {
  constexpr auto kMissingTypes = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"__half", "half"}, {"__nv_bfloat16", "BFloat16"}, {"__nv_fp8", "an 8-bit float"}});
  for (const auto& [in_output, in_source] : kMissingTypes) {
    if (translation.code.contains(in_output)) {
      return InvalidArgument("the kernel uses {}, which is not supported", in_source);
    }
  }

  // Slang can retype every such buffer as one of words, whose bound is then four times too large:
  // https://github.com/shader-slang/slang/issues/12265
  if (translation.code.contains("RWByteAddressBuffer")) return absl::OkStatus();
  const auto& parameters = translation.layout.signature.parameters();
  const auto emitted = translation.uses_globals()
                           ? parameters.begin()
                           : parameters.end() - std::ssize(translation.layout.entry_parameters);
  const auto retyped =
      std::ranges::find_if(emitted, parameters.end(), HoldsWritableByteBuffer, &v1::Field::type);
  if (retyped == parameters.end()) return absl::OkStatus();
  return InvalidArgument(
      "Slang miscompiles '{}' when an atomic is used on a RWByteAddressBuffer that is a "
      "function's parameter; use a global directly, or a RWStructuredBuffer",
      retyped->name());
}

// One kernel's way through one Slang session.
class Job {
 public:
  Job(const v1::KernelSource& source, SourceFiles files)
      : source_(source), files_(std::move(files)) {}

  absl::StatusOr<Translation> Run(slang::IGlobalSession& slang, const std::string& target_macro) {
    KILN_RETURN_IF_ERROR(OpenSession(slang, target_macro));
    KILN_ASSIGN_OR_RETURN(slang::IModule * module, LoadModule());
    KILN_ASSIGN_OR_RETURN(const auto entry, FindEntryPoint(*module));
    KILN_ASSIGN_OR_RETURN(const auto program, Link(*module, *entry));

    slang::ProgramLayout* reflection = program->getLayout(0, std::out_ptr(log_));
    KILN_RETURN_IF_ERROR(Check(reflection != nullptr));
    absl::StatusOr<ArgumentLayout> layout = Reflect(*reflection);
    if (!layout.ok()) return Refuse(layout.status().message());

    SlangPointer<ISlangBlob> code;
    program->getEntryPointCode(0, 0, std::out_ptr(code), std::out_ptr(log_));
    KILN_RETURN_IF_ERROR(Check(code != nullptr));
    diagnostics_.resize(std::min(diagnostics_.size(), kMaxWarnings));
    Translation translation = {std::string(TextOf(code)), *std::move(layout), diagnostics_};
    if (const absl::Status status = CheckOutput(translation); !status.ok()) {
      return Refuse(status.message());
    }
    return translation;
  }

 private:
  absl::Status OpenSession(slang::IGlobalSession& slang, const std::string& target_macro) {
    std::vector<slang::PreprocessorMacroDesc> macros = {{target_macro.c_str(), "1"}};
    for (const auto& [name, value] : source_.defines()) {
      if (!IsIdentifier(name)) return Refuse(Format("the define '{}' is no identifier", name));
      macros.push_back({name.c_str(), value.c_str()});
    }
    const slang::TargetDesc target = {.format = SLANG_CUDA_SOURCE};
    const slang::CompilerOptionEntry log_format = {
        .name = slang::CompilerOptionName::EnableMachineReadableDiagnostics,
        .value = {.intValue0 = 1}};
    const char* const root = ".";  // Searched after the folder of the file that imports.
    const slang::SessionDesc description = {.targets = &target,
                                            .targetCount = 1,
                                            .searchPaths = &root,
                                            .searchPathCount = 1,
                                            .preprocessorMacros = macros.data(),
                                            .preprocessorMacroCount = std::ssize(macros),
                                            .fileSystem = &files_,
                                            .compilerOptionEntries = &log_format,
                                            .compilerOptionEntryCount = 1};
    slang.createSession(description, std::out_ptr(session_));
    return Check(session_ != nullptr);
  }

  // The session owns the result.
  absl::StatusOr<slang::IModule*> LoadModule() {
    const char* path = files_.main_path().c_str();
    SlangPointer<ISlangBlob> text;
    files_.loadFile(path, std::out_ptr(text));
    // With its path for a name, it cannot clash with a module that it imports.
    slang::IModule* module =
        session_->loadModuleFromSource(path, path, text.get(), std::out_ptr(log_));
    KILN_RETURN_IF_ERROR(Check(module != nullptr));
    return module;
  }

  absl::StatusOr<SlangPointer<slang::IEntryPoint>> FindEntryPoint(slang::IModule& module) {
    SlangPointer<slang::IEntryPoint> entry;
    std::vector<std::string> names;
    for (int i = 0; i < module.getDefinedEntryPointCount(); ++i) {
      module.getDefinedEntryPoint(i, std::out_ptr(entry));
      names.emplace_back(entry->getFunctionReflection()->getName());
      if (names.back() == source_.entry()) return entry;
    }
    if (source_.entry().empty() && names.size() == 1) return entry;
    const std::string known = names.empty() ? "no function is marked [shader(\"compute\")]"
                                            : "the source has " + absl::StrJoin(names, ", ");
    if (source_.entry().empty()) return Refuse(Format("name the entry point: {}", known));

    // A function that is asked for by name needs no mark.
    module.findAndCheckEntryPoint(source_.entry().c_str(), SLANG_STAGE_COMPUTE, std::out_ptr(entry),
                                  std::out_ptr(log_));
    if (entry == nullptr && TextOf(log_).contains(kNoSuchFunction)) {
      return Refuse(Format("there is no entry point '{}': {}", source_.entry(), known));
    }
    KILN_RETURN_IF_ERROR(Check(entry != nullptr));
    return entry;
  }

  absl::StatusOr<SlangPointer<slang::IComponentType>> Link(slang::IModule& module,
                                                           slang::IEntryPoint& entry) {
    SlangPointer<slang::IComponentType> renamed;
    entry.renameEntryPoint(kEntryFunction, std::out_ptr(renamed));
    const std::array<slang::IComponentType*, 2> parts = {&module, renamed.get()};
    SlangPointer<slang::IComponentType> whole;
    session_->createCompositeComponentType(parts.data(), parts.size(), std::out_ptr(whole),
                                           std::out_ptr(log_));
    KILN_RETURN_IF_ERROR(Check(whole != nullptr));
    if (whole->getSpecializationParamCount() > 0) {
      return Refuse(
          Format("entry point '{}' is generic or takes an interface, which is not supported",
                 entry.getFunctionReflection()->getName()));
    }
    SlangPointer<slang::IComponentType> program;
    whole->link(std::out_ptr(program), std::out_ptr(log_));
    KILN_RETURN_IF_ERROR(Check(program != nullptr));
    return program;
  }

  // Collects the log of the last call to Slang, and fails if that call did.
  absl::Status Check(bool succeeded) {
    diagnostics_.append_range(ParseSlangLog(TextOf(log_)));
    if (succeeded) return absl::OkStatus();
    if (diagnostics_.empty()) return Refuse(Format("Slang failed. {}", TextOf(log_)));
    return CompileError(diagnostics_);
  }

  absl::Status Refuse(std::string_view reason) const { return Refusal(files_.main_path(), reason); }

  const v1::KernelSource& source_;
  SourceFiles files_;
  SlangPointer<slang::ISession> session_;
  SlangPointer<ISlangBlob> log_;
  Diagnostics diagnostics_;
};

}  // namespace

std::string_view Translator::Version() { return spGetBuildTagString(); }

absl::StatusOr<Translator> Translator::Create(std::string target_macro) {
  Translator translator;
  translator.target_macro_ = std::move(target_macro);
  if (SLANG_FAILED(slang::createGlobalSession(std::out_ptr(translator.slang_)))) {
    return Internal("Slang {} did not start", Version());
  }
  // The prelude becomes a header, which the downstream compiler can precompile.
  SlangPointer<ISlangBlob> prelude;
  translator.slang_->getLanguagePrelude(SLANG_SOURCE_LANGUAGE_CUDA, std::out_ptr(prelude));
  translator.prelude_ = TextOf(prelude);
  translator.slang_->setLanguagePrelude(SLANG_SOURCE_LANGUAGE_CUDA, "");
  return translator;
}

absl::StatusOr<Translation> Translator::Translate(const v1::KernelSource& source) {
  KILN_ASSIGN_OR_RETURN(SourceFiles files, SourceFiles::Of(source));
  return Job(source, std::move(files)).Run(*slang_, target_macro_);
}

}  // namespace kiln::compile
