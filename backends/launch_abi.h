// What a launch passes to a compiled kernel, the same on every back end. The wrapper that the
// compiler generates is the other side of this contract.

#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/image.h"

namespace kiln::backends {

// The kernel that a GPU module exports.
inline constexpr const char* kKernelSymbol = "kiln_main";

// The most bytes of arguments, with the header, that every driver takes.
inline constexpr uint32_t kMaxArgumentBytes = 4096;

// Why a check ended a thread.
enum class Overrun : uint8_t {
  kBuffer = 1,
  kArray = 2,
  kByteAddress = 3,  // Past the end, or misaligned.
  kVector = 4,
  kMatrix = 5,
  kDivision = 6,  // Of integers, by zero.
};

// The start of every block of arguments. The global parameters follow, then the content of constant
// blocks and textures and the log's address, then the entry point's parameters.
struct LaunchHeader {
  // A 64-bit word in host memory. A thread that fails a check stores
  // `launch_number << 32 | Overrun` there, with one plain store, and ends.
  uint64_t overrun_address = 0;
  uint32_t launch_number = 0;
  uint32_t unused = 0;
};
static_assert(sizeof(LaunchHeader) == 16);

// In linear memory, texels lie by level, then by layer or slice, then by row, with no padding.
constexpr uint64_t LevelBytes(const ImageDescription& image, uint32_t level) {
  const auto [width, height, depth] = image.LevelSize(level);
  return uint64_t{width} * height * depth * image.texel_bytes();
}

// At `image.levels`, this is the size of them all.
constexpr uint64_t LevelOffset(const ImageDescription& image, uint32_t level) {
  uint64_t offset = 0;
  for (uint32_t i = 0; i < level; ++i) offset += LevelBytes(image, i);
  return offset;
}

// A texture, as a kernel sees it. It travels among the launch's arguments, and the parameter itself
// holds its offset there. A kernel's 1D textures are those of one row, and its cubes are arrays of
// six layers each.
struct TextureDescriptor {
  // The first level that the kernel sees, in device memory and aligned to a texel.
  uint64_t texels = 0;
  // A CUDA or HIP texture object over a copy of the texels, with this sampler, or 0. Only Sample
  // and SampleLevel use it, and without one they filter in software. All else goes to `texels`.
  uint64_t hardware_object = 0;
  ImageDescription image;  // From the level at `texels` on. No size is over 65,536.
  Sampler sampler;
  uint8_t hardware_level = 0;        // The object's number for that level.
  uint8_t declared_texel_bytes = 0;  // See kiln.v1.Type.Texture.
};
// kernels/prelude/texels.h repeats this layout.
static_assert(offsetof(TextureDescriptor, image.channels) == 40);
static_assert(offsetof(TextureDescriptor, hardware_level) == 49 && sizeof(TextureDescriptor) == 56);

// The start of the host memory to which `printf` writes. 64-bit words follow, in which each call
// leaves its format and then its arguments, each as a tag, `size << 8 | LogItem`, and a value.
struct LogHeader {
  uint64_t claimed_words = 0;  // A call adds its size to this, even if it then does not fit.
  uint64_t capacity_words = 0;
  uint64_t dropped_calls = 0;
};

enum class LogItem : uint8_t {
  kEnd,      // Left by the first call that does not fit. It has no value.
  kFormat,   // `size` characters, padded to whole words.
  kText,     // The same.
  kInteger,  // One word, which holds an integer of `size` bytes.
  kFloat,    // One word, which holds a double.
};

}  // namespace kiln::backends
