#include "client/import/data/polygon.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <glm/geometric.hpp>
#include <mapbox/earcut.hpp>

#include "client/import/data/affine.h"

namespace kiln {
namespace {

// Whether the triangles from the first corner all face along `normal`, and so do not overlap.
bool IsFan(std::span<const std::array<float, 3>> vertices, std::span<const uint32_t> polygon,
           const glm::dvec3& normal) {
  for (size_t next = 2; next < polygon.size(); ++next) {
    const std::array triangle = {polygon[0], polygon[next - 1], polygon[next]};
    if (glm::dot(AreaVector(vertices, triangle), normal) < 0) return false;
  }
  return true;
}

// The outline and the holes, seen along `normal`.
std::vector<std::vector<std::array<double, 2>>> Flattened(
    std::span<const std::array<float, 3>> vertices, std::span<const uint32_t> polygon,
    std::span<const uint32_t> hole_starts, const glm::dvec3& normal) {
  const glm::dvec3 aside =
      std::abs(normal.x) > std::abs(normal.y) ? glm::dvec3(0, 1, 0) : glm::dvec3(1, 0, 0);
  const glm::dvec3 across = glm::normalize(glm::cross(normal, aside));
  const glm::dvec3 up = glm::normalize(glm::cross(normal, across));
  std::vector<std::vector<std::array<double, 2>>> rings(1);
  for (size_t corner = 0; corner < polygon.size(); ++corner) {
    if (std::ranges::binary_search(hole_starts, corner)) rings.emplace_back();
    const glm::dvec3 point = ToVector(vertices[polygon[corner]]);
    rings.back().push_back({glm::dot(point, across), glm::dot(point, up)});
  }
  return rings;
}

// Appends triangles, and returns their area as a share of the outline's.
double ClipEars(std::span<const std::array<float, 3>> vertices, std::span<const uint32_t> polygon,
                std::span<const uint32_t> hole_starts, const glm::dvec3& normal,
                std::vector<std::array<uint32_t, 3>>& triangles) {
  const std::vector<uint32_t> cut =
      mapbox::earcut(Flattened(vertices, polygon, hole_starts, normal));
  double covered = 0;
  for (size_t first = 0; first < cut.size(); first += 3) {
    std::array triangle = {polygon[cut[first]], polygon[cut[first + 1]], polygon[cut[first + 2]]};
    const double facing = glm::dot(AreaVector(vertices, triangle), normal);
    if (facing < 0) std::swap(triangle[1], triangle[2]);
    triangles.push_back(triangle);
    covered += std::abs(facing);
  }
  return covered / glm::dot(normal, normal);
}

}  // namespace

glm::dvec3 AreaVector(std::span<const std::array<float, 3>> vertices,
                      std::span<const uint32_t> polygon) {
  const auto edge_to = [&](size_t corner) {
    return ToVector(vertices[polygon[corner]]) - ToVector(vertices[polygon[0]]);
  };
  glm::dvec3 sum(0);
  for (size_t next = 2; next < polygon.size(); ++next) {
    sum += glm::cross(edge_to(next - 1), edge_to(next));
  }
  return sum;
}

void Triangulate(std::span<const std::array<float, 3>> vertices, std::span<const uint32_t> polygon,
                 std::vector<std::array<uint32_t, 3>>& triangles,
                 std::span<const uint32_t> hole_starts) {
  const auto outline = hole_starts.empty() ? polygon : polygon.first(hole_starts.front());
  const glm::dvec3 normal = AreaVector(vertices, outline);
  // Corners that are not finite are kept, for Assemble to refuse.
  const bool is_finite = std::isfinite(glm::length(AreaVector(vertices, polygon)));
  if (is_finite && normal != glm::dvec3(0) &&
      (!hole_starts.empty() || !IsFan(vertices, polygon, normal))) {
    const size_t before = triangles.size();
    const double covered = ClipEars(vertices, polygon, hole_starts, normal, triangles);
    if (!hole_starts.empty() || std::abs(covered - 1) < 1e-4) return;
    // Its outline crosses itself. A fan at least leaves no gap beside its neighbours.
    triangles.resize(before);
  }
  for (size_t next = 2; next < polygon.size(); ++next) {
    triangles.push_back({polygon[0], polygon[next - 1], polygon[next]});
  }
}

}  // namespace kiln
