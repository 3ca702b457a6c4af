#include "examples/workshop.h"

#include <array>
#include <cmath>
#include <numbers>
#include <random>
#include <span>
#include <utility>

#include <glm/gtc/quaternion.hpp>

namespace kiln::examples {
namespace {

constexpr float kPi = std::numbers::pi_v<float>;

// The arm's links come first, each after its parent.
enum Body : uint32_t {
  kTurret,
  kUpperArm,
  kForearm,
  kWrist,
  kHand,
  kLeftFinger,
  kRightFinger,
  kBall,
  kLargeCrate,
  kSmallCrate,
  kBodyCount,
};

// A hinge between a link and its parent. Links point along their Z.
struct Joint {
  Body parent;
  glm::vec3 origin;
  glm::vec3 axis;
  // It swings this far to either side of its middle, in radians.
  float middle;
  float swing;
};

constexpr glm::vec3 kY(0, 1, 0);
constexpr glm::vec3 kZ(0, 0, 1);
constexpr Body kFloor = kBodyCount;

constexpr std::array<Joint, kBall> kJoints = {{
    {kFloor, {0, 0, 0.1}, kZ, 0, kPi},
    {kTurret, {0, 0, 0.24}, kY, 0.15, 0.4},
    {kUpperArm, {0, 0, 0.6}, kY, 1.35, 0.35},
    {kForearm, {0, 0, 0.5}, kY, 0.6, 0.5},
    {kWrist, {0, 0, 0.13}, kZ, 0, 1.2},
    {kHand, {-0.06, 0, 0.05}, -kY, 0.35, 0.25},
    {kHand, {0.06, 0, 0.05}, kY, 0.35, 0.25},
}};

constexpr float kBallRadius = 0.13;

// Spins an outline of (radius, height) points about Z.
absl::StatusOr<Mesh> CreateLathed(const Session& session, std::span<const glm::vec2> outline) {
  constexpr uint32_t kSides = 48;
  std::vector<Vec3> vertices;
  std::vector<Triangle> triangles;
  for (uint32_t ring = 0; ring < outline.size(); ++ring) {
    for (uint32_t side = 0; side < kSides; ++side) {
      const float angle = 2 * kPi * side / kSides;
      const glm::vec2 point = outline[ring];
      vertices.push_back({point.x * std::cos(angle), point.x * std::sin(angle), point.y});
      if (ring == 0) continue;
      const uint32_t here = (ring * kSides) + side;
      const uint32_t next = (ring * kSides) + ((side + 1) % kSides);
      triangles.push_back({here - kSides, next - kSides, next});
      triangles.push_back({here - kSides, next, here});
    }
  }
  return session.CreateMesh(vertices, triangles);
}

absl::StatusOr<Mesh> CreateSphere(const Session& session) {
  std::array<glm::vec2, 25> outline;
  for (size_t ring = 0; ring < outline.size(); ++ring) {
    const float angle = kPi * ring / (outline.size() - 1);
    outline[ring] = {std::sin(angle), -std::cos(angle)};
  }
  return CreateLathed(session, outline);
}

// Every other square of a chequered floor.
absl::StatusOr<Mesh> CreateTiles(const Session& session) {
  constexpr int kReach = 24;
  std::vector<Vec3> vertices;
  std::vector<Triangle> triangles;
  for (int row = -kReach; row < kReach; ++row) {
    for (int column = -kReach + (row & 1); column < kReach; column += 2) {
      const uint32_t first = vertices.size();
      const glm::vec2 low(column, row);
      const glm::vec2 high = low + 1.0F;
      vertices.insert(
          vertices.end(),
          {{low.x, low.y, 0}, {high.x, low.y, 0}, {high.x, high.y, 0}, {low.x, high.y, 0}});
      triangles.push_back({first, first + 1, first + 2});
      triangles.push_back({first, first + 2, first + 3});
    }
  }
  return session.CreateMesh(vertices, triangles);
}

Pose ToPose(const glm::vec3& position, const glm::quat& turn) {
  return {{position.x, position.y, position.z}, {turn.w, turn.x, turn.y, turn.z}};
}

void PoseWorld(uint32_t world, float seconds, std::span<Pose> poses) {
  // The same draws at every step give the world its character.
  std::ranlux24_base random(world + 1);
  const auto draw = [&](float low, float high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  const auto phase = [&] {
    const float start = draw(0, 2 * kPi);
    return start + (draw(0.6, 1.6) * seconds);
  };

  // Forward kinematics. The last frame is the floor's.
  std::array<glm::mat4, kBodyCount + 1> frames;
  frames[kFloor] = glm::mat4(1);
  for (size_t link = 0; link < kJoints.size(); ++link) {
    const Joint& joint = kJoints[link];
    const float angle = joint.middle + (joint.swing * std::sin(phase()));
    frames[link] =
        glm::rotate(glm::translate(frames[joint.parent], joint.origin), angle, joint.axis);
    poses[link] = ToPose(frames[link][3], glm::quat_cast(frames[link]));
  }

  const float orbit = phase();
  const float bounce = 0.25F * std::abs(std::sin(3 * phase()));
  poses[kBall].position = {0.5F * std::cos(orbit), 0.5F * std::sin(orbit), kBallRadius + bounce};

  float bearing = draw(0, 2 * kPi);
  for (const Body crate : {kLargeCrate, kSmallCrate}) {
    bearing += draw(0.8, 3);
    poses[crate] = ToPose(0.85F * glm::vec3(std::cos(bearing), std::sin(bearing), 0),
                          glm::angleAxis(draw(0, kPi), kZ));
  }
}

}  // namespace

absl::StatusOr<Scene> CreateWorkshop(const Session& session, uint32_t worlds) {
  // Each shape reaches from -1 to 1, so its scale gives its half extents.
  const Box box = {{1, 1, 1}};
  constexpr std::array<glm::vec2, 6> kDrum = {
      {{0, -1}, {0.88, -1}, {1, -0.85}, {1, 0.85}, {0.88, 1}, {0, 1}}};
  constexpr std::array<glm::vec2, 2> kTaper = {{{1, -1}, {0.72, 1}}};
  KILN_ASSIGN_OR_RETURN(const Mesh drum, CreateLathed(session, kDrum));
  KILN_ASSIGN_OR_RETURN(const Mesh taper, CreateLathed(session, kTaper));
  KILN_ASSIGN_OR_RETURN(const Mesh sphere, CreateSphere(session));
  KILN_ASSIGN_OR_RETURN(const Mesh tiles, CreateTiles(session));

  constexpr Vec3 kOrange = {1, 0.27, 0.02};
  constexpr Vec3 kDark = {0.04, 0.045, 0.06};
  constexpr Vec3 kWhite = {0.9, 0.9, 0.9};
  constexpr QuatWxyz kAxle = {std::numbers::sqrt2 / 2, std::numbers::sqrt2 / 2, 0, 0};

  std::vector<std::pair<Shape, InstanceOptions>> parts;
  const auto add = [&](Body body, const Shape& shape, Vec3 position, Vec3 scale, Vec3 color,
                       QuatWxyz quat_wxyz = {1, 0, 0, 0}) {
    InstanceOptions part = {
        .position = position, .quat_wxyz = quat_wxyz, .scale = scale, .color = color};
    if (body != kFloor) {
      part.body = body;
      part.label = static_cast<int32_t>(body) + 1;
    }
    parts.emplace_back(shape, part);
  };
  const auto add_hinge = [&](Body body, float radius, float half_width) {
    add(body, drum, {0, 0, 0}, {radius, radius, half_width}, kDark, kAxle);
    add(body, drum, {0, 0, 0}, {radius * 0.6F, radius * 0.6F, half_width * 1.12F}, kWhite, kAxle);
  };

  add(kFloor, Plane{}, {0, 0, -0.002}, {1, 1, 1}, {0.36, 0.44, 0.55});
  add(kFloor, tiles, {0, 0, 0}, {0.5, 0.5, 1}, {0.46, 0.54, 0.65});
  add(kFloor, drum, {0, 0, 0.04}, {0.28, 0.28, 0.06}, kDark);
  add(kTurret, drum, {0, 0, 0.03}, {0.21, 0.21, 0.04}, kOrange);
  add(kTurret, taper, {0, 0, 0.14}, {0.16, 0.16, 0.08}, kOrange);
  add_hinge(kUpperArm, 0.13, 0.14);
  add(kUpperArm, taper, {0, 0, 0.3}, {0.105, 0.105, 0.3}, kOrange);
  add_hinge(kForearm, 0.105, 0.11);
  add(kForearm, taper, {0, 0, 0.25}, {0.08, 0.08, 0.25}, kOrange);
  add_hinge(kWrist, 0.075, 0.08);
  add(kWrist, drum, {0, 0, 0.08}, {0.05, 0.05, 0.06}, kWhite);
  add(kHand, box, {0, 0, 0.025}, {0.09, 0.045, 0.03}, kDark);
  for (const auto& [finger, inwards] : {std::pair(kLeftFinger, 1.0F), {kRightFinger, -1.0F}}) {
    add(finger, box, {0, 0, 0.08}, {0.014, 0.032, 0.08}, kWhite);
    add(finger, box, {0.018F * inwards, 0, 0.16}, {0.032, 0.032, 0.012}, kDark);
  }
  add(kBall, sphere, {0, 0, 0}, {kBallRadius, kBallRadius, kBallRadius}, {0.85, 0.03, 0.08});
  add(kLargeCrate, box, {0, 0, 0.14}, {0.17, 0.14, 0.14}, {0.02, 0.45, 0.4});
  add(kSmallCrate, box, {0, 0, 0.1}, {0.1, 0.1, 0.1}, {0.95, 0.7, 0.05});

  KILN_ASSIGN_OR_RETURN(Scene scene, session.CreateScene({.worlds = worlds, .bodies = kBodyCount}));
  KILN_RETURN_IF_ERROR(scene.AddAll(parts).status());
  return scene;
}

std::vector<Pose> WorkshopPoses(uint32_t worlds, float seconds) {
  std::vector<Pose> poses(size_t{worlds} * kBodyCount);
  for (uint32_t world = 0; world < worlds; ++world) {
    PoseWorld(world, seconds, std::span(poses).subspan(size_t{world} * kBodyCount, kBodyCount));
  }
  return poses;
}

}  // namespace kiln::examples
