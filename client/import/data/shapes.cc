#include "client/import/data/shapes.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include <glm/geometric.hpp>

#include "base/overloaded.h"
#include "client/import/data/affine.h"

namespace kiln {
namespace {

constexpr uint32_t kStepsToPole = kStepsRound / 4;

// A circle about the Z axis.
struct Ring {
  // The distance from the axis, and along it.
  glm::vec2 place;
  glm::vec2 normal;
  float v = 0;
};

void AddQuad(MeshData& mesh, uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
  mesh.triangles.push_back({a, b, c});
  mesh.triangles.push_back({a, c, d});
}

// Joins rings that run from the top down. A disc's UVs are planar, and take `disc_radius`.
void Revolve(MeshData& mesh, const std::vector<Ring>& rings, float disc_radius = 0) {
  for (const Ring& ring : rings) {
    for (uint32_t step = 0; step <= kStepsRound; ++step) {
      const float angle = 2 * std::numbers::pi_v<float> * (step % kStepsRound) / kStepsRound;
      const glm::vec2 out(std::cos(angle), std::sin(angle));
      const glm::vec2 uv = disc_radius > 0
                               ? 0.5F + 0.5F * ring.place.x / disc_radius * out
                               : glm::vec2(static_cast<float>(step) / kStepsRound, ring.v);
      const uint32_t here = mesh.vertices.size();
      mesh.vertices.push_back(ToFloats({ring.place.x * out, ring.place.y}));
      mesh.normals.push_back(ToFloats({ring.normal.x * out, ring.normal.y}));
      mesh.uvs.push_back({uv.x, uv.y});
      if (step == 0 || &ring == &rings.front()) continue;
      const uint32_t above = here - kStepsRound - 1;
      AddQuad(mesh, here - 1, here, above, above - 1);
    }
  }
}

// From the polar angle of `first` steps, through a quarter turn. V runs from `top` to `bottom`.
void AddDome(MeshData& mesh, float radius, float z, uint32_t first, float top, float bottom) {
  std::vector<Ring> rings;
  for (uint32_t step = 0; step <= kStepsToPole; ++step) {
    const float angle = 2 * std::numbers::pi_v<float> * (first + step) / kStepsRound;
    const glm::vec2 normal(std::max(std::sin(angle), 0.F), std::cos(angle));
    rings.push_back({radius * normal + glm::vec2(0, z), normal,
                     std::lerp(top, bottom, static_cast<float>(step) / kStepsToPole)});
  }
  Revolve(mesh, rings);
}

// The side of a cylinder or a cone.
void AddWall(MeshData& mesh, float top_radius, float bottom_radius, float half_length) {
  const glm::vec2 normal(2 * half_length, bottom_radius - top_radius);
  Revolve(mesh,
          {{{top_radius, half_length}, normal, 0}, {{bottom_radius, -half_length}, normal, 1}});
}

void AddBase(MeshData& mesh, float radius, float z) {
  Revolve(mesh, {{{radius, z}, {0, -1}}, {{0, z}, {0, -1}}}, radius);
}

void AddSurface(MeshData& mesh, const Box& box) {
  const glm::vec3 half(ToVector(box.half_extents));
  for (int axis = 0; axis < 3; ++axis) {
    for (const float sign : {-1.F, 1.F}) {
      glm::vec3 normal(0);
      normal[axis] = sign;
      const glm::vec3 up = axis == 2 ? glm::vec3(0, sign, 0) : glm::vec3(0, 0, 1);
      const glm::vec3 right = glm::cross(up, normal);
      const uint32_t first = mesh.vertices.size();
      for (const glm::vec2 uv : {glm::vec2(0, 1), {1, 1}, {1, 0}, {0, 0}}) {
        const glm::vec2 across = 2.F * uv - 1.F;
        mesh.vertices.push_back(ToFloats(half * (normal + across.x * right - across.y * up)));
        mesh.normals.push_back(ToFloats(normal));
        mesh.uvs.push_back({uv.x, uv.y});
      }
      AddQuad(mesh, first, first + 1, first + 2, first + 3);
    }
  }
}

void AddSurface(MeshData& mesh, const Sphere& sphere) {
  AddDome(mesh, sphere.radius, 0, 0, 0, 0.5);
  AddDome(mesh, sphere.radius, 0, kStepsToPole, 0.5, 1);
}

void AddSurface(MeshData& mesh, const Capsule& rod) {
  AddDome(mesh, rod.radius, rod.half_length, 0, 0, 1);
  AddWall(mesh, rod.radius, rod.radius, rod.half_length);
  AddDome(mesh, rod.radius, -rod.half_length, kStepsToPole, 0, 1);
}

void AddSurface(MeshData& mesh, const Cylinder& rod) {
  const float top = rod.half_length;
  Revolve(mesh, {{{0, top}, {0, 1}}, {{rod.radius, top}, {0, 1}}}, rod.radius);
  AddWall(mesh, rod.radius, rod.radius, rod.half_length);
  AddBase(mesh, rod.radius, -rod.half_length);
}

void AddSurface(MeshData& mesh, const Cone& rod) {
  AddWall(mesh, 0, rod.radius, rod.half_length);
  AddBase(mesh, rod.radius, -rod.half_length);
}

bool IsSize(float size) { return std::isfinite(size) && size >= 0; }

}  // namespace

bool HasArea(const ExactShape& shape) {
  return std::visit(
      Overloaded{[](const Box& box) {
                   return std::ranges::all_of(box.half_extents, IsSize) &&
                          std::ranges::count(box.half_extents, 0) < 2;
                 },
                 [](const Sphere& sphere) { return IsSize(sphere.radius) && sphere.radius > 0; },
                 [](const auto& rod) {
                   return IsSize(rod.radius) && rod.radius > 0 && IsSize(rod.half_length);
                 }},
      shape);
}

double Reach(const ExactShape& shape, const glm::dvec3& direction) {
  const double across = std::hypot(direction.x, direction.y);
  const double along = direction.z;
  const double length = glm::length(direction);
  return std::visit(
      Overloaded{
          [&](const Box& box) { return glm::dot(ToVector(box.half_extents), glm::abs(direction)); },
          [&](const Sphere& sphere) { return sphere.radius * length; },
          [&](const Capsule& rod) {
            return rod.radius * length + rod.half_length * std::abs(along);
          },
          [&](const Cylinder& rod) {
            return rod.radius * across + rod.half_length * std::abs(along);
          },
          [&](const Cone& rod) {
            return std::max(rod.half_length * along, rod.radius * across - rod.half_length * along);
          }},
      shape);
}

void Tessellate(MeshData& mesh) {
  std::visit([&](const auto& shape) { AddSurface(mesh, shape); }, *mesh.shape);
  mesh.shape.reset();
}

}  // namespace kiln
