#pragma once

#include <cstdint>

namespace kiln {

// In a per-world buffer, this word stands for the value that a thing was added with. As a float it
// is a NaN. See kiln.v1.GetWorldBufferRequest.
inline constexpr uint32_t kAsAdded = 0x7FC04B4C;

}  // namespace kiln
