// Compiling and loading kernels, which a call awaits off the executor's thread.

#pragma once

#include <memory>

#include "kiln/v1/kernel.pb.h"
#include "server/compile/compiler.h"
#include "server/runtime/kernel_sources.h"
#include "server/worker/objects/restoration.h"
#include "server/worker/session/call.h"

namespace kiln::worker {

// Starts a compile once it is the session's turn. It keeps `compiler` and `claim` until that is
// over, which may be after the call is.
Future<compile::Compiler::Result> Compile(
    Call& call, const std::shared_ptr<compile::Compiler>& compiler, v1::KernelSource source,
    Quota::Claim claim, compile::Compiler::Author author = compile::Compiler::Author::kClient);

// Makes a kernel without a handle. `description` has all else of it.
Task<SharedObject> LoadKernel(Call& call, const internal::CompiledKernel& compiled,
                              internal::Description description);

// Adds those that it lacks to the session's built-in kernels. If there are any, later requests wait
// until the call is answered, unless they need not keep their order with it.
//
// One that would have to be compiled gets a stand-in if its general kernel need not be, and is then
// compiled and loaded in the background.
Task<> LoadBuiltins(Call& call, runtime::KernelList kernels, bool keeps_order = true);
// Adds those that the session's work still has stand-ins for.
Task<> LoadAwaitedBuiltins(Call& call);

// See ObjectKinds::restorers.
absl::Status RestoreKernel(Restoration& restoration, const KeptEntry& kept,
                           internal::Description& description);

}  // namespace kiln::worker
