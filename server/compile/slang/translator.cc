#include "server/compile/slang/translator.h"

#include <algorithm>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include "server/compile/common/diagnostics.h"
#include "server/compile/slang/coherence.h"
#include "server/compile/slang/link_module.h"
#include "server/compile/slang/output_checks.h"
#include "server/compile/slang/reflection.h"
#include "server/compile/slang/source_files.h"

namespace kiln::compile {
namespace {

constexpr size_t kMaxWarnings = 100;
constexpr std::string_view kNoSuchFunction = "E38000";  // The code of Slang's diagnostic.

bool IsIdentifier(std::string_view name) {
  return !name.empty() && !absl::ascii_isdigit(name.front()) &&
         std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

// Their names, those of types first.
std::vector<std::string> GenericParameters(slang::FunctionReflection& function) {
  std::vector<std::string> names;
  slang::GenericReflection* generic = function.getGenericContainer();
  if (generic == nullptr) return names;
  for (unsigned i = 0; i < generic->getTypeParameterCount(); ++i) {
    names.emplace_back(generic->getTypeParameter(i)->getName());
  }
  for (unsigned i = 0; i < generic->getValueParameterCount(); ++i) {
    names.emplace_back(generic->getValueParameter(i)->getName());
  }
  return names;
}

// One kernel's way through one Slang session.
class Job {
 public:
  Job(const v1::KernelSource& source, SourceFiles files)
      : source_(source), files_(std::move(files)) {}

  absl::StatusOr<Translation> Run(slang::IGlobalSession& slang,
                                  std::span<const std::string> target_macros) {
    KILN_RETURN_IF_ERROR(OpenSession(slang, target_macros));
    KILN_ASSIGN_OR_RETURN(slang::IModule * module, LoadModule());
    KILN_ASSIGN_OR_RETURN(const auto entry, FindEntryPoint(*module));
    KILN_ASSIGN_OR_RETURN(const Component program, Link(*module, *entry));

    slang::ProgramLayout* reflection = program->getLayout(0, std::out_ptr(log_));
    KILN_RETURN_IF_ERROR(Check(reflection != nullptr));
    // Slang may crash on the code of what is refused here.
    absl::StatusOr<ArgumentLayout> layout = Reflect(*reflection, /*prints=*/false);
    if (!layout.ok()) return Refuse(layout.status().message());

    SlangPointer<ISlangBlob> code;
    program->getEntryPointCode(0, 0, std::out_ptr(code), std::out_ptr(log_));
    KILN_RETURN_IF_ERROR(Check(code != nullptr));
    if (TextOf(code).contains(" printf(")) layout = Reflect(*reflection, /*prints=*/true);
    if (!layout.ok()) return Refuse(layout.status().message());
    diagnostics_.resize(std::min(diagnostics_.size(), kMaxWarnings));
    Translation translation = {std::string(TextOf(code)), *std::move(layout), diagnostics_,
                               files_.is_coherent() || LoadsCopiedAtomic(TextOf(code))};
    if (const absl::Status status = CheckOutput(translation); !status.ok()) {
      return Refuse(status.message());
    }
    return translation;
  }

 private:
  using Component = SlangPointer<slang::IComponentType>;

  absl::Status OpenSession(slang::IGlobalSession& slang,
                           std::span<const std::string> target_macros) {
    // See kernels/prelude/atomics.slang.
    std::vector<slang::PreprocessorMacroDesc> macros = {{"Atomic", "KilnAtomic"}};
    for (const std::string& name : target_macros) macros.push_back({name.c_str(), "1"});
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

  // Gives the component's first parameters these arguments. Any others are of interface type, and
  // keep the types that they have at run time.
  absl::StatusOr<Component> Specialize(slang::IComponentType& generic,
                                       std::span<const std::string> given) {
    if (given.empty()) {
      generic.addRef();
      return Component(&generic);
    }
    std::vector arguments(generic.getSpecializationParamCount(),
                          slang::SpecializationArg::fromType(session_->getDynamicType()));
    for (auto [argument, text] : std::views::zip(arguments, given)) {
      argument = slang::SpecializationArg::fromExpr(text.c_str());
    }
    Component specialized;
    generic.specialize(arguments.data(), std::ssize(arguments), std::out_ptr(specialized),
                       std::out_ptr(log_));
    KILN_RETURN_IF_ERROR(Check(specialized != nullptr));
    return specialized;
  }

  // The module and the entry point, with their generic arguments.
  absl::StatusOr<std::vector<Component>> Instantiate(slang::IModule& module,
                                                     slang::IEntryPoint& entry) {
    slang::FunctionReflection& function = *entry.getFunctionReflection();
    const std::vector<std::string> own = GenericParameters(function);
    const std::vector given(source_.generic_arguments().begin(), source_.generic_arguments().end());
    const size_t of_module = module.getSpecializationParamCount();
    if (given.size() != own.size() && given.size() != of_module + own.size()) {
      return Refuse(Format(
          "entry point '{}' takes {} generic arguments ({}), not {}; the module may take {} before "
          "them",
          function.getName(), own.size(), absl::StrJoin(own, ", "), given.size(), of_module));
    }
    std::vector<Component> parts(2);
    KILN_ASSIGN_OR_RETURN(parts[0],
                          Specialize(module, std::span(given).first(given.size() - own.size())));
    KILN_ASSIGN_OR_RETURN(const Component specialized,
                          Specialize(entry, std::span(given).last(own.size())));
    specialized->renameEntryPoint(kEntryFunction, std::out_ptr(parts[1]));
    return parts;
  }

  absl::StatusOr<Component> Conform(slang::IModule& module, const v1::Conformance& conformance) {
    slang::ProgramLayout* scope = module.getLayout();
    KILN_RETURN_IF_ERROR(Check(scope != nullptr));
    slang::TypeReflection* type = scope->findTypeByName(conformance.type().c_str());
    slang::TypeReflection* interface = scope->findTypeByName(conformance.interface_name().c_str());
    if (type == nullptr || interface == nullptr) {
      return Refuse(Format("a conformance names '{}', which is no type",
                           type == nullptr ? conformance.type() : conformance.interface_name()));
    }
    SlangPointer<slang::ITypeConformance> component;
    const SlangInt id = conformance.has_id() ? SlangInt{conformance.id()} : -1;
    session_->createTypeConformanceComponentType(type, interface, std::out_ptr(component), id,
                                                 std::out_ptr(log_));
    if (component != nullptr) return component;
    return Refuse(
        Format("{} does not conform to {}", conformance.type(), conformance.interface_name()));
  }

  absl::StatusOr<Component> Link(slang::IModule& module, slang::IEntryPoint& entry) {
    KILN_ASSIGN_OR_RETURN(std::vector<Component> owned, Instantiate(module, entry));
    for (const v1::Conformance& conformance : source_.conformances()) {
      KILN_ASSIGN_OR_RETURN(owned.emplace_back(), Conform(module, conformance));
    }
    std::vector<slang::IComponentType*> parts(owned.size());
    std::ranges::transform(owned, parts.begin(), &Component::get);
    if (!source_.constants().empty() || !source_.types().empty()) {
      const absl::StatusOr<std::string> text = LinkModule(*session_, source_);
      if (!text.ok()) return Refuse(text.status().message());
      parts.push_back(session_->loadModuleFromSourceString(kLinkModuleName, kLinkModuleName,
                                                           text->c_str(), std::out_ptr(log_)));
      KILN_RETURN_IF_ERROR(Check(parts.back() != nullptr));
    }
    Component whole;
    session_->createCompositeComponentType(parts.data(), std::ssize(parts), std::out_ptr(whole),
                                           std::out_ptr(log_));
    KILN_RETURN_IF_ERROR(Check(whole != nullptr));
    Component program;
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

absl::StatusOr<Translator> Translator::Create(std::vector<std::string> target_macros,
                                              const std::string& builtins) {
  Translator translator;
  translator.target_macros_ = std::move(target_macros);
  if (SLANG_FAILED(slang::createGlobalSession(std::out_ptr(translator.slang_)))) {
    return Internal("Slang {} did not start", Version());
  }
  // The prelude becomes a header, which the downstream compiler can precompile.
  SlangPointer<ISlangBlob> prelude;
  translator.slang_->getLanguagePrelude(SLANG_SOURCE_LANGUAGE_CUDA, std::out_ptr(prelude));
  translator.prelude_ = TextOf(prelude);
  translator.slang_->setLanguagePrelude(SLANG_SOURCE_LANGUAGE_CUDA, "");
  translator.slang_->addBuiltins("kiln", builtins.c_str());
  return translator;
}

absl::StatusOr<Translation> Translator::Translate(const v1::KernelSource& source) {
  KILN_ASSIGN_OR_RETURN(SourceFiles files, SourceFiles::Of(source));
  return Job(source, std::move(files)).Run(*slang_, target_macros_);
}

}  // namespace kiln::compile
