#include "client/import/data/affine.h"

#include <cmath>

#include <glm/ext/matrix_transform.hpp>
#include <glm/gtc/quaternion.hpp>

namespace kiln {
namespace {

// Files round their matrices, so axes count as square within this cosine.
constexpr double kTolerance = 1e-5;

// The rotation that follows `axes`, which are unit vectors that span space.
glm::dmat3 RotationOf(glm::dmat3 axes) {
  if (glm::determinant(axes) < 0) {
    // Any axis could take the mirror. The one that points most backwards leaves the least turn.
    int mirrored = 0;
    for (int axis = 1; axis < 3; ++axis) {
      if (axes[axis][axis] < axes[mirrored][mirrored]) mirrored = axis;
    }
    axes[mirrored] *= -1;
  }
  const glm::dvec3 z = glm::normalize(glm::cross(axes[0], axes[1]));
  return {axes[0], glm::cross(z, axes[0]), z};
}

}  // namespace

glm::dmat4 ToMatrix(const Transform& transform) {
  const auto [w, x, y, z] = transform.quat_wxyz;
  return glm::translate(glm::dmat4(1), ToVector(transform.position)) *
         glm::mat4_cast(glm::normalize(glm::dquat::wxyz(w, x, y, z))) *
         glm::scale(glm::dmat4(1), ToVector(transform.scale));
}

glm::dmat3 NormalMatrix(const glm::dmat3& linear) {
  const glm::dmat3 cofactors(glm::cross(linear[1], linear[2]), glm::cross(linear[2], linear[0]),
                             glm::cross(linear[0], linear[1]));
  return glm::determinant(linear) < 0 ? -cofactors : cofactors;
}

Decomposition Decompose(const glm::dmat4& matrix) {
  const glm::dmat3 linear(matrix);
  const glm::dmat3 axes(glm::normalize(linear[0]), glm::normalize(linear[1]),
                        glm::normalize(linear[2]));
  // An axis of no length has become NaN, which fails this too.
  const bool spans_space = std::abs(glm::determinant(axes)) > kTolerance;
  const glm::dmat3 rotation = spans_space ? RotationOf(axes) : glm::dmat3(1);
  const glm::dmat3 rest = glm::transpose(rotation) * linear;

  const glm::quat turn = glm::quat_cast(rotation);
  Transform transform = {.position = ToFloats(matrix[3]),
                         .quat_wxyz = {turn.w, turn.x, turn.y, turn.z}};
  const auto square = [&](int a, int b) {
    return std::abs(glm::dot(axes[a], axes[b])) < kTolerance;
  };
  if (!spans_space || !square(0, 1) || !square(1, 2) || !square(2, 0)) {
    return {.transform = transform, .remainder = rest};
  }
  transform.scale = ToFloats({rest[0][0], rest[1][1], rest[2][2]});
  return {.transform = transform};
}

}  // namespace kiln
