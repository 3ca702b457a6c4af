#include "server/compile/toolchain/suspensions.h"

#include <array>
#include <utility>
#include <vector>

#include "server/compile/common/diagnostics.h"

namespace kiln::compile {
namespace {

// As in kernels/prelude/spirv_threads.h.
constexpr const char* kEndFunction = "kiln_end_thread";
constexpr const char* kSuspendFunction = "kiln_suspend";
constexpr uint32_t kEnded = 0;
constexpr uint32_t kLeave = ~0U;
constexpr uint32_t kThreadWords = 16;  // Enough for a kiln::Thread.

class SuspensionEditor {
 public:
  SuspensionEditor(const LlvmModule& module, llvm::Value kernel)
      : module_(module), api_(module.api()), builder_(module.builder()), kernel_(kernel) {}

  absl::Status Run() {
    for (llvm::Value call : module_.CallsOf(module_.Function(kEndFunction))) Return(call);
    const std::vector<llvm::Value> suspensions =
        module_.CallsOf(module_.Function(kSuspendFunction));
    // With every value that leaves its block in a variable, blocks can be split and joined freely.
    const auto demote = [&] { return module_.RunPasses("function(reg2mem)"); };
    if (!suspensions.empty()) KILN_RETURN_IF_ERROR(demote());

    llvm::Value last_of_setup = MakeThread();
    if (suspensions.empty()) return absl::OkStatus();
    std::vector<Pause> pauses = {SplitAfter(last_of_setup)};
    for (llvm::Value call : suspensions) {
      pauses.push_back(SplitAfter(call));
      api_.InstructionEraseFromParent(call);
    }
    KILN_RETURN_IF_ERROR(demote());
    MakeLoop(pauses);
    module_.MarkForInlining(meet_);
    // Resuming inside a loop gives it a second entry, which a vectoriser does not take.
    return module_.RunPasses(
        "always-inline,function(sroa,instsimplify,sroa,sccp,instsimplify,adce,"
        "simplifycfg,lower-switch,fix-irreducible)");
  }

 private:
  // A branch, and the block that it leads to.
  struct Pause {
    llvm::Value branch;
    llvm::Block rest;
  };

  llvm::Block NewBlock() const {
    return api_.AppendBasicBlockInContext(module_.context(), kernel_, "");
  }

  llvm::Type Word() const { return api_.TypeOf(module_.Integer(0)); }

  // What follows a call that does not return is `unreachable`.
  void Return(llvm::Value call) const {
    llvm::Block block = api_.GetInstructionParent(call);
    api_.InstructionEraseFromParent(api_.GetBasicBlockTerminator(block));
    api_.InstructionEraseFromParent(call);
    api_.PositionBuilderAtEnd(builder_, block);
    api_.BuildRetVoid(builder_);
  }

  // Gathers the kernel's variables at its start, and adds the thread's own. Returns the last
  // instruction of that.
  llvm::Value MakeThread() {
    llvm::Value first = api_.GetFirstInstruction(api_.GetFirstBasicBlock(kernel_));
    while (api_.IsAAllocaInst(first) != nullptr) first = api_.GetNextInstruction(first);
    api_.PositionBuilderBefore(builder_, first);
    for (llvm::Value next = first; next != nullptr;) {
      llvm::Value instruction = std::exchange(next, api_.GetNextInstruction(next));
      if (api_.IsAAllocaInst(instruction) != nullptr) Move(instruction);
    }
    llvm::Value words = api_.BuildAlloca(builder_, api_.ArrayType(Word(), kThreadWords), "");
    thread_ = api_.BuildAddrSpaceCast(builder_, words, api_.TypeOf(api_.GetParam(meet_, 0)), "");
    llvm::Value clear =
        api_.BuildMemSet(builder_, words, module_.Integer(0, 8),
                         module_.Integer(kThreadWords * sizeof(uint32_t)), sizeof(uint32_t));
    for (llvm::Value call : module_.CallsOf(module_.Function("kiln_this_thread"))) {
      api_.ReplaceAllUsesWith(call, thread_);
      api_.InstructionEraseFromParent(call);
    }
    return clear;
  }

  // To the builder's position.
  void Move(llvm::Value instruction) const {
    api_.InstructionRemoveFromParent(instruction);
    api_.InsertIntoBuilder(builder_, instruction);
  }

  Pause SplitAfter(llvm::Value instruction) const {
    llvm::Block rest = NewBlock();
    api_.PositionBuilderAtEnd(builder_, rest);
    while (llvm::Value next = api_.GetNextInstruction(instruction)) Move(next);
    api_.PositionBuilderAtEnd(builder_, api_.GetInstructionParent(instruction));
    return {api_.BuildBr(builder_, rest), rest};
  }

  // The first pause is the start. Going there through the switch too gives the loop one entry.
  void MakeLoop(const std::vector<Pause>& pauses) const {
    api_.PositionBuilderBefore(builder_,
                               api_.GetFirstInstruction(api_.GetFirstBasicBlock(kernel_)));
    llvm::Value place = api_.BuildAlloca(builder_, Word(), "");
    llvm::Value next = api_.BuildAlloca(builder_, Word(), "");
    llvm::Block resume = NewBlock();
    llvm::Block meet = NewBlock();
    const auto leave_by = [&](llvm::Value terminator, uint32_t number) {
      const bool is_start = terminator == pauses.front().branch;
      api_.PositionBuilderBefore(builder_, terminator);
      api_.BuildStore(builder_, module_.Integer(number), place);
      if (is_start) api_.BuildStore(builder_, module_.Integer(number), next);
      api_.BuildBr(builder_, is_start ? resume : meet);
      api_.InstructionEraseFromParent(terminator);
    };
    for (llvm::Value instruction : module_.InstructionsOf(kernel_)) {
      if (api_.IsAReturnInst(instruction) != nullptr) leave_by(instruction, kEnded);
    }

    api_.PositionBuilderAtEnd(builder_, resume);
    llvm::Value choice = api_.BuildSwitch(builder_, api_.BuildLoad2(builder_, Word(), next, ""),
                                          meet, pauses.size());
    for (uint32_t number = pauses.size(); number > 0; --number) {
      api_.AddCase(choice, module_.Integer(number), pauses[number - 1].rest);
      leave_by(pauses[number - 1].branch, number);
    }

    llvm::Block end = NewBlock();
    api_.PositionBuilderAtEnd(builder_, meet);
    std::array arguments = {thread_, api_.BuildLoad2(builder_, Word(), place, "")};
    llvm::Value answer = api_.BuildCall2(builder_, api_.GlobalGetValueType(meet_), meet_,
                                         arguments.data(), arguments.size(), "");
    api_.SetInstructionCallConv(answer, api_.GetFunctionCallConv(meet_));
    api_.BuildStore(builder_, answer, next);
    api_.BuildCondBr(
        builder_,
        api_.BuildICmp(builder_, llvm::kIntegersEqual, answer, module_.Integer(kLeave), ""), end,
        resume);
    api_.PositionBuilderAtEnd(builder_, end);
    api_.BuildRetVoid(builder_);
  }

  const LlvmModule& module_;
  const llvm::Api& api_;
  llvm::Builder builder_;
  llvm::Value kernel_;
  llvm::Value meet_ = module_.Function(kMeetFunction);
  llvm::Value thread_ = nullptr;
};

}  // namespace

std::vector<llvm::Value> SuspendingFunctions(const LlvmModule& module) {
  return {module.Function(kEndFunction), module.Function(kSuspendFunction)};
}

absl::Status LowerSuspensions(const LlvmModule& module, llvm::Value kernel) {
  for (llvm::Value function : module.FunctionsThatReach(SuspendingFunctions(module))) {
    if (function == kernel) continue;
    return Refusal("",
                   Format("OpenCL has no recursion and no pointers to functions, which '{}' needs",
                          module.NameOf(function)));
  }
  return SuspensionEditor(module, kernel).Run();
}

}  // namespace kiln::compile
