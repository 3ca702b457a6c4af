#include "server/runtime/builtin_kernels.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include <absl/log/absl_check.h>

namespace kiln::runtime {

bool BuiltinKernels::Has(const BuiltinKernel& kernel) const {
  return loaded_.contains(kernel.key) || stand_ins_.contains(kernel.key);
}

const std::shared_ptr<const Kernel>& BuiltinKernels::Get(const BuiltinKernel& kernel) const {
  ABSL_CHECK(Has(kernel)) << "work did not say that it needs " << kernel.key;
  const auto found = loaded_.find(kernel.key);
  return found != loaded_.end() ? found->second : stand_ins_.at(kernel.key).kernel;
}

void BuiltinKernels::Add(std::string key, std::shared_ptr<const Kernel> kernel) {
  if (const auto found = stand_ins_.find(key); found != stand_ins_.end()) {
    const Kernel& general = *found->second.kernel;
    ABSL_CHECK(general.group_size == kernel->group_size &&
               general.signature.argument_bytes() == kernel->signature.argument_bytes())
        << key << " is not launched as its general kernel is";
    ++arrivals_;
  }
  loaded_.emplace(std::move(key), std::move(kernel));
}

void BuiltinKernels::AddStandIn(const BuiltinKernel& kernel) {
  stand_ins_.emplace(kernel.key, StandIn{kernel, std::make_shared<Kernel>(*Get(*kernel.general))});
}

bool BuiltinKernels::IsAwaited(const BuiltinKernel& kernel) const {
  const auto found = stand_ins_.find(kernel.key);
  return found != stand_ins_.end() && found->second.kernel.use_count() > 1 &&
         !loaded_.contains(kernel.key);
}

KernelList BuiltinKernels::Awaited() const {
  KernelList kernels;
  for (const StandIn& stand_in : std::views::values(stand_ins_)) {
    if (IsAwaited(stand_in.wanted)) kernels.push_back(stand_in.wanted);
  }
  return kernels;
}

void BuiltinKernels::DropStandIn(const BuiltinKernel& kernel) {
  if (!loaded_.contains(kernel.key)) stand_ins_.erase(kernel.key);
}

bool BuiltinKernels::ReplaceStandIn(Dispatch& dispatch) const {
  const auto stand_in = std::ranges::find(stand_ins_, dispatch.kernel,
                                          [](const auto& entry) { return entry.second.kernel; });
  if (stand_in == stand_ins_.end() || !loaded_.contains(stand_in->first)) return false;
  dispatch.kernel = loaded_.at(stand_in->first);
  dispatch.launch.kernel = dispatch.kernel->id;
  return true;
}

}  // namespace kiln::runtime
