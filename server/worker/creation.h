// Steps that the calls which create objects share.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <absl/functional/any_invocable.h>

#include "kiln/v1/kernel.pb.h"
#include "server/compile/compiler.h"
#include "server/runtime/buffer.h"
#include "server/worker/object.h"
#include "server/worker/session.h"

namespace kiln::worker {

// A buffer without a handle. Its content is what some earlier buffer left, and must be overwritten
// before a client can see it.
struct NewBuffer {
  static absl::StatusOr<NewBuffer> Make(Workspace& workspace, uint64_t size_bytes,
                                        std::string_view label, v1::Heap heap = v1::HEAP_DEVICE);

  SharedObject object;
  runtime::BufferSpan span;
};

// A kernel without a handle.
struct NewKernel {
  SharedObject object;
  compile::Compiler::Result compiled;
};

using KernelsStep = absl::AnyInvocable<absl::Status(const Call&, std::vector<NewKernel>) &&>;

// Compiles and loads kernels off the executor's thread, then goes on as Call::Continue does.
void MakeKernels(const Call& call, std::vector<v1::KernelSource> sources, KernelsStep step,
                 std::string label = "");

}  // namespace kiln::worker
