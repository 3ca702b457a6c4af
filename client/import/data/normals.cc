#include "client/import/data/normals.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <tuple>

#include <glm/geometric.hpp>
#include <glm/trigonometric.hpp>

namespace kiln {
namespace {

// The work at a point grows as the square of the corners there. More than this are the middle of a
// disc or the tip of a cone, which look right flat.
constexpr size_t kMaxSmoothedCorners = 256;

float AngleAt(std::span<const glm::vec3> corners, size_t corner) {
  const size_t first = corner - (corner % 3);
  const glm::dvec3 point(corners[corner]);
  const glm::dvec3 a = glm::dvec3(corners[first + ((corner + 1) % 3)]) - point;
  const glm::dvec3 b = glm::dvec3(corners[first + ((corner + 2) % 3)]) - point;
  return static_cast<float>(std::atan2(glm::length(glm::cross(a, b)), glm::dot(a, b)));
}

}  // namespace

glm::vec3 FaceNormal(const glm::vec3& a, const glm::vec3& b, const glm::vec3& c) {
  const glm::dvec3 area = glm::cross(glm::dvec3(b) - glm::dvec3(a), glm::dvec3(c) - glm::dvec3(a));
  return area == glm::dvec3(0) ? area : glm::normalize(area);
}

std::vector<glm::vec3> SmoothNormals(std::span<const glm::vec3> corners) {
  std::vector<glm::vec3> faces(corners.size() / 3);
  for (size_t face = 0; face < faces.size(); ++face) {
    faces[face] = FaceNormal(corners[3 * face], corners[(3 * face) + 1], corners[(3 * face) + 2]);
  }
  std::vector<size_t> order(corners.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, {}, [&](size_t corner) {
    return std::tie(corners[corner].x, corners[corner].y, corners[corner].z);
  });
  const auto same_point = [&](size_t a, size_t b) { return corners[a] == corners[b]; };

  const double least_cosine = std::cos(glm::radians(kCreaseDegrees));
  std::vector<glm::vec3> normals(corners.size());
  std::vector<float> angles;
  for (const auto meeting : order | std::views::chunk_by(same_point)) {
    if (meeting.size() > kMaxSmoothedCorners) {
      for (const size_t corner : meeting) normals[corner] = faces[corner / 3];
      continue;
    }
    // Weighing faces by their angles makes the result the same however polygons were cut up.
    angles.resize(meeting.size());
    std::ranges::transform(meeting, angles.begin(),
                           [&](size_t corner) { return AngleAt(corners, corner); });
    for (const size_t corner : meeting) {
      glm::dvec3 sum(0);
      for (const auto [other, angle] : std::views::zip(meeting, angles)) {
        const glm::vec3& face = faces[other / 3];
        if (glm::dot(face, faces[corner / 3]) >= least_cosine) sum += face * angle;
      }
      normals[corner] = sum == glm::dvec3(0) ? faces[corner / 3] : glm::vec3(glm::normalize(sum));
    }
  }
  return normals;
}

}  // namespace kiln
