#include "client/import/data/assemble.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <span>
#include <utility>

#include <absl/strings/str_join.h>
#include <glm/gtc/type_ptr.hpp>

#include "base/text.h"
#include "client/import/data/affine.h"
#include "client/import/data/bounds.h"
#include "client/import/data/shapes.h"
#include "client/import/data/tidy_material.h"
#include "client/import/data/tidy_mesh.h"

namespace kiln {
namespace {

// Counts what the nodes come to once they are instanced, in the time that it takes to list them.
class Census {
 public:
  explicit Census(const SourceModel& source) : source_(source), subtrees_(source.nodes.size()) {}

  absl::Status Check(uint32_t index = 0, uint32_t depth = 0) {
    if (index >= subtrees_.size()) {
      return InvalidArgument("it names node {} of {}", index, subtrees_.size());
    }
    const SourceNode& node = source_.nodes[index];
    Subtree& subtree = subtrees_[index];
    KILN_RETURN_IF_ERROR(kNodeDepth.Check(depth + subtree.height));
    if (subtree.is_open) {
      return InvalidArgument("{} is its own descendant", ObjectName("node", node.name));
    }
    if (subtree.nodes > 0) return absl::OkStatus();

    for (const uint32_t mesh : node.meshes) {
      if (mesh >= source_.meshes.size()) {
        return InvalidArgument("it names mesh {} of {}", mesh, source_.meshes.size());
      }
    }
    subtree = {
        .is_open = true, .nodes = 1, .meshes = node.meshes.size(), .name_bytes = node.name.size()};
    for (const uint32_t child : node.children) {
      KILN_RETURN_IF_ERROR(Check(child, depth + 1));
      const Subtree& below = subtrees_[child];
      subtree.height = std::max(subtree.height, below.height + 1);
      subtree.nodes += below.nodes;
      subtree.meshes += below.meshes;
      subtree.name_bytes += below.name_bytes;
    }
    subtree.is_open = false;
    KILN_RETURN_IF_ERROR(kNodes.Check(subtree.nodes));
    KILN_RETURN_IF_ERROR(kPlacedMeshes.Check(subtree.meshes));
    return kNameBytes.Check(subtree.name_bytes);
  }

 private:
  struct Subtree {
    bool is_open = false;
    uint32_t height = 0;
    uint64_t nodes = 0;
    uint64_t meshes = 0;
    uint64_t name_bytes = 0;
  };

  const SourceModel& source_;
  std::vector<Subtree> subtrees_;
};

bool MovesUvs(const MaterialData& material) {
  return std::ranges::any_of(kMaterialMaps, [&](auto member) {
    return material.*member && (material.*member)->uv_transform != kSameUvs;
  });
}

class Assembler {
 public:
  Assembler(SourceModel source, LoadContext& context)
      : source_(std::move(source)),
        context_(context),
        shared_(source_.meshes.size()),
        copies_left_(source_.meshes.size()) {}

  absl::StatusOr<ModelFile> Assemble() && {
    // Every limit is checked before any mesh is worked on.
    KILN_RETURN_IF_ERROR(AddSubtree(0, std::nullopt, glm::dmat4(1)));
    KILN_RETURN_IF_ERROR(kVertices.Check(vertices_));
    KILN_RETURN_IF_ERROR(kTriangles.Check(triangles_));

    for (Copy& copy : copies_) {
      if (const absl::Status status = AddMesh(copy); !status.ok()) {
        const ModelNode* named = &model_.nodes[copy.node];
        while (named->name.empty() && named->parent) named = &model_.nodes[*named->parent];
        return InContext(ObjectName("node", named->name), status);
      }
    }
    for (ModelNode& node : model_.nodes) {
      std::erase_if(node.meshes, [&](uint32_t copy) { return !copies_[copy].mesh; });
      for (uint32_t& index : node.meshes) index = *copies_[index].mesh;
    }
    if (model_.meshes.empty()) {
      // What was absent or left out is the likely cause.
      const std::vector<std::string> warnings = context_.Warnings("; note");
      return InvalidArgument("it holds no triangles that have an area{}",
                             absl::StrJoin(warnings | std::views::take(3), ""));
    }
    KILN_ASSIGN_OR_RETURN(model_.bounds, FindBounds(model_));
    model_.robot = std::move(source_.robot);
    return std::move(model_);
  }

 private:
  // A mesh of the source, as some nodes need it. Until the end, their `meshes` are indices of
  // these.
  struct Copy {
    uint32_t source;
    glm::dmat3 baked;
    // The first of those nodes.
    uint32_t node;
    // Its index in the model, once it is known to have triangles.
    std::optional<uint32_t> mesh;
  };

  absl::Status AddSubtree(uint32_t source_index, std::optional<uint32_t> parent,
                          const glm::dmat4& parent_to_model) {
    const SourceNode& source = source_.nodes[source_index];
    const glm::dmat4 turn(source_.to_z_up);
    const glm::dmat4 to_model = parent_to_model * turn * source.to_parent * glm::transpose(turn);
    if (!std::ranges::all_of(std::span(glm::value_ptr(to_model), 16),
                             [](float value) { return std::isfinite(value); })) {
      return InvalidArgument("{}: its transform is not finite", ObjectName("node", source.name));
    }
    const auto [transform, remainder] = Decompose(to_model);
    ModelNode node = {.name = source.name, .parent = parent, .transform = transform};
    for (const uint32_t mesh : source.meshes) {
      if (!remainder && shared_[mesh]) {
        node.meshes.push_back(*shared_[mesh]);
        continue;
      }
      if (!remainder) shared_[mesh] = copies_.size();
      node.meshes.push_back(copies_.size());
      KILN_RETURN_IF_ERROR(PlanCopy(mesh, remainder.value_or(glm::dmat3(1))));
    }
    const uint32_t index = model_.nodes.size();
    model_.nodes.push_back(std::move(node));
    for (const uint32_t child : source.children) {
      KILN_RETURN_IF_ERROR(AddSubtree(child, index, to_model));
    }
    return absl::OkStatus();
  }

  absl::Status PlanCopy(uint32_t source, const glm::dmat3& baked) {
    copies_.emplace_back(source, baked, model_.nodes.size());
    if (source_.meshes[source].data.shape && baked * source_.to_z_up != glm::dmat3(1)) {
      KILN_RETURN_IF_ERROR(context_.Reserve(kVertices, kMostShapeTriangles));
      KILN_RETURN_IF_ERROR(context_.Reserve(kTriangles, kMostShapeTriangles));
    }
    const MeshData& data = source_.meshes[source].data;
    vertices_ += data.vertices.size();
    triangles_ += data.triangles.size();
    if (++copies_left_[source] == 1) return absl::OkStatus();
    KILN_RETURN_IF_ERROR(context_.Reserve(kVertices, data.vertices.size()));
    return context_.Reserve(kTriangles, data.triangles.size());
  }

  absl::Status AddMesh(Copy& copy) {
    SourceMesh& original = source_.meshes[copy.source];
    SourceMesh source = --copies_left_[copy.source] == 0 ? std::move(original) : original;
    const std::optional<uint32_t> material = source.data.material;
    if (material && *material >= source_.materials.size()) {
      return InvalidArgument("it names material {} of {}", *material, source_.materials.size());
    }
    const MaterialData plain;
    const MaterialData& surface = material ? source_.materials[*material] : plain;
    const glm::dmat3 change = copy.baked * source_.to_z_up;
    MeshData mesh;
    if (source.data.shape && !HasArea(*source.data.shape)) return absl::OkStatus();
    // Only triangles can have a shear, or their maps' transform, baked in.
    if (source.data.shape && change == glm::dmat3(1) && !MovesUvs(surface)) {
      mesh = std::move(source.data);
    } else {
      if (source.data.shape) Tessellate(source.data);
      FitUvs(source.data, surface);
      KILN_ASSIGN_OR_RETURN(mesh, TidyMesh(std::move(source), change));
      if (mesh.triangles.empty()) return absl::OkStatus();
    }
    if (mesh.color) {
      for (float& channel : *mesh.color) channel = channel > 0 ? std::min(channel, 1.0F) : 0;
    }
    if (material) mesh.material = AddMaterial(*material, mesh.shape || !mesh.uvs.empty());
    copy.mesh = model_.meshes.size();
    model_.meshes.push_back(std::move(mesh));
    return absl::OkStatus();
  }

  uint32_t AddMaterial(uint32_t source_index, bool has_uvs) {
    const MaterialData& source = source_.materials[source_index];
    const bool loses_maps = !has_uvs && HasMaps(source);
    const auto [entry, is_new] =
        materials_.try_emplace({source_index, loses_maps}, model_.materials.size());
    if (is_new) {
      model_.materials.push_back(TidyMaterial(loses_maps ? WithoutMaps(source) : source));
      if (loses_maps) {
        context_.Warn(Format("{} is drawn without its textures on a mesh that has no UVs",
                             ObjectName("material", source.options.label)));
      }
    }
    return entry->second;
  }

  SourceModel source_;
  LoadContext& context_;
  ModelFile model_;
  std::vector<Copy> copies_;
  // For each mesh of the source: the copy with nothing baked in, and how many are yet to be made.
  std::vector<std::optional<uint32_t>> shared_;
  std::vector<uint32_t> copies_left_;
  uint64_t vertices_ = 0;
  uint64_t triangles_ = 0;
  std::map<std::pair<uint32_t, bool>, uint32_t> materials_;
};

}  // namespace

absl::StatusOr<ModelFile> Assemble(SourceModel source, LoadContext& context) {
  KILN_RETURN_IF_ERROR(Census(source).Check());
  return Assembler(std::move(source), context).Assemble();
}

}  // namespace kiln
