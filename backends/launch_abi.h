// What a launch passes to a compiled kernel, the same on every back end. The wrapper that the
// compiler generates is the other side of this contract.

#pragma once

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
  const auto [width, height, depth] = LevelSize(image, level);
  return uint64_t{width} * height * depth * TexelBytes(image);
}

// At `image.levels`, this is the size of them all.
constexpr uint64_t LevelOffset(const ImageDescription& image, uint32_t level) {
  uint64_t offset = 0;
  for (uint32_t i = 0; i < level; ++i) offset += LevelBytes(image, i);
  return offset;
}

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
  kFloat,    // One word, which holds a float or a double, of `size` bytes.
};

}  // namespace kiln::backends
