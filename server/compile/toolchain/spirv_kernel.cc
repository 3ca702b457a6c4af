#include "server/compile/toolchain/spirv_kernel.h"

#include <algorithm>
#include <string>

#include "backends/launch_abi.h"
#include "server/compile/common/diagnostics.h"
#include "server/compile/toolchain/suspensions.h"

namespace kiln::compile {
namespace {

constexpr unsigned kGroupAddressSpace = 3;
constexpr uint32_t kWaveLanes = 32;
// CUDA's limit, which every target keeps.
constexpr uint64_t kMaxThreadBytes = 512 << 10;
// A CPU driver keeps the variables of all of a group's threads on one stack, of 8 MiB.
constexpr uint64_t kMaxGroupStackBytes = 4 << 20;

// Optimising is the driver's job. These only shrink what inlining leaves, and unlike
// instcombine and the rest they make no integers of odd widths, and copy no wave operation into a
// branch.
constexpr std::string_view kTidy =
    "function(lower-expect,sroa,early-cse,simplifycfg,instsimplify,"
    "loop(loop-rotate,loop-unroll-full),sroa,instsimplify,adce,simplifycfg)";

bool IsOfGroup(const llvm::Api& api, llvm::Value variable) {
  return api.GetPointerAddressSpace(api.TypeOf(variable)) == kGroupAddressSpace;
}

// A thread can end or be suspended only in the kernel itself. And PoCL would give another function
// its own copy of a group's variable.
std::set<llvm::Value> FindFunctionsToInline(const LlvmModule& module) {
  std::vector<llvm::Value> globals = SuspendingFunctions(module);
  for (llvm::Value variable : module.Variables()) {
    if (IsOfGroup(module.api(), variable)) globals.push_back(variable);
  }
  return module.FunctionsThatReach(globals);
}

// What the source marks `noinline` stays apart if it can, which spares a driver most of its time.
absl::Status Inline(const LlvmModule& module, llvm::Value kernel) {
  const llvm::Api& api = module.api();
  for (llvm::Value variable : module.Variables()) {
    if (module.NameOf(variable).starts_with("llvm.")) {
      api.DeleteGlobal(variable);  // It keeps variables for HIP's runtime.
    } else if (api.IsDeclaration(variable) == 0) {
      // Or else PoCL shares a group's variable between groups.
      module.Internalize(variable);
      api.SetExternallyInitialized(variable, 0);
    }
  }
  const std::set<llvm::Value> needed = FindFunctionsToInline(module);
  for (llvm::Value function : module.Functions()) {
    if (api.IsDeclaration(function) != 0 || function == kernel ||
        module.NameOf(function) == kMeetFunction) {
      continue;
    }
    module.Internalize(function);
    if (!module.IsNoinline(function) || needed.contains(function)) module.MarkForInlining(function);
  }
  return module.RunPasses(Format("globaldce,cgscc(inline<only-mandatory>,{}),globaldce", kTidy));
}

// Intel's compiler would accept a call of an unknown function without a word.
absl::Status CheckCalls(const LlvmModule& module) {
  const llvm::Api& api = module.api();
  for (llvm::Value function : module.Functions()) {
    if (module.CallsOf(function).empty()) continue;
    constexpr std::string_view kError = "dontcall-error";  // The source's [[gnu::error]].
    if (llvm::Attribute error = api.GetStringAttributeAtIndex(function, llvm::kFunctionIndex,
                                                              kError.data(), kError.size())) {
      unsigned size = 0;
      const char* text = api.GetStringAttributeValue(error, &size);
      return Refusal("", {text, size});
    }
    const std::string_view name = module.NameOf(function);
    if (!name.starts_with("_Z") && !name.starts_with("llvm.")) {
      return Refusal("", Format("OpenCL has no function '{}'", name));
    }
  }
  return absl::OkStatus();
}

bool UsesDoubles(const LlvmModule& module) {
  const llvm::Api& api = module.api();
  return std::ranges::any_of(module.Instructions(), [&](llvm::Value instruction) {
    for (int i = 0; i < api.GetNumOperands(instruction); ++i) {
      llvm::Type type = api.TypeOf(api.GetOperand(instruction, i));
      if (api.GetTypeKind(type) == llvm::kDoubleTypeKind) return true;
    }
    return false;
  });
}

// Loops' hints become instructions that may be invalid. And a driver that runs a group's threads in
// a loop would take the end of one thread's variable for that of all.
void DropHints(const LlvmModule& module) {
  const llvm::Api& api = module.api();
  for (llvm::Value function : module.Functions()) {
    const std::string_view name = module.NameOf(function);
    if (name.starts_with("llvm.lifetime.") || name.starts_with("llvm.experimental.noalias.")) {
      std::ranges::for_each(module.CallsOf(function), api.InstructionEraseFromParent);
    }
  }
  const unsigned loop = module.MetadataKind("llvm.loop");
  for (llvm::Value instruction : module.Instructions()) {
    api.SetMetadata(instruction, loop, nullptr);
  }
}

void Describe(const LlvmModule& module, llvm::Value kernel, uint32_t group_threads) {
  const llvm::Api& api = module.api();
  api.GlobalSetMetadata(kernel, module.MetadataKind("reqd_work_group_size"),
                        module.Tuple({group_threads, 1, 1}));
  // Other kernels leave the width to the driver, which weighs it against their registers.
  if (std::ranges::any_of(module.Functions(), [&](llvm::Value function) {
        return module.NameOf(function).contains("sub_group_");
      })) {
    api.GlobalSetMetadata(kernel, module.MetadataKind("intel_reqd_sub_group_size"),
                          module.Tuple({kWaveLanes}));
  }
}

v1::KernelStatistics Measure(const LlvmModule& module) {
  const llvm::Api& api = module.api();
  uint64_t shared_bytes = 0;
  for (llvm::Value variable : module.Variables()) {
    // What threads meet through does not count towards the limit.
    if (IsOfGroup(api, variable) && !(module.NameOf(variable).starts_with("_ZN4kiln") &&
                                      module.NameOf(variable).contains("meeting_"))) {
      shared_bytes += module.SizeOf(api.GlobalGetValueType(variable));
    }
  }
  uint64_t stack_bytes = 0;
  for (llvm::Value instruction : module.Instructions()) {
    if (api.IsAAllocaInst(instruction) != nullptr) {
      stack_bytes += module.SizeOf(api.GetAllocatedType(instruction));
    }
  }
  v1::KernelStatistics statistics;
  statistics.set_shared_bytes(std::min<uint64_t>(shared_bytes, UINT32_MAX));
  statistics.set_stack_bytes(std::min<uint64_t>(stack_bytes, UINT32_MAX));
  return statistics;
}

absl::Status CheckStack(uint64_t stack_bytes, bool is_on_cpu, uint32_t group_threads) {
  if (stack_bytes > kMaxThreadBytes) {
    return Refusal("", Format("a thread has {} bytes of variables; the limit is {}", stack_bytes,
                              kMaxThreadBytes));
  }
  if (is_on_cpu && stack_bytes * group_threads > kMaxGroupStackBytes) {
    return Refusal("", Format("a group's {} threads have {} bytes of variables; on OpenCL's CPU "
                              "drivers the limit is {}",
                              group_threads, stack_bytes * group_threads, kMaxGroupStackBytes));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::KernelStatistics> MakeSpirvKernel(const LlvmModule& module,
                                                     backends::SpirvArchitecture architecture,
                                                     uint32_t group_threads) {
  llvm::Value kernel = module.Function(backends::kKernelSymbol);
  KILN_RETURN_IF_ERROR(Inline(module, kernel));
  DropHints(module);
  KILN_RETURN_IF_ERROR(LowerSuspensions(module, kernel));
  module.Internalize(module.Function(kMeetFunction));
  KILN_RETURN_IF_ERROR(module.RunPasses("globaldce,function(adce,dse,adce),globalopt,globaldce"));
  DropHints(module);

  KILN_RETURN_IF_ERROR(CheckCalls(module));
  if (!architecture.has_doubles && UsesDoubles(module)) {
    return Refusal("", Format("the kernel uses double, which {} lacks; fma on halves uses it too",
                              architecture.name));
  }
  v1::KernelStatistics statistics = Measure(module);
  KILN_RETURN_IF_ERROR(CheckStack(statistics.stack_bytes(), architecture.is_cpu, group_threads));
  Describe(module, kernel, group_threads);
  return statistics;
}

}  // namespace kiln::compile
