#include "client/import/formats/gltf/gltf.h"

#include <cmath>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include <glm/ext/matrix_transform.hpp>
#include <glm/gtc/quaternion.hpp>
#include <glm/gtc/type_ptr.hpp>

#include "client/import/formats/gltf/materials.h"

namespace kiln::gltf {
namespace {

glm::dmat4 Compose(const glm::dvec3& translation, const glm::dvec4& xyzw, const glm::dvec3& scale) {
  // A quaternion of zeros becomes no turn.
  const glm::dquat rotation = glm::normalize(glm::dquat::wxyz(xyzw.w, xyzw.x, xyzw.y, xyzw.z));
  return glm::scale(glm::translate(glm::dmat4(1), translation) * glm::mat4_cast(rotation), scale);
}

glm::dmat4 MatrixOf(Json node) {
  if (node["matrix"]) {
    // Its last row is the identity's, whatever has been written there.
    return {glm::dmat4x3(glm::make_mat4(node["matrix"].Numbers<16>({}).data()))};
  }
  return Compose(glm::make_vec3(node["translation"].Numbers<3>({}).data()),
                 glm::make_vec4(node["rotation"].Numbers<4>({0, 0, 0, 1}).data()),
                 glm::make_vec3(node["scale"].Numbers<3>({1, 1, 1}).data()));
}

class SceneReader {
 public:
  explicit SceneReader(Document& document)
      : document_(document), context_(document.context()), accessors_(document) {}

  absl::StatusOr<SourceModel> Read() && {
    for (const Json node : document_.root()["nodes"].Elements()) {
      for (const Json child : node["children"].Elements()) {
        parents_.emplace(document_.Find("nodes", child).identity(), node);
      }
    }
    model_.nodes.emplace_back();
    KILN_RETURN_IF_ERROR(AddRoots());
    while (!unread_.empty()) {
      const auto [node, index] = unread_.back();
      unread_.pop_back();
      KILN_RETURN_IF_ERROR(ReadNode(node, index));
    }
    // A scene that has one root needs no other.
    if (SourceNode& root = model_.nodes.front(); root.children.size() == 1 && root.meshes.empty()) {
      root = SourceNode(model_.nodes[root.children.front()]);
    }

    // By now every limit has been checked that the JSON alone can pass.
    Materials materials(document_, model_.materials);
    for (Primitive& primitive : primitives_) {
      KILN_ASSIGN_OR_RETURN(MeshData mesh, materials.Paint(std::move(primitive)));
      model_.meshes.emplace_back(std::move(mesh));
    }
    return std::move(model_);
  }

 private:
  // A file with no scene is shown whole.
  absl::Status AddRoots() {
    const Json root = document_.root();
    std::vector<uint32_t> roots;
    if (root["scenes"].size() > 0) {
      const Json scene = root["scene"] ? document_.Find("scenes", root["scene"])
                                       : root["scenes"].Elements().front();
      for (const Json index : scene["nodes"].Elements()) {
        roots.push_back(IndexOf(document_.Find("nodes", index)));
      }
    } else if (root["nodes"].size() > 0) {
      for (const Json node : root["nodes"].Elements()) {
        if (!parents_.contains(node.identity())) roots.push_back(IndexOf(node));
      }
    } else {
      for (const Json mesh : root["meshes"].Elements()) {
        KILN_ASSIGN_OR_RETURN(std::vector<uint32_t> meshes, Plan(mesh, {mesh["weights"]}));
        roots.push_back(model_.nodes.size());
        model_.nodes.push_back(
            {.name = std::string(mesh["name"].Text()), .meshes = std::move(meshes)});
      }
    }
    model_.nodes.front().children = std::move(roots);
    return root.status();
  }

  // Its place in the model, which ReadNode will fill.
  uint32_t IndexOf(Json node) {
    const auto [entry, is_new] = indices_.try_emplace(node.identity(), model_.nodes.size());
    if (is_new) {
      model_.nodes.emplace_back();
      unread_.emplace_back(node, entry->second);
    }
    return entry->second;
  }

  absl::Status ReadNode(Json json, uint32_t index) {
    SourceNode node = {.name = std::string(json["name"].Text()), .to_parent = MatrixOf(json)};
    if (json.Extension("KHR_node_visibility")["visible"].Flag(true)) {
      for (const Json child : json["children"].Elements()) {
        node.children.push_back(IndexOf(document_.Find("nodes", child)));
      }
      if (json["mesh"])
        KILN_RETURN_IF_ERROR(json["skin"] ? AddSkinned(json, node) : AddRigid(json, node));
    }
    model_.nodes[index] = std::move(node);
    return json.status();
  }

  Json WeightsOf(Json node) const {
    return node["weights"] ? node["weights"] : document_.Find("meshes", node["mesh"])["weights"];
  }

  absl::Status AddRigid(Json json, SourceNode& node) {
    const Json mesh = document_.Find("meshes", json["mesh"]);
    std::vector<double> own_weights;
    for (const Json weight : json["weights"].Elements()) {
      own_weights.push_back(weight.Number(0));
      if (std::isnan(own_weights.back())) return weight.Fail("is NaN");
    }
    const auto [entry, is_new] = planned_.try_emplace({mesh.identity(), std::move(own_weights)});
    if (is_new) {
      KILN_ASSIGN_OR_RETURN(entry->second, Plan(mesh, {WeightsOf(json)}));
    }
    if (const Json instancing = json.Extension("EXT_mesh_gpu_instancing")["attributes"]) {
      return AddInstances(instancing, entry->second, node);
    }
    node.meshes = entry->second;
    return context_.Reserve(kPlacedMeshes, node.meshes.size());
  }

  // Each becomes a child of `node` that has no name.
  absl::Status AddInstances(Json attributes, const std::vector<uint32_t>& meshes,
                            SourceNode& node) {
    struct Column {
      std::string_view name;
      uint32_t width;
      glm::dvec4 fallback;
      const Accessor* accessor = nullptr;

      glm::dvec4 At(uint64_t row) const {
        return accessor != nullptr ? accessor->At(row) : fallback;
      }
    };
    std::array columns = {Column{"TRANSLATION", 3, glm::dvec4(0)},
                          Column{"ROTATION", 4, {0, 0, 0, 1}}, Column{"SCALE", 3, glm::dvec4(1)}};
    std::optional<uint64_t> count;
    for (Column& column : columns) {
      if (!attributes[column.name]) continue;
      KILN_ASSIGN_OR_RETURN(column.accessor,
                            accessors_.Find(attributes[column.name], column.width));
      if (count && count != column.accessor->count) {
        return attributes.Fail(
            Format("have both {} and {} elements", *count, column.accessor->count));
      }
      count = column.accessor->count;
    }
    KILN_RETURN_IF_ERROR(context_.Reserve(kNodes, count.value_or(1)));
    KILN_RETURN_IF_ERROR(context_.Reserve(kPlacedMeshes, count.value_or(1) * meshes.size()));
    const auto& [translations, rotations, scales] = columns;
    for (uint64_t row = 0; row < count.value_or(1); ++row) {
      node.children.push_back(model_.nodes.size());
      model_.nodes.push_back(
          {.to_parent = Compose(translations.At(row), rotations.At(row), scales.At(row)),
           .meshes = meshes});
    }
    return absl::OkStatus();
  }

  absl::Status AddSkinned(Json json, SourceNode& node) {
    Deformation deformation = {WeightsOf(json)};
    KILN_ASSIGN_OR_RETURN(deformation.joints, JointsOf(document_.Find("skins", json["skin"])));
    KILN_ASSIGN_OR_RETURN(const glm::dmat4 to_scene, ToScene(json));
    // A node that flattens cannot hold the mesh, so the root does.
    const bool can_hold = std::isnormal(glm::determinant(to_scene));
    if (can_hold) deformation.scene_to_node = glm::inverse(to_scene);
    KILN_ASSIGN_OR_RETURN(const std::vector<uint32_t> meshes,
                          Plan(document_.Find("meshes", json["mesh"]), deformation));
    (can_hold ? node : model_.nodes.front()).meshes.append_range(meshes);
    return context_.Reserve(kPlacedMeshes, meshes.size());
  }

  absl::StatusOr<std::span<const glm::dmat4>> JointsOf(Json skin) {
    const auto [entry, is_new] = joints_.try_emplace(skin.identity());
    std::vector<glm::dmat4>& joints = entry->second;
    if (!is_new) return joints;
    for (const Json index : skin["joints"].Elements()) {
      KILN_ASSIGN_OR_RETURN(joints.emplace_back(), ToScene(document_.Find("nodes", index)));
    }
    const Json index = skin["inverseBindMatrices"];
    if (!index) return joints;
    KILN_ASSIGN_OR_RETURN(const Accessor* unbind, accessors_.Find(index, 16));
    if (unbind->count < joints.size()) {
      return index.Fail(Format("has {} matrices for {} joints", unbind->count, joints.size()));
    }
    for (auto [row, joint] : std::views::enumerate(joints)) {
      joint *= glm::dmat4(unbind->At(row, 0), unbind->At(row, 4), unbind->At(row, 8),
                          unbind->At(row, 12));
    }
    return joints;
  }

  absl::StatusOr<glm::dmat4> ToScene(Json node, uint32_t depth = 0) {
    if (const auto known = to_scene_.find(node.identity()); known != to_scene_.end())
      return known->second;
    KILN_RETURN_IF_ERROR(kNodeDepth.Check(depth));
    glm::dmat4 above(1);
    if (const auto parent = parents_.find(node.identity()); parent != parents_.end()) {
      KILN_ASSIGN_OR_RETURN(above, ToScene(parent->second, depth + 1));
    }
    return to_scene_[node.identity()] = above * MatrixOf(node);
  }

  // The indices that the mesh's primitives will have in the model.
  absl::StatusOr<std::vector<uint32_t>> Plan(Json mesh, const Deformation& deformation) {
    std::vector<uint32_t> indices;
    for (const Json json : mesh["primitives"].Elements()) {
      KILN_ASSIGN_OR_RETURN(auto primitive,
                            Primitive::Plan(json, deformation, document_, accessors_));
      if (!primitive) continue;
      indices.push_back(primitives_.size());
      primitives_.push_back(*std::move(primitive));
    }
    return indices;
  }

  Document& document_;
  LoadContext& context_;
  Accessors accessors_;
  SourceModel model_ = {.to_z_up = kYUpToZUp};
  std::vector<std::pair<Json, uint32_t>> unread_;
  std::vector<Primitive> primitives_;
  // These are by the identities of nodes,
  std::map<const void*, uint32_t> indices_;
  std::map<const void*, Json> parents_;
  std::map<const void*, glm::dmat4> to_scene_;
  // of skins,
  std::map<const void*, std::vector<glm::dmat4>> joints_;
  // and of meshes, with the weights that a node gives them.
  std::map<std::pair<const void*, std::vector<double>>, std::vector<uint32_t>> planned_;
};

}  // namespace
}  // namespace kiln::gltf

namespace kiln {

absl::StatusOr<SourceModel> ReadGltf(const SourceFile& file, LoadContext& context) {
  KILN_ASSIGN_OR_RETURN(gltf::Document document, gltf::Document::Open(file, context));
  absl::StatusOr<SourceModel> model = gltf::SceneReader(document).Read();
  // A fault in the JSON came first, and may have caused any other.
  KILN_RETURN_IF_ERROR(document.root().status());
  return model;
}

}  // namespace kiln
