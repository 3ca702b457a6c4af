#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "server/runtime/kernel_sources.h"
#include "server/runtime/launch/dispatch.h"
#include "server/runtime/launch/kernel.h"

namespace kiln::runtime {

// The built-in kernels that one session has loaded, which stay until it ends. Recording cannot wait
// for a compiler, so work says which it needs, and those are loaded first: see Recordable.
//
// Until one is loaded, its BuiltinKernel::general may stand in for it.
class BuiltinKernels {
 public:
  // Both take a stand-in for the kernel itself.
  bool Has(const BuiltinKernel& kernel) const;
  const std::shared_ptr<const Kernel>& Get(const BuiltinKernel& kernel) const;

  void Add(std::string key, std::shared_ptr<const Kernel> kernel);
  // Its general kernel must have been added.
  void AddStandIn(const BuiltinKernel& kernel);

  // Whether the kernel is still to be added, and some dispatch has its stand-in.
  bool IsAwaited(const BuiltinKernel& kernel) const;
  KernelList Awaited() const;
  // For one that is not awaited, and that nobody will add until it is found missing again.
  void DropStandIn(const BuiltinKernel& kernel);

  // Grows whenever a kernel that has a stand-in is added.
  uint64_t arrivals() const { return arrivals_; }
  // If the dispatch has a stand-in whose kernel has arrived, gives it that and returns true.
  bool ReplaceStandIn(Dispatch& dispatch) const;

 private:
  struct StandIn {
    BuiltinKernel wanted;
    // A copy of the general kernel, by whose address dispatches show what they want.
    std::shared_ptr<const Kernel> kernel;
  };

  std::map<std::string, std::shared_ptr<const Kernel>> loaded_;
  std::map<std::string, StandIn> stand_ins_;
  uint64_t arrivals_ = 0;
};

}  // namespace kiln::runtime
