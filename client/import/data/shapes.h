// The exact shapes that model files have.

#pragma once

#include <cstdint>

#include <glm/vec3.hpp>

#include "client/import/data/mesh_data.h"

namespace kiln {

inline constexpr uint32_t kStepsRound = 64;
inline constexpr uint32_t kMostShapeTriangles = kStepsRound * (kStepsRound + 2);

// False if it has no area, or a size is negative or not finite.
bool HasArea(const ExactShape& shape);

// The greatest dot product of `direction` with one of the shape's points.
double Reach(const ExactShape& shape, const glm::dvec3& direction);

// Replaces the mesh's shape by triangles, with the normals and UVs that the renderer gives the
// shape. A round one is off by 0.25% of its radius at most. Some of the triangles have no area.
void Tessellate(MeshData& mesh);

}  // namespace kiln
