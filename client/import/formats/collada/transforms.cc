#include "client/import/formats/collada/transforms.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <glm/gtc/matrix_transform.hpp>
#include <glm/gtc/type_ptr.hpp>

namespace kiln::collada {
namespace {

glm::dmat4 Translation(const double* numbers) {
  return glm::translate(glm::dmat4(1), glm::make_vec3(numbers));
}

glm::dmat4 Scaling(const double* numbers) {
  return glm::scale(glm::dmat4(1), glm::make_vec3(numbers));
}

// Exporters write an axis of zero for no turn.
glm::dmat4 Rotation(const double* numbers) {
  const glm::dvec3 axis = glm::make_vec3(numbers);
  if (axis == glm::dvec3(0)) return glm::dmat4(1);
  return glm::rotate(glm::dmat4(1), glm::radians(numbers[3]), axis);
}

glm::dmat4 LookAt(const double* numbers) {
  return glm::inverse(glm::lookAt(glm::make_vec3(numbers), glm::make_vec3(numbers + 3),
                                  glm::make_vec3(numbers + 6)));
}

// As in RenderMan: points move along the second vector, so far that the first turns by the angle.
glm::dmat4 Skew(const double* numbers) {
  if (numbers[0] == 0) return glm::dmat4(1);
  const glm::dvec3 turned = glm::make_vec3(numbers + 1);
  const glm::dvec3 along = glm::normalize(glm::make_vec3(numbers + 4));
  const glm::dvec3 across = glm::normalize(turned - (along * glm::dot(turned, along)));
  const double before = std::atan2(glm::dot(turned, along), glm::dot(turned, across));
  const double shear = std::tan(before + glm::radians(numbers[0])) - std::tan(before);
  return {glm::dmat3(1) + (shear * glm::outerProduct(along, across))};
}

struct TransformKind {
  std::string_view tag;
  size_t numbers;
  glm::dmat4 (*matrix)(const double*);
};

constexpr auto kTransformKinds = std::to_array<TransformKind>({
    {"matrix", 16, MatrixOf},
    {"translate", 3, Translation},
    {"rotate", 4, Rotation},
    {"scale", 3, Scaling},
    {"lookat", 9, LookAt},
    {"skew", 7, Skew},
});

}  // namespace

absl::StatusOr<glm::dmat4> LocalMatrixOf(Element node) {
  glm::dmat4 matrix(1);
  for (const Element child : node) {
    const auto* kind =
        std::ranges::find(kTransformKinds, std::string_view(child.name()), &TransformKind::tag);
    if (kind == kTransformKinds.end()) continue;
    const absl::StatusOr<std::vector<double>> numbers = NumbersIn(child, kind->numbers);
    if (!numbers.ok()) return InContext(Describe(node), numbers.status());
    matrix *= kind->matrix(numbers->data());
  }
  return matrix;
}

}  // namespace kiln::collada
