// What the renderer's kernels read, laid out as kernels/render/scene.slang declares it.

#pragma once

#include <array>
#include <cstdint>

#include <glm/vec2.hpp>
#include <glm/vec3.hpp>
#include <glm/vec4.hpp>

namespace kiln::render {

struct Pose {
  glm::vec3 position = {0, 0, 0};
  std::array<float, 4> quat_wxyz = {1, 0, 0, 0};
};
static_assert(sizeof(Pose) == 28);

// Stands for the world itself, where a body is asked for.
inline constexpr int32_t kNoBody = -1;
inline constexpr uint32_t kNoIndex = ~0U;

// NOLINTBEGIN(performance-enum-size): the kernels read 32 bits.
enum class Shape : uint32_t { kNone, kPlane, kBox, kEllipsoid, kCapsule, kCylinder, kMesh };
enum class Shading : uint32_t { kNone, kMetallicRoughness, kBlinnPhong, kUnlit };
enum class AlphaMode : uint32_t { kAuto, kOpaque, kMask, kBlend };
enum class LightKind : uint32_t { kNone, kDirectional, kPoint, kSpot, kAmbient, kHeadlight, kSky };
// NOLINTEND(performance-enum-size)

constexpr bool CanCastShadows(LightKind kind) {
  return kind == LightKind::kDirectional || kind == LightKind::kPoint || kind == LightKind::kSpot;
}

struct DeviceInstance {
  // Half extents or radii. A plane's may be infinite.
  glm::vec3 size = {1, 1, 1};
  Shape shape = Shape::kNone;
  Pose on_body;
  int32_t body = kNoBody;
  glm::vec3 scale = {1, 1, 1};
  uint32_t mesh = kNoIndex;
  glm::vec3 color = {1, 1, 1};
  uint32_t material = kNoIndex;
  int32_t label = 0;
  uint32_t casts_shadow = 1;
};
static_assert(sizeof(DeviceInstance) == 88);

struct DeviceVertex {
  glm::vec3 position = {};
  uint32_t normal = 0;  // Folded onto an octahedron.
  glm::vec2 uv = {};
  std::array<uint16_t, 4> color = {0xffff, 0xffff, 0xffff, 0};
};
static_assert(sizeof(DeviceVertex) == 32);

// A StructuredBuffer.
struct DeviceSpan {
  uint64_t address = 0;
  uint64_t count = 0;
};

struct DeviceMesh {
  DeviceSpan corners;
  DeviceSpan vertices;
  DeviceSpan tree;
  DeviceSpan clusters;
  DeviceSpan cluster_lanes;
  glm::vec3 centre = {};
  uint32_t words_per_world = 0;
  glm::vec3 half_extents = {};
  uint32_t vertices_per_world = 0;
  uint32_t has_normals = 0;
  uint32_t has_uvs = 0;
  uint64_t unused = 0;
};
static_assert(sizeof(DeviceMesh) == 128);

// Clients see this layout, and the next but one.
struct MaterialParameters {
  glm::vec4 base_color = {1, 1, 1, 1};
  glm::vec2 uv_scale = {1, 1};
  glm::vec2 uv_offset = {};
  float specular = 0;
  float shininess = 0;
  float glow = 0;
  float maps = -1;
  glm::vec3 emissive = {};
  float normal_scale = 1;
  float metallic = 0;
  float roughness = 1;
  float alpha_cutoff = 0;
  float unused = 0;
};
static_assert(sizeof(MaterialParameters) == 80);

// Base colour, metallic-roughness, normal and emissive.
inline constexpr uint32_t kMapsPerMaterial = 4;
inline constexpr uint32_t kMapAlphaBit = 1U << kMapsPerMaterial;

struct DeviceMaterial {
  MaterialParameters parameters;
  Shading shading = Shading::kNone;
  // A bit for each that it has, and kMapAlphaBit if its base colour's alpha counts.
  uint32_t maps = 0;
  AlphaMode alpha_mode = AlphaMode::kOpaque;
  uint32_t unused = 0;
};
static_assert(sizeof(DeviceMaterial) == 96);

struct LightParameters {
  glm::vec3 position = {};
  glm::vec3 direction = {0, 0, -1};
  glm::vec3 color = {1, 1, 1};
  glm::vec3 specular_color = {1, 1, 1};
  glm::vec3 attenuation = {0, 0, 1};
  float inner_degrees = 0;
  float outer_degrees = 45;
  float exponent = 0;
  float shadow = 0;
  float unused = 0;
};
static_assert(sizeof(LightParameters) == 80);

struct DeviceLight {
  LightParameters parameters;
  LightKind kind = LightKind::kNone;
  int32_t body = kNoBody;
  uint32_t column = kNoIndex;
  uint32_t texture = kNoIndex;
};
static_assert(sizeof(DeviceLight) == 96);

}  // namespace kiln::render
