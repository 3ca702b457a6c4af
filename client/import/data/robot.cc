#include "client/import/data/robot.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <string_view>

#include <glm/gtc/quaternion.hpp>

#include "base/text.h"
#include "client/import/data/affine.h"

namespace kiln {
namespace {

// A Pose in doubles, so that rounding does not add up along a chain.
struct Rigid {
  glm::dvec3 position{0};
  glm::dquat turn{1, 0, 0, 0};

  static Rigid Of(const Pose& pose) {
    const auto [w, x, y, z] = pose.quat_wxyz;
    return {ToVector(pose.position), glm::normalize(glm::dquat(w, x, y, z))};
  }

  Rigid operator*(const Rigid& inner) const {
    return {position + turn * inner.position, turn * inner.turn};
  }

  void Move(const Joint& joint, double amount) {
    const glm::dvec3 axis(joint.axis[0], joint.axis[1], joint.axis[2]);
    if (joint.kind == JointKind::kRevolute) {
      turn *= glm::angleAxis(amount, axis);
    } else {
      position += turn * (amount * axis);
    }
  }

  Pose ToPose() const {
    const glm::quat rounded(turn);
    return {ToFloats(position), {rounded.w, rounded.x, rounded.y, rounded.z}};
  }
};

// For each joint and then each mimic joint, the column that has its positions, if one does.
using Columns = std::vector<std::optional<size_t>>;

absl::StatusOr<Columns> FindColumns(const Robot& robot, const PoseOptions& options) {
  Columns columns(robot.joints.size() + robot.mimic_joints.size());
  if (!options.joint_names) {
    for (size_t index = 0; index < robot.joints.size(); ++index) columns[index] = index;
    return columns;
  }
  std::map<std::string_view, std::optional<size_t>*> by_name;
  auto next = columns.begin();
  for (const Joint& joint : robot.joints) by_name[joint.name] = &*next++;
  for (const MimicJoint& mimic : robot.mimic_joints) by_name[mimic.joint.name] = &*next++;
  for (const std::string& name : robot.fixed_joints) by_name[name] = nullptr;
  for (const auto [column, name] : std::views::enumerate(*options.joint_names)) {
    const auto found = by_name.find(name);
    if (found == by_name.end()) return NotFound("the model has no joint {}", Quoted(name));
    if (found->second == nullptr) continue;
    if (*found->second) return InvalidArgument("the joint {} is named twice", Quoted(name));
    *found->second = column;
  }
  return columns;
}

absl::Status CheckBases(std::span<const Pose> bases, size_t worlds) {
  if (bases.size() > 1 && bases.size() != worlds) {
    return InvalidArgument("there are {} bases for {} worlds", bases.size(), worlds);
  }
  for (const auto [world, base] : std::views::enumerate(bases)) {
    const auto [w, x, y, z] = base.quat_wxyz;
    if (!std::isfinite(glm::length(ToVector(base.position))) ||
        !std::isnormal(glm::length(glm::dvec4(w, x, y, z)))) {
      return InvalidArgument("the base of world {} is not finite, or its quaternion is 0", world);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Pose>> LinkPoses(const Robot& robot, std::span<const double> positions,
                                            const PoseOptions& options) {
  if (robot.links.empty()) return InvalidArgument("the model has no links, as only a URDF's has");
  KILN_ASSIGN_OR_RETURN(const Columns columns, FindColumns(robot, options));
  const size_t width = options.joint_names ? options.joint_names->size() : robot.joints.size();
  const size_t worlds =
      width > 0 ? positions.size() / width : std::max<size_t>(options.bases.size(), 1);
  if (worlds * width != positions.size()) {
    return InvalidArgument("{} positions are not {} for each world", positions.size(), width);
  }
  KILN_RETURN_IF_ERROR(CheckBases(options.bases, worlds));
  if (!std::isfinite(options.scale) || options.scale <= 0) {
    return InvalidArgument("the scale is {}, but must be finite and above 0", options.scale);
  }

  std::vector<Rigid> origins;
  origins.reserve(robot.links.size());
  for (const RobotLink& link : robot.links) origins.push_back(Rigid::Of(link.origin));
  std::vector<Rigid> frames;
  std::vector<double> amounts;
  std::vector<Pose> poses;
  poses.reserve(worlds * robot.links.size());
  for (size_t world = 0; world < worlds; ++world) {
    frames = origins;
    amounts.clear();
    const auto move = [&](const Joint& joint, double unless_given) -> absl::Status {
      const std::optional<size_t> column = columns[amounts.size()];
      const double amount = column ? positions[world * width + *column] : unless_given;
      if (!std::isfinite(amount)) {
        return InvalidArgument("the joint {} is at {} in world {}, which is not finite",
                               Quoted(joint.name), amount, world);
      }
      amounts.push_back(amount);
      frames[joint.link].Move(joint, amount);
      return absl::OkStatus();
    };
    for (const Joint& joint : robot.joints) KILN_RETURN_IF_ERROR(move(joint, 0));
    for (const auto& [joint, leader, multiplier, offset] : robot.mimic_joints) {
      KILN_RETURN_IF_ERROR(move(joint, multiplier * amounts[leader] + offset));
    }

    const Rigid base =
        options.bases.empty() ? Rigid() : Rigid::Of(options.bases[world % options.bases.size()]);
    for (const auto [link, frame] : std::views::zip(robot.links, frames)) {
      frame.position *= options.scale;
      frame = (link.parent ? frames[*link.parent] : base) * frame;
      poses.push_back(frame.ToPose());
    }
  }
  return poses;
}

}  // namespace kiln
