#include "server/compile/toolchain/llvm_module.h"

#include <absl/cleanup/cleanup.h>

namespace kiln::compile {
namespace {

template <typename Item>
std::vector<Item> ListFrom(Item first, Item (*next)(Item)) {
  std::vector<Item> items;
  for (Item item = first; item != nullptr; item = next(item)) items.push_back(item);
  return items;
}

}  // namespace

absl::StatusOr<std::unique_ptr<LlvmModule>> LlvmModule::Parse(const llvm::Api& api,
                                                              std::string_view bitcode) {
  std::unique_ptr<LlvmModule> module(new LlvmModule(api));
  llvm::Buffer buffer =
      api.CreateMemoryBufferWithMemoryRange(bitcode.data(), bitcode.size(), "", 0);
  const absl::Cleanup dispose = [&] { api.DisposeMemoryBuffer(buffer); };
  if (api.ParseBitcodeInContext2(module->context_, buffer, &module->module_) != 0) {
    return Internal("LLVM cannot read what clang wrote");
  }
  return module;
}

LlvmModule::~LlvmModule() {
  api_.DisposeBuilder(builder_);
  api_.ContextDispose(context_);
}

std::vector<llvm::Value> LlvmModule::Functions() const {
  return ListFrom(api_.GetFirstFunction(module_), api_.GetNextFunction);
}

std::vector<llvm::Value> LlvmModule::Variables() const {
  return ListFrom(api_.GetFirstGlobal(module_), api_.GetNextGlobal);
}

std::vector<llvm::Value> LlvmModule::Instructions() const {
  std::vector<llvm::Value> all;
  for (llvm::Value function : Functions()) all.append_range(InstructionsOf(function));
  return all;
}

std::vector<llvm::Value> LlvmModule::InstructionsOf(llvm::Value function) const {
  std::vector<llvm::Value> all;
  for (llvm::Block block : ListFrom(api_.GetFirstBasicBlock(function), api_.GetNextBasicBlock)) {
    all.append_range(ListFrom(api_.GetFirstInstruction(block), api_.GetNextInstruction));
  }
  return all;
}

std::vector<llvm::Value> LlvmModule::CallsOf(llvm::Value function) const {
  std::vector<llvm::Value> calls;
  if (function == nullptr) return calls;
  for (llvm::Use use : ListFrom(api_.GetFirstUse(function), api_.GetNextUse)) {
    if (llvm::Value call = api_.IsACallInst(api_.GetUser(use))) calls.push_back(call);
  }
  return calls;
}

std::set<llvm::Value> LlvmModule::FunctionsThatReach(std::vector<llvm::Value> globals) const {
  std::erase(globals, nullptr);
  std::set<llvm::Value> seen;
  std::set<llvm::Value> functions;
  for (size_t i = 0; i < globals.size(); ++i) {
    for (llvm::Use use : ListFrom(api_.GetFirstUse(globals[i]), api_.GetNextUse)) {
      llvm::Value user = api_.GetUser(use);  // It may be a constant, such as a cast of an address.
      if (api_.IsAInstruction(user) != nullptr) {
        user = api_.GetBasicBlockParent(api_.GetInstructionParent(user));
        functions.insert(user);
      }
      if (seen.insert(user).second) globals.push_back(user);
    }
  }
  return functions;
}

bool LlvmModule::IsNoinline(llvm::Value function) const {
  return api_.GetEnumAttributeAtIndex(function, llvm::kFunctionIndex, AttributeKind("noinline")) !=
         nullptr;
}

std::string_view LlvmModule::NameOf(llvm::Value value) const {
  size_t size = 0;
  const char* text = api_.GetValueName2(value, &size);
  return {text, size};
}

uint64_t LlvmModule::SizeOf(llvm::Type type) const {
  return api_.ABISizeOfType(api_.GetModuleDataLayout(module_), type);
}

llvm::Value LlvmModule::Integer(uint64_t value, unsigned bits) const {
  return api_.ConstInt(api_.IntTypeInContext(context_, bits), value, 0);
}

llvm::Metadata LlvmModule::Tuple(std::initializer_list<uint32_t> numbers) const {
  std::vector<llvm::Metadata> parts;
  for (const uint32_t number : numbers) parts.push_back(api_.ValueAsMetadata(Integer(number)));
  return api_.MDNodeInContext2(context_, parts.data(), parts.size());
}

unsigned LlvmModule::MetadataKind(std::string_view name) const {
  return api_.GetMDKindIDInContext(context_, name.data(), name.size());
}

unsigned LlvmModule::AttributeKind(std::string_view name) const {
  return api_.GetEnumAttributeKindForName(name.data(), name.size());
}

void LlvmModule::Internalize(llvm::Value global) const {
  api_.SetLinkage(global, llvm::kInternalLinkage);
  api_.SetComdat(global, nullptr);
}

void LlvmModule::MarkForInlining(llvm::Value function) const {
  api_.RemoveEnumAttributeAtIndex(function, llvm::kFunctionIndex, AttributeKind("noinline"));
  api_.AddAttributeAtIndex(function, llvm::kFunctionIndex,
                           api_.CreateEnumAttribute(context_, AttributeKind("alwaysinline"), 0));
}

absl::Status LlvmModule::RunPasses(const std::string& passes) const {
  llvm::PassOptions options = api_.CreatePassBuilderOptions();
  llvm::Error error = api_.RunPasses(module_, passes.c_str(), nullptr, options);
  api_.DisposePassBuilderOptions(options);
  if (error == nullptr) return absl::OkStatus();
  char* message = api_.GetErrorMessage(error);
  const absl::Cleanup dispose = [&] { api_.DisposeErrorMessage(message); };
  return Internal("LLVM's passes failed: {}", std::string_view(message));
}

absl::StatusOr<std::string> LlvmModule::Bitcode() const {
  constexpr int kReturnStatus = 2;
  char* message = nullptr;
  const absl::Cleanup dispose_message = [&] { api_.DisposeMessage(message); };
  if (api_.VerifyModule(module_, kReturnStatus, &message) != 0) {
    return Internal("the kernel's IR is not valid: {}", std::string_view(message));
  }
  llvm::Buffer buffer = api_.WriteBitcodeToMemoryBuffer(module_);
  const absl::Cleanup dispose_buffer = [&] { api_.DisposeMemoryBuffer(buffer); };
  return std::string(api_.GetBufferStart(buffer), api_.GetBufferSize(buffer));
}

}  // namespace kiln::compile
