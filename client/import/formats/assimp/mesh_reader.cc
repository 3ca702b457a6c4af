#include "client/import/formats/assimp/mesh_reader.h"

#include <algorithm>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <glm/gtc/color_space.hpp>
#include <glm/matrix.hpp>

#include "client/import/data/affine.h"
#include "client/import/data/normals.h"

namespace kiln {
namespace {

// Three to a triangle. An attribute that the mesh lacks is empty.
struct Corners {
  // Which of Assimp's vertices each is.
  std::vector<uint32_t> indices;
  std::vector<glm::vec3> positions;
  std::vector<glm::vec3> normals;
  std::vector<glm::vec2> uvs;
  std::vector<glm::vec3> colors;
};

glm::dvec3 VectorOf(const aiVector3D& v) { return {v.x, v.y, v.z}; }

template <typename Vector>
bool IsFinite(const Vector& v) {
  return !glm::any(glm::isnan(v)) && !glm::any(glm::isinf(v));
}

// Those of the triangles that have an area, with their positions.
absl::StatusOr<Corners> CornersOf(const aiMesh& source, const glm::dmat3& change) {
  const bool mirrors = glm::determinant(change) < 0;
  Corners corners;
  for (const aiFace& face : std::span(source.mFaces, source.mNumFaces)) {
    if (face.mNumIndices != 3) continue;
    std::array indices = {face.mIndices[0], face.mIndices[1], face.mIndices[2]};
    if (mirrors) std::swap(indices[1], indices[2]);
    std::array<glm::vec3, 3> points;
    for (size_t corner = 0; corner < 3; ++corner) {
      points[corner] = change * VectorOf(source.mVertices[indices[corner]]);
      if (!IsFinite(points[corner])) return InvalidArgument("a vertex is not finite");
    }
    if (FaceNormal(points[0], points[1], points[2]) == glm::vec3(0)) continue;
    corners.indices.append_range(indices);
    corners.positions.append_range(points);
  }
  return corners;
}

bool AreFlat(std::span<const glm::vec3> normals, std::span<const glm::vec3> positions) {
  // Text files round their normals to as few as four places.
  constexpr float kTolerance = 1e-3;
  for (size_t first = 0; first < normals.size(); first += 3) {
    const glm::vec3 face = FaceNormal(positions[first], positions[first + 1], positions[first + 2]);
    for (const glm::vec3& normal : normals.subspan(first, 3)) {
      if (glm::distance(normal, face) > kTolerance) return false;
    }
  }
  return true;
}

std::vector<glm::vec3> NormalsOf(const aiMesh& source, FileFormat format, const Corners& corners,
                                 const glm::dmat3& change) {
  // An STL file's normals are those of its faces, where they are right at all.
  if (format == FileFormat::kStl) return {};
  if (format == FileFormat::kGltf && !source.HasNormals()) return {};

  // The inverse's transpose but for its size, which exists even where `change` flattens.
  const glm::dmat3 cofactors =
      glm::dmat3(glm::cross(change[1], change[2]), glm::cross(change[2], change[0]),
                 glm::cross(change[0], change[1])) *
      (glm::determinant(change) < 0 ? -1.0 : 1.0);
  std::vector<glm::vec3> normals(corners.indices.size());
  std::vector<glm::vec3> smooth;
  for (size_t corner = 0; corner < normals.size(); ++corner) {
    if (source.HasNormals()) {
      const glm::dvec3 given = VectorOf(source.mNormals[corners.indices[corner]]);
      normals[corner] = glm::normalize(cofactors * given);
      // Files give zero or NaN where they have none.
      if (IsFinite(normals[corner])) continue;
    }
    if (smooth.empty()) smooth = SmoothNormals(corners.positions);
    normals[corner] = smooth[corner];
  }
  if (AreFlat(normals, corners.positions)) return {};
  return normals;
}

std::vector<glm::vec2> UvsOf(const aiMesh& source, const UvSource& from, const Corners& corners) {
  if (!source.HasTextureCoords(from.set)) return {};
  std::vector<glm::vec2> uvs(corners.indices.size());
  std::ranges::transform(corners.indices, uvs.begin(), [&](uint32_t index) {
    const aiVector3D& given = source.mTextureCoords[from.set][index];
    const glm::vec2 uv = from.transform * glm::dvec3(given.x, 1.0 - given.y, 1);
    return IsFinite(uv) ? uv : glm::vec2(0);
  });
  return uvs;
}

std::vector<glm::vec3> ColorsOf(const aiMesh& source, FileFormat format, const Surface& surface,
                                const Corners& corners) {
  const bool is_gltf = format == FileFormat::kGltf;
  // STL's spare bits are as often rubbish as colour. Scanners write a texture's colours on the
  // vertices too, and only glTF means the two to be multiplied.
  const bool has_texture = surface.material && surface.material->base_color_map;
  if (!source.HasVertexColors(0) || format == FileFormat::kStl || (has_texture && !is_gltf)) {
    return {};
  }
  float greatest = 0;
  std::vector<glm::vec3> colors(corners.indices.size());
  std::ranges::transform(corners.indices, colors.begin(), [&](uint32_t index) {
    const aiColor4D& given = source.mColors[0][index];
    const glm::vec3 color(given.r, given.g, given.b);
    if (!IsFinite(color)) return glm::vec3(0);
    greatest = std::max({greatest, color.r, color.g, color.b});
    return glm::max(color, 0.0F);
  });
  if (is_gltf) return colors;
  // Assimp gives black to the objects without colours in an OBJ file where others have them.
  if (format == FileFormat::kObj && greatest == 0) return {};
  // Some files count to 255.
  const float full = greatest >= 2 ? 255 : 1;
  for (glm::vec3& color : colors) color = glm::convertSRGBToLinear(color / full);
  return colors;
}

MeshData Weld(const Corners& corners) {
  using Pair = std::array<float, 2>;
  using Triple = std::array<float, 3>;
  absl::flat_hash_map<std::tuple<Triple, Triple, Pair, Triple>, uint32_t> indices;
  MeshData mesh;
  mesh.triangles.resize(corners.positions.size() / 3);
  for (size_t corner = 0; corner < corners.positions.size(); ++corner) {
    const Triple position = ToFloats(corners.positions[corner]);
    const Triple normal = corners.normals.empty() ? Triple() : ToFloats(corners.normals[corner]);
    const Pair uv =
        corners.uvs.empty() ? Pair() : Pair{corners.uvs[corner].x, corners.uvs[corner].y};
    const Triple color = corners.colors.empty() ? Triple() : ToFloats(corners.colors[corner]);
    const auto [entry, is_new] = indices.try_emplace({position, normal, uv, color}, indices.size());
    mesh.triangles[corner / 3][corner % 3] = entry->second;
    if (!is_new) continue;
    mesh.vertices.push_back(position);
    if (!corners.normals.empty()) mesh.normals.push_back(normal);
    if (!corners.uvs.empty()) mesh.uvs.push_back(uv);
    if (!corners.colors.empty()) mesh.colors.push_back(color);
  }
  return mesh;
}

}  // namespace

absl::StatusOr<MeshData> ReadMesh(const aiMesh& source, FileFormat format, const Surface& surface,
                                  const glm::dmat3& change) {
  KILN_ASSIGN_OR_RETURN(Corners corners, CornersOf(source, change));
  corners.normals = NormalsOf(source, format, corners, change);
  corners.uvs = UvsOf(source, surface.uvs, corners);
  corners.colors = ColorsOf(source, format, surface, corners);
  return Weld(corners);
}

}  // namespace kiln
