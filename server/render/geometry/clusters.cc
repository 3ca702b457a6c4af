#include "server/render/geometry/clusters.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include <glm/geometric.hpp>
#include <tbb/parallel_for.h>
#include <tbb/parallel_invoke.h>

namespace kiln::render {
namespace {

using Lanes = std::array<ClusterLane, kClusterLanes>;

constexpr uint32_t kLeastParallelSubtree = 4096;
constexpr uint8_t kIsTriangle = 0x80;
constexpr float kNoCone = 2;
// Covers the rounding of a cone's test.
constexpr double kConeSlack = 1e-3;

// Triangles that follow each other in the BVH's order.
struct Run {
  uint32_t first = 0;
  uint32_t count = 0;
  Box box;
};

class ClusterBuilder {
 public:
  ClusterBuilder(const Bvh& bvh, std::span<const glm::vec3> vertices,
                 std::span<const glm::uvec3> triangles)
      : bvh_(bvh), vertices_(vertices), triangles_(triangles) {}

  void FindRuns(const BvhChild& subtree, uint32_t first, std::vector<Run>& runs) const {
    const Run run = {first, subtree.triangles, subtree.box};
    if (LanesOf(run)) {
      runs.push_back(run);
      return;
    }
    // A leaf always fits, so this is a node.
    const std::array<BvhChild, 2>& node = bvh_.nodes[subtree.first];
    const uint32_t middle = first + node[0].triangles;
    if (run.count < kLeastParallelSubtree) {
      FindRuns(node[0], first, runs);
      FindRuns(node[1], middle, runs);
      return;
    }
    std::vector<Run> later;
    tbb::parallel_invoke([&] { FindRuns(node[0], first, runs); },
                         [&] { FindRuns(node[1], middle, later); });
    runs.append_range(later);
  }

  // Nothing if they do not fit.
  std::optional<Lanes> LanesOf(const Run& run) const {
    if (run.count > kClusterLanes) return std::nullopt;
    Lanes lanes = {};
    uint8_t positions = 0;
    for (uint32_t i = 0; i < run.count; ++i) {
      for (int corner = 0; corner < 3; ++corner) {
        const glm::vec3 position = vertices_[triangles_[bvh_.order[run.first + i]][corner]];
        uint8_t lane = 0;
        while (lane < positions && lanes[lane].position != position) ++lane;
        if (lane == kClusterLanes) return std::nullopt;
        if (lane == positions) lanes[positions++].position = position;
        lanes[i].corners[corner] = lane;
      }
      lanes[i].corners[3] = kIsTriangle;
    }
    return lanes;
  }

 private:
  const Bvh& bvh_;
  std::span<const glm::vec3> vertices_;
  std::span<const glm::uvec3> triangles_;
};

ClusterBounds BoundsOf(const Run& run, const Lanes& lanes) {
  ClusterBounds bounds = {.centre = run.box.centre(),
                          .cone_sine = kNoCone,
                          .half_extents = (run.box.upper - run.box.lower) / 2.0F};
  std::array<glm::dvec3, kClusterLanes> normals = {};
  size_t count = 0;
  glm::dvec3 sum(0);
  for (const ClusterLane& lane : std::span(lanes).first(run.count)) {
    const auto corner = [&](int index) { return glm::dvec3(lanes[lane.corners[index]].position); };
    const glm::dvec3 area = glm::cross(corner(1) - corner(0), corner(2) - corner(0));
    if (area != glm::dvec3(0)) sum += normals[count++] = glm::normalize(area);
  }
  if (glm::length(sum) < kConeSlack) return bounds;

  // Rounding towards 0 keeps the axis no longer than 1, and a shorter one only culls less.
  const glm::ivec3 rounded = glm::normalize(sum) * 127.0;
  const glm::dvec3 axis = glm::normalize(glm::dvec3(rounded));
  double cosine = 1;
  for (const glm::dvec3& normal : std::span(normals).first(count)) {
    cosine = std::min(cosine, glm::dot(normal, axis));
  }
  if (cosine <= 0) return bounds;
  bounds.cone_sine = static_cast<float>(std::sqrt(1 - (cosine * cosine)) + kConeSlack);
  for (int i = 0; i < 3; ++i) bounds.axis[i] = static_cast<int8_t>(rounded[i]);
  return bounds;
}

}  // namespace

Clusters BuildClusters(const Bvh& bvh, std::span<const glm::vec3> vertices,
                       std::span<const glm::uvec3> triangles) {
  const ClusterBuilder builder(bvh, vertices, triangles);
  std::vector<Run> runs;
  builder.FindRuns(bvh.root, 0, runs);

  Clusters clusters;
  clusters.bounds.resize(runs.size());
  clusters.lanes.resize(runs.size() * kClusterLanes);
  clusters.places.resize(bvh.order.size());
  tbb::parallel_for(size_t{0}, runs.size(), [&](size_t index) {
    const Run& run = runs[index];
    const Lanes lanes = builder.LanesOf(run).value_or(Lanes());
    clusters.bounds[index] = BoundsOf(run, lanes);
    std::ranges::copy(lanes, &clusters.lanes[index * kClusterLanes]);
    for (uint32_t i = 0; i < run.count; ++i)
      clusters.places[bvh.order[run.first + i]] = (index * kClusterLanes) + i;
  });
  return clusters;
}

}  // namespace kiln::render
