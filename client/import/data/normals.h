#pragma once

#include <span>
#include <vector>

#include <glm/vec3.hpp>

namespace kiln {

// Faces that meet at more than this keep a sharp edge: those of a ten-sided rod are smoothed, and
// those of an eight-sided one, or of a chamfer, are not.
inline constexpr double kCreaseDegrees = 40;

// The unit normal on the side from which three corners run anticlockwise; zero if they have no
// area.
glm::vec3 FaceNormal(const glm::vec3& a, const glm::vec3& b, const glm::vec3& c);

// A unit normal for each of `corners`, which come three to a triangle that has an area. Triangles
// are neighbours where their corners are equal.
std::vector<glm::vec3> SmoothNormals(std::span<const glm::vec3> corners);

}  // namespace kiln
