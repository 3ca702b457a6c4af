#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include "backends/driver.h"
#include "server/runtime/launch/kernel.h"
#include "server/runtime/launch/texture_binding.h"
#include "server/runtime/memory/buffer.h"
#include "wire/arguments.h"

namespace kiln::runtime {

// A kernel with a grid that fits the adapter, and arguments that point into live buffers and
// textures. Whoever runs it fills in the launch's header, attaches a KernelLog if the kernel
// prints, and keeps `buffers` and `textures` until it has run.
struct Dispatch {
  using FindBuffer = absl::FunctionRef<absl::StatusOr<SharedBuffer>(BufferHandle)>;
  using FindTexture = absl::FunctionRef<absl::StatusOr<std::shared_ptr<Texels>>(TextureHandle)>;

  // `threads` are rounded up to whole groups. `packed_arguments` is what PackArguments makes, but
  // is not trusted.
  static absl::StatusOr<Dispatch> Create(std::shared_ptr<const Kernel> kernel,
                                         std::array<uint64_t, 3> threads,
                                         std::string_view packed_arguments, FindBuffer find_buffer,
                                         FindTexture find_texture);

  // Whether the kernel can reach nothing through that argument. Of a pointer, that is not known.
  bool HasNoElementsAt(const BufferSlot& slot) const;

  std::shared_ptr<const Kernel> kernel;
  backends::Launch launch;
  // In the order of the kernel's slots, which say which of them it can write.
  absl::InlinedVector<SharedBuffer, 4> buffers;
  std::vector<std::shared_ptr<Texels>> textures;
};

}  // namespace kiln::runtime
