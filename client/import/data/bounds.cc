#include "client/import/data/bounds.h"

#include <algorithm>
#include <limits>
#include <span>
#include <vector>

#include <glm/common.hpp>
#include <glm/matrix.hpp>
#include <glm/vector_relational.hpp>

#include "client/import/data/affine.h"
#include "client/import/data/shapes.h"

namespace kiln {
namespace {

struct Extent {
  glm::dvec3 min{std::numeric_limits<double>::infinity()};
  glm::dvec3 max{-std::numeric_limits<double>::infinity()};

  void Grow(std::span<const Vec3> points, const glm::dmat4& matrix) {
    for (const Vec3& point : points) {
      const glm::dvec3 placed(matrix * glm::dvec4(ToVector(point), 1));
      min = glm::min(min, placed);
      max = glm::max(max, placed);
    }
  }

  void Grow(const ExactShape& shape, const glm::dmat4& matrix) {
    const glm::dmat4 rows = glm::transpose(matrix);
    for (int axis = 0; axis < 3; ++axis) {
      min[axis] = std::min(min[axis], rows[axis].w - Reach(shape, -rows[axis]));
      max[axis] = std::max(max[axis], rows[axis].w + Reach(shape, rows[axis]));
    }
  }

  bool Holds(const Extent& other, const glm::dmat4& matrix) const {
    Extent placed = {matrix[3], matrix[3]};
    for (int axis = 0; axis < 3; ++axis) {
      const glm::dvec3 from = matrix[axis] * other.min[axis];
      const glm::dvec3 to = matrix[axis] * other.max[axis];
      placed.min += glm::min(from, to);
      placed.max += glm::max(from, to);
    }
    // Or else rounding would have a flat face that lies in a bound searched each time.
    const glm::dvec3 slack = 1e-12 * (max - min);
    return glm::all(glm::lessThanEqual(min - slack, placed.min)) &&
           glm::all(glm::lessThanEqual(placed.max, max + slack));
  }
};

// Boxes around the halves, quarters and so on of some points, so that those which cannot widen an
// extent are passed over together.
class PointTree {
 public:
  explicit PointTree(std::vector<Vec3> points) : points_(std::move(points)) { Build(0, points_); }

  void Widen(Extent& extent, const glm::dmat4& matrix) const { Widen(extent, matrix, 0, points_); }

 private:
  static constexpr size_t kLeafPoints = 16;

  void Build(size_t node, std::span<Vec3> points) {
    if (points.size() <= kLeafPoints) return;
    if (node >= boxes_.size()) boxes_.resize(node + 1);
    boxes_[node].Grow(points, glm::dmat4(1));
    const Vec3 size = ToFloats(boxes_[node].max - boxes_[node].min);
    const auto axis = std::ranges::max_element(size) - size.begin();
    const size_t half = points.size() / 2;
    std::ranges::nth_element(points, points.begin() + half, {},
                             [&](const Vec3& point) { return point[axis]; });
    Build((2 * node) + 1, points.first(half));
    Build((2 * node) + 2, points.subspan(half));
  }

  void Widen(Extent& extent, const glm::dmat4& matrix, size_t node,
             std::span<const Vec3> points) const {
    if (points.size() <= kLeafPoints) {
      extent.Grow(points, matrix);
    } else if (!extent.Holds(boxes_[node], matrix)) {
      Widen(extent, matrix, (2 * node) + 1, points.first(points.size() / 2));
      Widen(extent, matrix, (2 * node) + 2, points.subspan(points.size() / 2));
    }
  }

  std::vector<Vec3> points_;
  std::vector<Extent> boxes_;
};

}  // namespace

absl::StatusOr<Bounds> FindBounds(const ModelFile& model) {
  // A tree costs about as much as going through the points this often.
  constexpr uint32_t kUsesWithoutTree = 32;
  std::vector<uint32_t> uses(model.meshes.size());
  std::vector<std::optional<PointTree>> trees(model.meshes.size());
  Extent extent;
  for (const ModelNode& node : model.nodes) {
    const glm::dmat4 matrix = ToMatrix(node.transform);
    for (const uint32_t mesh : node.meshes) {
      if (const std::optional<ExactShape>& shape = model.meshes[mesh].shape) {
        extent.Grow(*shape, matrix);
        continue;
      }
      if (++uses[mesh] <= kUsesWithoutTree) {
        extent.Grow(model.meshes[mesh].vertices, matrix);
        continue;
      }
      if (!trees[mesh]) trees[mesh].emplace(model.meshes[mesh].vertices);
      trees[mesh]->Widen(extent, matrix);
    }
  }
  if (glm::any(glm::isinf(glm::vec3(glm::max(-extent.min, extent.max))))) {
    return InvalidArgument("a vertex is not finite where its node places it");
  }
  return Bounds{.min = ToFloats(extent.min), .max = ToFloats(extent.max)};
}

}  // namespace kiln
