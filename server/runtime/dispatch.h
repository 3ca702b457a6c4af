#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include "backends/driver.h"
#include "proto/arguments.h"
#include "server/runtime/buffer.h"
#include "server/runtime/kernel.h"

namespace kiln::runtime {

// A kernel with a grid that fits the adapter, and arguments that point into live buffers.
struct Dispatch {
  using FindBuffer = absl::FunctionRef<absl::StatusOr<SharedBuffer>(BufferHandle)>;

  // `threads` are rounded up to whole groups. `packed_arguments` is what PackArguments makes, but
  // is not trusted.
  static absl::StatusOr<Dispatch> Create(std::shared_ptr<const Kernel> kernel,
                                         std::array<uint64_t, 3> threads,
                                         std::string_view packed_arguments, FindBuffer find_buffer);

  std::shared_ptr<const Kernel> kernel;
  backends::Launch launch;
  absl::InlinedVector<SharedBuffer, 4> buffers;
};

}  // namespace kiln::runtime
