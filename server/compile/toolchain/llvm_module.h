#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "server/compile/toolchain/llvm_api.h"

namespace kiln::compile {

// A module of LLVM's IR, with its own context. The lists that it gives are copies, so their parts
// may be changed meanwhile. Not thread-safe.
class LlvmModule {
 public:
  // `api` must outlive it.
  static absl::StatusOr<std::unique_ptr<LlvmModule>> Parse(const llvm::Api& api,
                                                           std::string_view bitcode);
  LlvmModule(const LlvmModule&) = delete;
  ~LlvmModule();

  const llvm::Api& api() const { return api_; }
  llvm::Context context() const { return context_; }
  llvm::Module get() const { return module_; }
  llvm::Builder builder() const { return builder_; }

  std::vector<llvm::Value> Functions() const;
  std::vector<llvm::Value> Variables() const;
  std::vector<llvm::Value> Instructions() const;
  std::vector<llvm::Value> InstructionsOf(llvm::Value function) const;
  // Null if it has none of that name.
  llvm::Value Function(const char* name) const { return api_.GetNamedFunction(module_, name); }
  // None if `function` is null.
  std::vector<llvm::Value> CallsOf(llvm::Value function) const;

  // Those that use any of the functions or variables, themselves or in a call. Null is skipped.
  std::set<llvm::Value> FunctionsThatReach(std::vector<llvm::Value> globals) const;

  bool IsNoinline(llvm::Value function) const;
  std::string_view NameOf(llvm::Value value) const;
  uint64_t SizeOf(llvm::Type type) const;
  llvm::Value Integer(uint64_t value, unsigned bits = 32) const;
  llvm::Metadata Tuple(std::initializer_list<uint32_t> numbers) const;
  unsigned MetadataKind(std::string_view name) const;

  // Lets the pass `globaldce` drop a function or a variable that nothing uses.
  void Internalize(llvm::Value global) const;
  // Has the pass `always-inline` put it in its callers.
  void MarkForInlining(llvm::Value function) const;

  // Takes a pipeline as `opt -passes` does.
  absl::Status RunPasses(const std::string& passes) const;

  // INTERNAL if the module is not valid.
  absl::StatusOr<std::string> Bitcode() const;

 private:
  explicit LlvmModule(const llvm::Api& api) : api_(api) {}

  unsigned AttributeKind(std::string_view name) const;

  const llvm::Api& api_;
  llvm::Context context_ = api_.ContextCreate();
  llvm::Builder builder_ = api_.CreateBuilderInContext(context_);
  llvm::Module module_ = nullptr;  // The context owns it.
};

}  // namespace kiln::compile
