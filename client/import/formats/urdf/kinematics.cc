#include "client/import/formats/urdf/kinematics.h"

#include <cmath>
#include <map>
#include <numbers>
#include <ranges>
#include <utility>

#include <glm/geometric.hpp>
#include <glm/mat3x3.hpp>

#include "base/text.h"

namespace kiln {
namespace {

constexpr glm::dmat3 kAxes(1);

// A joint before it is known whether it has a leader.
struct LooseJoint {
  Joint joint;
  std::optional<urdf::JointMimic> mimic;
};

class KinematicsReader {
 public:
  KinematicsReader(const UrdfDocument& document, LoadContext& context)
      : model_(*document.model), context_(context) {
    for (const UrdfDocument::JointTag& tag : document.joints) {
      joints_by_parent_[model_.getJoint(tag.name)->parent_link_name].push_back(&tag);
    }
  }

  absl::StatusOr<Robot> Read() && {
    KILN_RETURN_IF_ERROR(AddChildren(model_.getRoot()->name, std::nullopt, 1));
    if (!joints_by_parent_.empty()) {
      return InvalidArgument("the joints above the link {} form a loop",
                             Quoted(joints_by_parent_.begin()->first));
    }
    SortOutMimics();
    return std::move(robot_);
  }

 private:
  absl::Status AddChildren(const std::string& name, std::optional<uint32_t> index, size_t depth) {
    const auto entry = joints_by_parent_.extract(name);
    if (entry.empty()) return absl::OkStatus();
    KILN_RETURN_IF_ERROR(kNodeDepth.Check(depth));
    for (const UrdfDocument::JointTag* tag : entry.mapped()) {
      const urdf::Joint& joint = *model_.getJoint(tag->name);
      const uint32_t child = robot_.links.size();
      robot_.links.push_back(
          {joint.child_link_name, index, FromUrdf(joint.parent_to_joint_origin_transform)});
      if (index) KILN_RETURN_IF_ERROR(AddJoint(*tag, joint));
      KILN_RETURN_IF_ERROR(AddChildren(joint.child_link_name, child, depth + 1));
    }
    return absl::OkStatus();
  }

  // Adds a degree of freedom to the last link.
  LooseJoint& Add(std::string name, JointKind kind, const glm::dvec3& axis) {
    return loose_.emplace_back(Joint{.name = std::move(name),
                                     .kind = kind,
                                     .link = static_cast<uint32_t>(robot_.links.size() - 1),
                                     .axis = {axis.x, axis.y, axis.z}});
  }

  // As URDF's `rpy`, in which the roll comes first about fixed axes, and so last about moving ones.
  void AddTurns(const std::string& name) {
    Add(name + "/yaw", JointKind::kRevolute, kAxes[2]);
    Add(name + "/pitch", JointKind::kRevolute, kAxes[1]);
    Add(name + "/roll", JointKind::kRevolute, kAxes[0]);
  }

  glm::dvec3 AxisOf(const urdf::Joint& joint) {
    const glm::dvec3 axis(joint.axis.x, joint.axis.y, joint.axis.z);
    if (std::isnormal(glm::length(axis))) return glm::normalize(axis);
    context_.Warn(Format("the joint {} has no axis, so X is taken", Quoted(joint.name)));
    return kAxes[0];
  }

  absl::Status AddJoint(const UrdfDocument::JointTag& tag, const urdf::Joint& joint) {
    const auto& [name, type, pitch] = tag;
    using enum JointKind;
    if (type == "fixed") {
      robot_.fixed_joints.push_back(name);
    } else if (type == "revolute" || type == "continuous" || type == "prismatic") {
      LooseJoint& added = Add(name, type == "prismatic" ? kPrismatic : kRevolute, AxisOf(joint));
      if (joint.mimic != nullptr) added.mimic = *joint.mimic;
      if (joint.limits != nullptr) {
        added.joint.lower = joint.limits->lower;
        added.joint.upper = joint.limits->upper;
      }
    } else if (type == "screw") {
      Add(name, kRevolute, AxisOf(joint));
      urdf::JointMimic& thread = Add(name + "/advance", kPrismatic, AxisOf(joint)).mimic.emplace();
      thread.joint_name = name;
      thread.multiplier = pitch / (2 * std::numbers::pi);
    } else if (type == "planar") {
      const glm::dvec3 normal = AxisOf(joint);
      const glm::dvec3 towards = std::abs(normal.x) > 0.9 ? kAxes[1] : kAxes[0];
      const glm::dvec3 first = glm::normalize(towards - glm::dot(towards, normal) * normal);
      Add(name + "/x", kPrismatic, first);
      Add(name + "/y", kPrismatic, glm::cross(normal, first));
      Add(name + "/yaw", kRevolute, normal);
    } else if (type == "universal") {
      Add(name + "/roll", kRevolute, kAxes[0]);
      Add(name + "/pitch", kRevolute, kAxes[1]);
    } else if (type == "spherical" || type == "ball") {
      AddTurns(name);
    } else if (type == "floating") {
      for (const int axis : {0, 1, 2}) {
        Add(Format("{}/{}", name, "xyz"[axis]), kPrismatic, kAxes[axis]);
      }
      AddTurns(name);
    } else {
      return InvalidArgument("the joint {} has the unknown type {}", Quoted(name), Quoted(type));
    }
    return absl::OkStatus();
  }

  // Frees each joint that mimics none that moves, or that closes a loop of mimics.
  void FreeLeaderless() {
    std::map<std::string_view, LooseJoint*> by_name;
    for (LooseJoint& loose : loose_) by_name[loose.joint.name] = &loose;
    // For each joint, where the first walk through it began.
    std::map<const LooseJoint*, const LooseJoint*> walked;
    for (LooseJoint& start : loose_) {
      for (LooseJoint* at = &start; at->mimic && walked.emplace(at, &start).second;) {
        const auto leader = by_name.find(at->mimic->joint_name);
        const auto seen = leader == by_name.end() ? walked.end() : walked.find(leader->second);
        if (leader != by_name.end() && (seen == walked.end() || seen->second != &start)) {
          at = leader->second;
          continue;
        }
        context_.Warn(Format("the joint {} cannot mimic {}, and so moves by itself",
                             Quoted(at->joint.name), Quoted(at->mimic->joint_name)));
        at->mimic.reset();
      }
    }
  }

  // Lists the joints, and then the mimic joints after their leaders.
  void SortOutMimics() {
    FreeLeaderless();
    std::multimap<std::string_view, const LooseJoint*> followers;
    std::vector<const LooseJoint*> listed;
    for (const LooseJoint& loose : loose_) {
      if (loose.mimic) {
        followers.emplace(loose.mimic->joint_name, &loose);
      } else {
        listed.push_back(&loose);
        robot_.joints.push_back(loose.joint);
      }
    }
    for (uint32_t leader = 0; leader < listed.size(); ++leader) {
      const auto its = followers.equal_range(listed[leader]->joint.name);
      for (const auto& [name, loose] : std::ranges::subrange(its.first, its.second)) {
        listed.push_back(loose);
        robot_.mimic_joints.push_back(
            {loose->joint, leader, loose->mimic->multiplier, loose->mimic->offset});
      }
      followers.erase(its.first, its.second);
    }
  }

  const urdf::ModelInterface& model_;
  LoadContext& context_;
  // Those that have not been read yet.
  std::map<std::string, std::vector<const UrdfDocument::JointTag*>> joints_by_parent_;
  std::vector<LooseJoint> loose_;
  Robot robot_;
};

}  // namespace

Pose FromUrdf(const urdf::Pose& pose) {
  const glm::vec3 position(pose.position.x, pose.position.y, pose.position.z);
  const glm::vec4 turn(pose.rotation.w, pose.rotation.x, pose.rotation.y, pose.rotation.z);
  return {{position.x, position.y, position.z}, {turn[0], turn[1], turn[2], turn[3]}};
}

absl::StatusOr<Robot> ReadKinematics(const UrdfDocument& document, LoadContext& context) {
  return KinematicsReader(document, context).Read();
}

}  // namespace kiln
