#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include "client/cpp/handle.h"
#include "client/cpp/space.h"

namespace kiln {

// Seen from the front, its corners run anticlockwise.
using Triangle = std::array<uint32_t, 3>;

struct MeshArrays {
  std::span<const Vec3> vertices;
  std::span<const Triangle> triangles;
  // Each of the rest is empty, or has an element for each vertex. Without normals it is shaded
  // flat.
  std::span<const Vec3> normals;
  // 0, 0 is an image's top left corner.
  std::span<const Vec2> uvs;
  std::span<const Vec3> colors;
  // As `uvs`, which they need: for the maps whose `uv_set` is 1.
  std::span<const Vec2> second_uvs;
};

// Triangles under a tree, which any number of instances, worlds and scenes share.
class Mesh {
 public:
  explicit Mesh(SharedHandle handle) : handle_(std::move(handle)) {}

  uint64_t handle() const { return handle_->value(); }

 private:
  SharedHandle handle_;
};

}  // namespace kiln
