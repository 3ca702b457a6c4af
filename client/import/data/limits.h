// What one load may hold, with all of the files that it names. docs/limits.md lists the same.

#pragma once

#include <cstdint>
#include <string_view>

#include "base/status.h"

namespace kiln {

struct ModelLimit {
  // What it counts, in the plural.
  std::string_view unit;
  uint64_t most;
  // About what each takes in memory.
  uint32_t size_bytes = 0;

  // INVALID_ARGUMENT, with both numbers, if `count` is too many.
  absl::Status Check(uint64_t count) const;
};

inline constexpr ModelLimit kFileBytes = {"bytes of files", uint64_t{8} << 30, 1};
inline constexpr ModelLimit kDecodedBytes = {"bytes once decompressed", uint64_t{8} << 30, 1};
inline constexpr ModelLimit kTextNesting = {"levels of nesting", 1024};
inline constexpr ModelLimit kNodeDepth = {"levels of nodes", 1024};
// These three count each instance.
inline constexpr ModelLimit kNodes = {"nodes", 1 << 20, 256};
inline constexpr ModelLimit kPlacedMeshes = {"meshes on nodes", 1 << 20, 4};
inline constexpr ModelLimit kNameBytes = {"bytes of nodes' names", 1 << 27, 1};
// These two count a mesh once, however many nodes share it.
inline constexpr ModelLimit kVertices = {"vertices", 3 << 26, 32};
inline constexpr ModelLimit kTriangles = {"triangles", 1 << 26, 12};
inline constexpr ModelLimit kPixels = {"pixels of images", uint64_t{1} << 31, 4};

}  // namespace kiln
