// Between Transform and matrices, which can also shear and flatten.

#pragma once

#include <array>
#include <optional>

#include <glm/mat3x3.hpp>
#include <glm/mat4x4.hpp>
#include <glm/vec3.hpp>

#include "client/import/data/transform.h"

namespace kiln {

inline glm::dvec3 ToVector(const std::array<float, 3>& v) { return {v[0], v[1], v[2]}; }

inline std::array<float, 3> ToFloats(const glm::vec3& v) { return {v.x, v.y, v.z}; }

// Normalises the quaternion.
glm::dmat4 ToMatrix(const Transform& transform);

// What turns normals where `linear` turns points, but for their length. It exists even where
// `linear` flattens.
glm::dmat3 NormalMatrix(const glm::dmat3& linear);

struct Decomposition {
  Transform transform;
  // What must be done to the vertices first, if a Transform alone cannot equal the matrix.
  std::optional<glm::dmat3> remainder;
};

Decomposition Decompose(const glm::dmat4& matrix);

}  // namespace kiln
