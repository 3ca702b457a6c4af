// Model files in scenes. Files are parsed on the client's side: the daemon takes only arrays.

#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "client/cpp/scene.h"
#include "client/cpp/session.h"
#include "client/import/read_file.h"

namespace kiln {

// A file's meshes on a session's adapter, and the tree of nodes that places them. It may be added
// to any of the session's scenes, any number of times.
class Model {
 public:
  struct PaintedMesh {
    Shape shape;
    std::optional<Vec3> color;
    std::optional<Material> material;
  };

  Model(std::vector<ModelNode> nodes, std::vector<PaintedMesh> meshes, Bounds bounds, Robot robot,
        std::vector<std::string> warnings)
      : nodes_(std::move(nodes)),
        meshes_(std::move(meshes)),
        bounds_(bounds),
        robot_(std::move(robot)),
        warnings_(std::move(warnings)) {}

  // As in ModelFile.
  const std::vector<ModelNode>& nodes() const { return nodes_; }
  const std::vector<PaintedMesh>& meshes() const { return meshes_; }
  const Bounds& bounds() const { return bounds_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

  // As in Robot. Only a URDF has any.
  const std::vector<RobotLink>& links() const { return robot_.links; }
  const std::vector<Joint>& joints() const { return robot_.joints; }
  // As LinkPoses, so that it can be written to a scene whose bodies are the links.
  absl::StatusOr<std::vector<Pose>> Poses(std::span<const double> joint_positions,
                                          const PoseOptions& options = {}) const {
    return LinkPoses(robot_, joint_positions, options);
  }
  // For ModelOptions::bodies: the links on the bodies from `first` on.
  std::map<std::string, uint32_t> Bodies(uint32_t first = 0) const;

  // The nodes that are its parts: a robot's links that have meshes, or else the nodes that do.
  std::vector<uint32_t> Parts() const;

 private:
  std::vector<ModelNode> nodes_;
  std::vector<PaintedMesh> meshes_;
  Bounds bounds_;
  Robot robot_;
  std::vector<std::string> warnings_;
};

// Reads a file as ReadModelFile does, and makes its meshes, textures and materials.
absl::StatusOr<Model> Load(const Session& session, const std::filesystem::path& path,
                           const LoadOptions& options = {});

struct ModelOptions {
  // The model's pose on `body`. It is scaled, then turned, then moved.
  Vec3 position = {0, 0, 0};
  QuatWxyz quat_wxyz = {1, 0, 0, 0};
  // An uneven scale must not shear a part, as it would one that lies askew to the model's axes.
  Vec3 scale = {1, 1, 1};
  // What it moves with; if absent, it is fixed in the world.
  std::optional<uint32_t> body;
  // Nodes, by name, that move with bodies of their own. Such a body's pose is the node's pose in
  // the world, as a simulator gives it for a link: a wheel turns about its own origin. The node's
  // descendants keep their places relative to it, except those that are named here too.
  // `position`, `quat_wxyz` and `body` do not apply to any of them; `scale` does.
  std::map<std::string, uint32_t> bodies;
  // Linear RGB, in place of the file's base colours. Its textures and vertex colours are tinted.
  std::optional<Vec3> color;
  int32_t label = 0;
  // Gives the parts `label`, `label` + 1 and so on, in the order of Model::Parts().
  bool label_per_part = false;
  // In place of the file's materials, with their base colours and textures.
  std::optional<Material> material;
  bool casts_shadow = true;
};

// Adds an instance for each mesh of each node, in that order; or, if it fails, none. NOT_FOUND if
// `bodies` names no node, and INVALID_ARGUMENT if a name there is that of several.
absl::StatusOr<std::vector<Instance>> AddModel(const Scene& scene, const Model& model,
                                               const ModelOptions& options = {});

}  // namespace kiln
