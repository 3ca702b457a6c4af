// A robot's links and joints, and where the links are for given joint positions.

#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "client/cpp/space.h"

namespace kiln {

// Not `Link`, which is the name of a connection's in this namespace.
struct RobotLink {
  // Unique, and also the name of its node.
  std::string name;
  // An earlier link; absent for one that is fixed to the model's frame.
  std::optional<uint32_t> parent;
  // Its pose on its parent while its joints are at 0.
  Pose origin = {.position = {0, 0, 0}, .quat_wxyz = {1, 0, 0, 0}};
};

enum class JointKind : uint8_t { kRevolute, kPrismatic };

// One degree of freedom. A file's joint that has several becomes several, such as "hip/roll".
struct Joint {
  std::string name;
  JointKind kind = JointKind::kRevolute;
  // The index of the link that it moves.
  uint32_t link = 0;
  // A unit vector.
  std::array<double, 3> axis = {1, 0, 0};
  // In radians or metres. Positions beyond them are taken as they are.
  double lower = -std::numeric_limits<double>::infinity();
  double upper = std::numeric_limits<double>::infinity();
};

// A joint whose position is `multiplier` times its leader's, plus `offset`.
struct MimicJoint {
  Joint joint;
  // An index of the robot's joints, which goes on into the mimic joints before this one.
  uint32_t leader = 0;
  double multiplier = 1;
  double offset = 0;
};

struct Robot {
  // Depth first, with each link's children in the order of their joints in the file.
  std::vector<RobotLink> links;
  // In the order of their links. Each of a link's joints acts in the frame that the last one left.
  std::vector<Joint> joints;
  std::vector<MimicJoint> mimic_joints;
  std::vector<std::string> fixed_joints;
};

struct PoseOptions {
  // The joints whose positions are given, if they are not Robot::joints. One that is not named is
  // at 0, or follows the joint that it mimics. A fixed joint may be named, to no effect.
  std::optional<std::span<const std::string>> joint_names;
  // The pose of the model's frame in each world, or one for all. If empty, it is the world's frame.
  std::span<const Pose> bases;
  // For a model that was added with this scale along every axis.
  double scale = 1;
};

// Takes [worlds, joints], and gives each link's pose in the world as [worlds, links]. With no
// joints to count the worlds by, there is one for each base.
//
// NOT_FOUND if a name is no joint's. INVALID_ARGUMENT if there is no link, the sizes disagree, or a
// number is not finite.
absl::StatusOr<std::vector<Pose>> LinkPoses(const Robot& robot, std::span<const double> positions,
                                            const PoseOptions& options = {});

}  // namespace kiln
