#include "server/render/geometry/mesh_arrays.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include <glm/common.hpp>
#include <glm/geometric.hpp>
#include <glm/packing.hpp>
#include <glm/vector_relational.hpp>
#include <tbb/parallel_for.h>
#include <tbb/parallel_invoke.h>

namespace kiln::render {
namespace {

// A second BVH, over split boxes, makes rays 5% faster. Past this, it is not worth the wait.
constexpr size_t kMostTrianglesToSplit = 1U << 20;

bool HasDirection(glm::dvec3 normal) { return std::isnormal(glm::length(normal)); }

uint32_t FoldNormal(glm::dvec3 normal) {
  if (!HasDirection(normal)) return 0;
  glm::dvec2 folded =
      glm::dvec2(normal) / (std::abs(normal.x) + std::abs(normal.y) + std::abs(normal.z));
  if (normal.z < 0) {
    folded = {std::copysign(1 - std::abs(folded.y), folded.x),
              std::copysign(1 - std::abs(folded.x), folded.y)};
  }
  return glm::packSnorm2x16(folded);
}

absl::Status CheckAttributes(const MeshInput& input) {
  for (const auto& [name, uvs] : {std::pair("UV", input.uvs), {"second UV", input.second_uvs}}) {
    for (const auto [i, uv] : std::views::enumerate(uvs)) {
      if (std::isfinite(uv.x + uv.y)) continue;
      return InvalidArgument("the {} of vertex {} is ({}, {}), and must be finite", name, i, uv.x,
                             uv.y);
    }
  }
  for (size_t i = 0; i < input.colors.size(); ++i) {
    const glm::vec3 color = input.colors[i];
    if (!glm::all(glm::lessThanEqual(glm::abs(color - 0.5F), glm::vec3(0.5F)))) {
      return InvalidArgument("the colour of vertex {} is ({}, {}, {}), and must be from 0 to 1", i,
                             color.r, color.g, color.b);
    }
  }
  return absl::OkStatus();
}

std::vector<DeviceVertex> PackVertices(const MeshInput& input) {
  std::vector<DeviceVertex> vertices(input.vertices.size());
  tbb::parallel_for(size_t{0}, vertices.size(), [&](size_t i) {
    DeviceVertex& vertex = vertices[i];
    vertex.position = input.vertices[i];
    if (!input.normals.empty()) vertex.normal = FoldNormal(input.normals[i]);
    if (!input.uvs.empty()) vertex.uv = input.uvs[i];
    if (!input.colors.empty()) {
      const glm::uvec3 color = glm::round(input.colors[i] * float{0xffff});
      vertex.color = {color.r | (color.g << 16), color.b};
    }
  });
  if (std::ranges::all_of(input.normals, HasDirection)) return vertices;
  for (const glm::uvec3 corners : input.triangles) {
    const glm::dvec3 first = input.vertices[corners.x];
    const glm::dvec3 area = glm::cross(glm::dvec3(input.vertices[corners.y]) - first,
                                       glm::dvec3(input.vertices[corners.z]) - first);
    for (const uint32_t index : {corners.x, corners.y, corners.z}) {
      if (HasDirection(area) && !HasDirection(input.normals[index])) {
        vertices[index].normal = FoldNormal(area);
      }
    }
  }
  return vertices;
}

std::vector<uint32_t> FansOf(const MeshInput& input) {
  // Each vertex's entry starts as the end of its fan, and filling the fan moves it to the start.
  const size_t vertices = input.vertices.size();
  std::vector<uint32_t> fans(vertices + 1 + (3 * input.triangles.size()));
  for (const glm::uvec3 corners : input.triangles) {
    for (int corner = 0; corner < 3; ++corner) ++fans[corners[corner]];
  }
  fans[0] += vertices + 1;
  const auto entries = std::span(fans).first(vertices + 1);
  std::partial_sum(entries.begin(), entries.end(), entries.begin());
  for (uint32_t i = 0; i < input.triangles.size(); ++i) {
    for (int corner = 0; corner < 3; ++corner) fans[--fans[input.triangles[i][corner]]] = i;
  }
  return fans;
}

// The triangles' indices are in range.
MeshData WithoutUnusedVertices(const MeshInput& input) {
  std::vector<uint32_t> used;
  used.reserve(3 * input.triangles.size());
  for (const glm::uvec3 corners : input.triangles)
    used.insert(used.end(), {corners.x, corners.y, corners.z});
  std::ranges::sort(used);
  used.erase(std::ranges::unique(used).begin(), used.end());

  const auto gather = [&]<typename Row>(std::span<const Row> rows) {
    std::vector<Row> kept(rows.empty() ? 0 : used.size());
    for (size_t i = 0; i < kept.size(); ++i) kept[i] = rows[used[i]];
    return kept;
  };
  const auto place_of = [&](uint32_t index) {
    return std::ranges::lower_bound(used, index) - used.begin();
  };
  MeshData mesh = {.vertices = gather(input.vertices),
                   .normals = gather(input.normals),
                   .uvs = gather(input.uvs),
                   .colors = gather(input.colors),
                   .second_uvs = gather(input.second_uvs)};
  mesh.triangles.reserve(input.triangles.size());
  for (const glm::uvec3 corners : input.triangles) {
    mesh.triangles.emplace_back(place_of(corners.x), place_of(corners.y), place_of(corners.z));
  }
  return mesh;
}

}  // namespace

uint64_t MeshCounts::LeastArrayBytes() const {
  // These are of full leaves and full clusters.
  const uint64_t nodes = triangles / kMaxLeafTriangles / (kBvhWidth - 1);
  const uint64_t words = ((nodes + triangles) * kRecordWords) + triangles;
  const uint64_t rest_bytes = deformable ? (vertices + (3 * triangles)) * sizeof(uint32_t)
                                         : (triangles * sizeof(ClusterLane)) +
                                               (triangles / kClusterLanes * sizeof(ClusterBounds));
  return (words * sizeof(glm::uvec4)) + rest_bytes +
         (DropsVertices() ? 0 : vertices * sizeof(DeviceVertex));
}

uint64_t MeshCounts::BuildBytes() const {
  constexpr uint64_t kBytesPerTriangle = 224;
  constexpr uint64_t kMostInputBytesPerVertex = (3 * sizeof(glm::vec3)) + (3 * sizeof(glm::vec2));
  return (triangles * kBytesPerTriangle) +
         (vertices * (kMostInputBytesPerVertex + (DropsVertices() ? 0 : sizeof(DeviceVertex))));
}

MeshData HeightFieldMesh(std::span<const float> heights, uint32_t rows, uint32_t columns) {
  const auto point_at = [&](uint32_t row, uint32_t column) {
    const glm::vec2 share = glm::vec2(column, row) / glm::vec2(columns - 1, rows - 1);
    return glm::vec3((2.0F * share) - 1.0F, heights[(row * columns) + column]);
  };
  MeshData mesh;
  for (uint32_t row = 0; row < rows; ++row) {
    for (uint32_t column = 0; column < columns; ++column) {
      const glm::vec3 point = mesh.vertices.emplace_back(point_at(row, column));
      mesh.uvs.emplace_back((1 + point.x) / 2, (1 - point.y) / 2);
      mesh.normals.push_back(glm::cross(
          point_at(row, std::min(column + 1, columns - 1)) -
              point_at(row, std::max(column, 1U) - 1),
          point_at(std::min(row + 1, rows - 1), column) - point_at(std::max(row, 1U) - 1, column)));
      if (row == 0 || column == 0) continue;
      const uint32_t greatest = (row * columns) + column;
      const uint32_t least = greatest - columns - 1;
      mesh.triangles.emplace_back(least, least + 1, greatest);
      mesh.triangles.emplace_back(least, greatest, greatest - 1);
    }
  }
  return mesh;
}

absl::StatusOr<MeshArrays> BuildMeshArrays(const MeshInput& input, bool deformable,
                                           const std::stop_token& stop) {
  KILN_RETURN_IF_ERROR(CheckAttributes(input));
  KILN_ASSIGN_OR_RETURN(std::vector<TriangleBox> boxes, BoxesOf(input.vertices, input.triangles));
  if (MeshCounts{input.vertices.size(), input.triangles.size(), deformable}.DropsVertices()) {
    boxes = {};
    return BuildMeshArrays(WithoutUnusedVertices(input).view(), deformable, stop);
  }
  MeshArrays arrays = {.vertices = PackVertices(input),
                       .second_uvs = {std::from_range, input.second_uvs}};
  std::vector<uint32_t> names(input.triangles.size());
  Bvh bvh;
  if (deformable) {
    bvh = BuildBvh(std::move(boxes), stop);
    std::ranges::iota(names, 0);
    arrays.fans = FansOf(input);
  } else {
    std::vector<TriangleBox> pieces;
    if (boxes.size() <= kMostTrianglesToSplit)
      pieces = SplitLooseBoxes(boxes, input.vertices, input.triangles);
    const bool was_split = pieces.size() > boxes.size();
    Bvh split_bvh;
    Clusters clusters;
    tbb::parallel_invoke(
        [&] {
          if (was_split) split_bvh = BuildBvh(std::move(pieces), stop);
        },
        [&] {
          bvh = BuildBvh(std::move(boxes), stop);
          if (!stop.stop_requested())
            clusters = BuildClusters(bvh, input.vertices, input.triangles);
        });
    if (was_split) bvh = std::move(split_bvh);
    names = std::move(clusters.places);
    arrays.clusters = std::move(clusters.bounds);
    arrays.cluster_lanes = std::move(clusters.lanes);
  }
  if (stop.stop_requested()) return absl::CancelledError("nobody waits for the mesh");
  BvhRecords packed = PackBvh(bvh, input.vertices, input.triangles, names);
  arrays.bvh = std::move(packed.records);
  if (deformable) arrays.levels = std::move(packed.levels);
  arrays.indices.resize(std::max(names.size(), arrays.cluster_lanes.size()));
  tbb::parallel_for(size_t{0}, names.size(), [&](size_t i) {
    arrays.indices[names[i]] = glm::uvec4(input.triangles[i], 0);
  });
  return arrays;
}

}  // namespace kiln::render
