#include "client/import/formats/parsing/faces.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <vector>

#include <absl/container/inlined_vector.h>
#include <glm/common.hpp>
#include <glm/geometric.hpp>
#include <glm/gtc/color_space.hpp>

#include "client/import/data/affine.h"
#include "client/import/data/polygon.h"

namespace kiln {
namespace {

// `values` stays empty until a vertex has one.
template <typename Value>
void AddAttribute(std::vector<Value>& values, uint32_t vertex, const std::optional<Value>& value,
                  const Value& absent) {
  if (!value && values.empty()) return;
  values.resize(vertex, absent);
  values.push_back(value.value_or(absent));
}

void AddAttributes(MeshData& mesh, uint32_t vertex, const FaceCorner& corner,
                   const std::optional<glm::vec3>& normal) {
  const auto from_top = [](const glm::vec2& uv) { return std::array{uv.x, 1 - uv.y}; };
  const auto linear = [](const glm::vec3& color) {
    return ToFloats(glm::convertSRGBToLinear(glm::max(color, 0.0F)));
  };
  AddAttribute(mesh.normals, vertex, normal.transform(ToFloats), {0, 0, 0});
  AddAttribute(mesh.uvs, vertex, corner.uvs[0].transform(from_top), {0, 1});
  AddAttribute(mesh.second_uvs, vertex, corner.uvs[1].transform(from_top), {0, 1});
  AddAttribute(mesh.colors, vertex, corner.color.transform(linear), {1, 1, 1});
}

}  // namespace

absl::Status AddFace(MeshData& mesh, std::span<const FaceCorner> corners, LoadContext& context,
                     const FaceOptions& options) {
  if (corners.size() < 3) return absl::OkStatus();
  KILN_RETURN_IF_ERROR(context.Reserve(kVertices, corners.size()));
  absl::InlinedVector<uint32_t, 8> polygon(corners.size());
  std::ranges::iota(polygon, mesh.vertices.size());
  for (const FaceCorner& corner : corners) mesh.vertices.push_back(ToFloats(corner.position));
  std::optional<glm::vec3> normal;
  if (options.flat) normal = glm::normalize(AreaVector(mesh.vertices, polygon));
  for (const auto [vertex, corner] : std::views::zip(polygon, corners)) {
    AddAttributes(mesh, vertex, corner, corner.normal ? corner.normal : normal);
  }
  const size_t before = mesh.triangles.size();
  Triangulate(mesh.vertices, polygon, mesh.triangles, options.hole_starts);
  return context.Reserve(kTriangles, mesh.triangles.size() - before);
}

absl::Status AddStrip(MeshData& mesh, std::span<const FaceCorner> corners, LoadContext& context) {
  for (size_t first = 0; first + 2 < corners.size(); ++first) {
    const size_t odd = first % 2;
    KILN_RETURN_IF_ERROR(AddFace(
        mesh, std::array{corners[first + odd], corners[first + 1 - odd], corners[first + 2]},
        context));
  }
  return absl::OkStatus();
}

float FullBrightness(double greatest) {
  if (greatest > UINT8_MAX) return UINT16_MAX;
  return greatest >= 2 ? UINT8_MAX : 1;
}

}  // namespace kiln
