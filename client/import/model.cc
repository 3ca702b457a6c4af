#include "client/import/model.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_join.h>
#include <glm/matrix.hpp>

#include "client/import/data/affine.h"
#include "client/import/material_upload.h"

namespace kiln {
namespace {

// What a node moves with.
struct Attachment {
  std::optional<uint32_t> body;
  glm::dmat4 model_to_body;
};

absl::Status Check(const ModelOptions& options, const Model& model) {
  if (!std::ranges::all_of(options.scale, [](float factor) { return std::isnormal(factor); })) {
    return InvalidArgument("a model's scale must be finite and not zero, but is ({})",
                           absl::StrJoin(options.scale, ", "));
  }
  const auto [w, x, y, z] = options.quat_wxyz;
  if (!std::isnormal(std::hypot(std::hypot(w, x), y, z))) {
    return InvalidArgument("a model's quat_wxyz must be finite and not zero, but is ({})",
                           absl::StrJoin(options.quat_wxyz, ", "));
  }
  std::map<std::string_view, size_t> counts;
  for (const ModelNode& node : model.nodes()) {
    if (options.bodies.contains(node.name)) ++counts[node.name];
  }
  for (const auto& [name, body] : options.bodies) {
    const size_t count = counts[name];
    if (count == 0) return NotFound("the model has no node '{}' to put on body {}", name, body);
    if (count > 1) {
      return InvalidArgument("the model has {} nodes called '{}', but body {} can stand for one",
                             count, name, body);
    }
  }
  return absl::OkStatus();
}

// One for each node.
std::vector<Attachment> Attach(const Model& model, const ModelOptions& options) {
  const Attachment root = {options.body,
                           ToMatrix({options.position, options.quat_wxyz, options.scale})};
  const glm::dmat4 scale = ToMatrix({.scale = options.scale});
  std::vector<Attachment> attachments;
  for (const ModelNode& node : model.nodes()) {
    if (const auto own = options.bodies.find(node.name); own != options.bodies.end()) {
      const glm::dmat4 unturn = glm::transpose(ToMatrix({.quat_wxyz = node.transform.quat_wxyz}));
      const glm::dmat4 unmove = glm::inverse(ToMatrix({.position = node.transform.position}));
      attachments.push_back({own->second, unturn * scale * unmove});
    } else {
      attachments.push_back(node.parent ? attachments[*node.parent] : root);
    }
  }
  return attachments;
}

absl::StatusOr<std::vector<Model::PaintedMesh>> UploadMeshes(const Session& session,
                                                             const ModelFile& file,
                                                             const LoadOptions& options) {
  KILN_ASSIGN_OR_RETURN(const std::vector<Material> materials,
                        UploadMaterials(session, file.materials, options));
  std::vector<MeshArrays> arrays;
  for (const MeshData& data : file.meshes) {
    if (data.shape) continue;
    arrays.emplace_back(data.vertices, data.triangles, data.normals, data.uvs, data.colors,
                        data.second_uvs);
  }
  KILN_ASSIGN_OR_RETURN(const std::vector<Mesh> made, session.CreateMeshes(arrays));
  std::vector<Model::PaintedMesh> meshes;
  meshes.reserve(file.meshes.size());
  const auto to_shape = [](const auto& exact) { return Shape(exact); };
  for (auto next = made.begin(); const MeshData& data : file.meshes) {
    Shape shape = data.shape ? std::visit(to_shape, *data.shape) : Shape(*next++);
    meshes.push_back({std::move(shape), data.color,
                      data.material.transform([&](uint32_t index) { return materials[index]; })});
  }
  return meshes;
}

// The part that a node's meshes belong to. Of a robot's nodes, only the links have names.
uint32_t PartOf(const Model& model, uint32_t node) {
  while (!model.links().empty() && model.nodes()[node].name.empty()) {
    node = *model.nodes()[node].parent;
  }
  return node;
}

}  // namespace

std::map<std::string, uint32_t> Model::Bodies(uint32_t first) const {
  std::map<std::string, uint32_t> bodies;
  for (const RobotLink& link : links()) bodies[link.name] = first++;
  return bodies;
}

std::vector<uint32_t> Model::Parts() const {
  std::vector<uint32_t> parts;
  for (uint32_t node = 0; node < nodes_.size(); ++node) {
    if (nodes_[node].meshes.empty()) continue;
    const uint32_t part = PartOf(*this, node);
    if (parts.empty() || parts.back() != part) parts.push_back(part);
  }
  return parts;
}

absl::StatusOr<Model> Load(const Session& session, const std::filesystem::path& path,
                           const LoadOptions& options) {
  KILN_ASSIGN_OR_RETURN(ModelFile file, ReadModelFile(path, options));
  auto meshes = UploadMeshes(session, file, options);
  if (!meshes.ok()) return InContext(path.native(), meshes.status());
  return Model(std::move(file.nodes), *std::move(meshes), file.bounds, std::move(file.robot),
               std::move(file.warnings));
}

absl::StatusOr<std::vector<Instance>> AddModel(const Scene& scene, const Model& model,
                                               const ModelOptions& options) {
  KILN_RETURN_IF_ERROR(Check(options, model));
  const std::vector<Attachment> attachments = Attach(model, options);

  std::vector<std::pair<Shape, InstanceOptions>> instances;
  const std::vector<uint32_t> parts =
      options.label_per_part ? model.Parts() : std::vector<uint32_t>();
  for (size_t index = 0; index < attachments.size(); ++index) {
    const ModelNode& node = model.nodes()[index];
    if (node.meshes.empty()) continue;
    const int64_t label =
        options.label + (std::ranges::lower_bound(parts, PartOf(model, index)) - parts.begin());
    if (!std::in_range<int32_t>(label)) {
      return InvalidArgument("node '{}' would get label {}, which exceeds int32", node.name, label);
    }
    const auto& [body, model_to_body] = attachments[index];
    const auto [placed, remainder] = Decompose(model_to_body * ToMatrix(node.transform));
    if (remainder) {
      return InvalidArgument("the scale ({}) would shear node '{}', which lies askew to its axes",
                             absl::StrJoin(options.scale, ", "), node.name);
    }
    for (const uint32_t mesh_index : node.meshes) {
      const auto& [shape, color, material] = model.meshes()[mesh_index];
      instances.emplace_back(
          shape, InstanceOptions{.body = body,
                                 .position = placed.position,
                                 .quat_wxyz = placed.quat_wxyz,
                                 .scale = placed.scale,
                                 .color = options.color || options.material ? options.color : color,
                                 .label = static_cast<int32_t>(label),
                                 .material = options.material ? options.material : material,
                                 .casts_shadow = options.casts_shadow});
    }
  }
  return scene.AddAll(instances);
}

}  // namespace kiln
