#include "client/import/data/tidy_mesh.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <glm/matrix.hpp>

#include "client/cpp/mesh.h"
#include "client/import/data/affine.h"
#include "client/import/data/normals.h"

namespace kiln {
namespace {

bool AreFinite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

absl::Status CheckArrays(const MeshData& mesh) {
  const size_t vertices = mesh.vertices.size();
  for (const auto& [name, count] : {std::pair("normals", mesh.normals.size()),
                                    {"UVs", mesh.uvs.size()},
                                    {"second UVs", mesh.second_uvs.size()},
                                    {"colours", mesh.colors.size()}}) {
    if (count != 0 && count != vertices) {
      return InvalidArgument("a mesh has {} {} for {} vertices", count, name, vertices);
    }
  }
  for (const uint32_t index : mesh.triangles | std::views::join) {
    if (index >= vertices) {
      return InvalidArgument("it is damaged or cut short: a face names vertex {} of {}", index,
                             vertices);
    }
  }
  return absl::OkStatus();
}

// A normal that has no direction becomes NaN.
void Multiply(MeshData& mesh, const glm::dmat3& change) {
  for (auto& vertex : mesh.vertices) vertex = ToFloats(change * ToVector(vertex));
  const glm::dmat3 normal_matrix = NormalMatrix(change);
  for (auto& normal : mesh.normals) {
    normal = ToFloats(glm::normalize(normal_matrix * ToVector(normal)));
  }
  if (glm::determinant(change) < 0) {
    for (auto& triangle : mesh.triangles) std::swap(triangle[1], triangle[2]);
  }
}

glm::vec3 NormalOf(const MeshData& mesh, const Triangle& triangle) {
  return FaceNormal(ToVector(mesh.vertices[triangle[0]]), ToVector(mesh.vertices[triangle[1]]),
                    ToVector(mesh.vertices[triangle[2]]));
}

// One for each corner: the mesh's own where that is finite, and elsewhere a smooth one.
std::vector<glm::vec3> CornerNormals(const MeshData& mesh, bool smooth) {
  if (mesh.normals.empty() && !smooth) return {};
  const auto corners = mesh.triangles | std::views::join;
  const auto is_given = [&](uint32_t index) {
    return !mesh.normals.empty() && AreFinite(mesh.normals[index]);
  };
  std::vector<glm::vec3> normals(3 * mesh.triangles.size());
  if (!std::ranges::all_of(corners, is_given)) {
    std::vector<glm::vec3> positions(normals.size());
    std::ranges::transform(corners, positions.begin(),
                           [&](uint32_t index) { return ToVector(mesh.vertices[index]); });
    normals = SmoothNormals(positions);
  }
  for (auto [normal, index] : std::views::zip(normals, corners)) {
    if (is_given(index)) normal = ToVector(mesh.normals[index]);
  }
  return normals;
}

bool AreFlat(const MeshData& mesh, std::span<const glm::vec3> corner_normals) {
  // Text files round their normals to as few as four places.
  constexpr float kTolerance = 1e-3;
  for (size_t first = 0; first < corner_normals.size(); first += 3) {
    const glm::vec3 face = NormalOf(mesh, mesh.triangles[first / 3]);
    for (const glm::vec3& normal : corner_normals.subspan(first, 3)) {
      if (glm::distance(normal, face) > kTolerance) return false;
    }
  }
  return true;
}

// All that a corner has. What its mesh lacks is zero.
struct WeldKey {
  Vec3 position, normal, color;
  Vec2 uv, second_uv;

  bool operator==(const WeldKey&) const = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const WeldKey& key) {
    auto values = std::bit_cast<std::array<float, sizeof(WeldKey) / sizeof(float)>>(key);
    for (float& value : values) value += 0.0F;  // -0 equals 0, so it must hash alike.
    return Hash::combine_contiguous(std::move(hash), reinterpret_cast<const char*>(&values),
                                    sizeof(values));
  }
};

template <typename Value>
Value FiniteAt(const std::vector<Value>& values, uint32_t index) {
  return !values.empty() && AreFinite(values[index]) ? values[index] : Value();
}

MeshData Weld(MeshData source, std::span<const glm::vec3> corner_normals) {
  MeshData mesh = {
      .triangles = std::move(source.triangles), .color = source.color, .material = source.material};
  constexpr uint32_t kUnseen = ~0U;
  // What each vertex last became. Most corners repeat one, and then need no hashing.
  std::vector<uint32_t> latest(source.vertices.size(), kUnseen);
  absl::flat_hash_map<WeldKey, uint32_t> welded;
  const bool has_normals = !corner_normals.empty();
  for (size_t corner = 0; uint32_t& index : mesh.triangles | std::views::join) {
    const Vec3 normal = has_normals ? ToFloats(corner_normals[corner++]) : Vec3();
    uint32_t& known = latest[index];
    if (known == kUnseen || (has_normals && mesh.normals[known] != normal)) {
      WeldKey key = {source.vertices[index], normal, FiniteAt(source.colors, index),
                     FiniteAt(source.uvs, index), FiniteAt(source.second_uvs, index)};
      for (float& channel : key.color) channel = std::clamp(channel, 0.0F, 1.0F);
      const auto [entry, is_new] = welded.try_emplace(key, welded.size());
      known = entry->second;
      if (is_new) {
        mesh.vertices.push_back(key.position);
        if (has_normals) mesh.normals.push_back(normal);
        if (!source.colors.empty()) mesh.colors.push_back(key.color);
        if (!source.uvs.empty()) mesh.uvs.push_back(key.uv);
        if (!source.second_uvs.empty()) mesh.second_uvs.push_back(key.second_uv);
      }
    }
    index = known;
  }
  return mesh;
}

}  // namespace

absl::StatusOr<MeshData> TidyMesh(SourceMesh source, const glm::dmat3& change) {
  MeshData& mesh = source.data;
  KILN_RETURN_IF_ERROR(CheckArrays(mesh));
  Multiply(mesh, change);
  for (const uint32_t index : mesh.triangles | std::views::join) {
    if (!AreFinite(mesh.vertices[index])) return InvalidArgument("a vertex is not finite");
  }
  std::erase_if(mesh.triangles,
                [&](const Triangle& triangle) { return NormalOf(mesh, triangle) == glm::vec3(0); });
  std::vector<glm::vec3> normals = CornerNormals(mesh, source.smooth);
  if (AreFlat(mesh, normals)) normals.clear();
  return Weld(std::move(mesh), normals);
}

}  // namespace kiln
