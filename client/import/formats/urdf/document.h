// A URDF's text, through urdfdom. That knows only ROS's dialect, and refuses files over things that
// no picture shows, so the XML is first cut down to what one does show, in ROS's terms.

#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <urdf_model/model.h>
#include <urdf_world/types.h>

#include "base/status.h"
#include "client/import/data/load_context.h"

namespace kiln {

struct UrdfDocument {
  // The name of the mesh that stands for an ellipsoid: a sphere of radius 1.
  static constexpr std::string_view kUnitSphere = "<sphere>";

  struct JointTag {
    std::string name;
    // As in the file, where urdfdom's word may be "continuous".
    std::string type;
    // For "screw", the metres that it advances in a turn.
    double pitch = 0;
  };

  // Its root is a link of our own, to which those that have no parent are fixed. Each visual has
  // its own material or none, and a joint has `limits` only if it is limited. Links do not list
  // their children.
  urdf::ModelInterfaceSharedPtr model;
  // In the file's order, which urdfdom forgets, and then those of our root.
  std::vector<JointTag> joints;
  // Where a file that was written for MuJoCo says that its meshes are; or empty.
  std::filesystem::path mesh_folder;
};

// Whether it has elements that xacro would replace.
bool UsesXacro(std::string_view text);

absl::StatusOr<UrdfDocument> ParseUrdf(std::string_view text, LoadContext& context);

}  // namespace kiln
