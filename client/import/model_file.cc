#include "client/import/model_file.h"

#include <limits>
#include <map>
#include <span>
#include <string_view>
#include <utility>

#include <assimp/material.h>
#include <glm/gtc/type_ptr.hpp>

#include "client/import/affine.h"
#include "client/import/assimp_reader.h"

namespace kiln {
namespace {

// By columns: where X, Y and Z go.
constexpr glm::dmat3 kYUpToZUp(1, 0, 0, 0, 0, 1, 0, -1, 0);

glm::dmat4 FromAssimp(const aiMatrix4x4& rows) { return glm::transpose(glm::make_mat4(&rows.a1)); }

std::optional<std::array<float, 3>> ColorOf(const aiMaterial& material) {
  if (std::string_view(material.GetName().C_Str()) == AI_DEFAULT_MATERIAL_NAME) return std::nullopt;
  // glTF's base colour comes under this key too.
  aiColor3D color;
  if (material.Get(AI_MATKEY_COLOR_DIFFUSE, color) != aiReturn_SUCCESS) return std::nullopt;
  return {{color.r, color.g, color.b}};
}

// The triangles of `source`, and the vertices that they use, multiplied by `change`.
absl::StatusOr<MeshData> TrianglesOf(const aiMesh& source, const glm::dmat3& change) {
  constexpr uint32_t kUnused = std::numeric_limits<uint32_t>::max();
  std::vector<uint32_t> new_indices(source.HasPositions() ? source.mNumVertices : 0, kUnused);
  MeshData mesh;
  for (const aiFace& face : std::span(source.mFaces, source.mNumFaces)) {
    if (face.mNumIndices != 3) continue;
    auto& triangle = mesh.triangles.emplace_back();
    for (size_t corner = 0; corner < 3; ++corner) {
      const uint32_t index = face.mIndices[corner];
      if (index >= new_indices.size()) {
        return InvalidArgument("a triangle names vertex {} of {}", index, new_indices.size());
      }
      if (new_indices[index] == kUnused) {
        new_indices[index] = mesh.vertices.size();
        const aiVector3D& vertex = source.mVertices[index];
        mesh.vertices.push_back(ToFloats(change * glm::dvec3(vertex.x, vertex.y, vertex.z)));
      }
      triangle[corner] = new_indices[index];
    }
  }
  return mesh;
}

// Flattens Assimp's tree of nodes.
class Converter {
 public:
  explicit Converter(const AssimpScene& source)
      : source_(source), turn_(source.y_up ? kYUpToZUp : glm::dmat3(1)) {}

  absl::StatusOr<ModelFile> Convert() && {
    KILN_RETURN_IF_ERROR(AddSubtree(*source_.scene->mRootNode, std::nullopt, glm::dmat4(1)));
    if (model_.meshes.empty()) return InvalidArgument("it holds no triangles");
    model_.bounds = {.min = ToFloats(min_), .max = ToFloats(max_)};
    return std::move(model_);
  }

 private:
  absl::Status AddSubtree(const aiNode& source, std::optional<uint32_t> parent,
                          const glm::dmat4& parent_to_model) {
    const glm::dmat4 to_model = parent_to_model * glm::dmat4(turn_) *
                                FromAssimp(source.mTransformation) *
                                glm::dmat4(glm::transpose(turn_));
    const uint32_t index = model_.nodes.size();
    if (const absl::Status status = AddNode(source, parent, to_model); !status.ok()) {
      return InContext(Format("node '{}'", source.mName.C_Str()), status);
    }
    for (const aiNode* child : std::span(source.mChildren, source.mNumChildren)) {
      KILN_RETURN_IF_ERROR(AddSubtree(*child, index, to_model));
    }
    return absl::OkStatus();
  }

  absl::Status AddNode(const aiNode& source, std::optional<uint32_t> parent,
                       const glm::dmat4& to_model) {
    const auto [transform, remainder] = Decompose(to_model);
    ModelNode node = {.name = source.mName.C_Str(), .parent = parent, .transform = transform};
    for (const uint32_t source_index : std::span(source.mMeshes, source.mNumMeshes)) {
      KILN_ASSIGN_OR_RETURN(const std::optional<uint32_t> mesh,
                            remainder ? AddMesh(source_index, *remainder) : Share(source_index));
      if (!mesh) continue;
      node.meshes.push_back(*mesh);
      KILN_RETURN_IF_ERROR(GrowBounds(model_.meshes[*mesh], ToMatrix(transform)));
    }
    model_.nodes.push_back(std::move(node));
    return absl::OkStatus();
  }

  // These two return the mesh's index in the model, or nothing if it has no triangles.
  absl::StatusOr<std::optional<uint32_t>> Share(uint32_t source_index) {
    if (!shared_.contains(source_index)) {
      KILN_ASSIGN_OR_RETURN(shared_[source_index], AddMesh(source_index, glm::dmat3(1)));
    }
    return shared_[source_index];
  }

  absl::StatusOr<std::optional<uint32_t>> AddMesh(uint32_t source_index, const glm::dmat3& baked) {
    const aiMesh& source = *source_.scene->mMeshes[source_index];
    KILN_ASSIGN_OR_RETURN(MeshData mesh, TrianglesOf(source, baked * turn_));
    if (mesh.triangles.empty()) return std::nullopt;
    if (source_.has_materials) {
      mesh.color = ColorOf(*source_.scene->mMaterials[source.mMaterialIndex]);
    }
    model_.meshes.push_back(std::move(mesh));
    return model_.meshes.size() - 1;
  }

  absl::Status GrowBounds(const MeshData& mesh, const glm::dmat4& to_model) {
    for (const auto& vertex : mesh.vertices) {
      const glm::vec3 point(to_model * glm::dvec4(ToVector(vertex), 1));
      if (glm::any(glm::isnan(point)) || glm::any(glm::isinf(point))) {
        return InvalidArgument("a vertex or the transform is not finite");
      }
      min_ = glm::min(min_, point);
      max_ = glm::max(max_, point);
    }
    return absl::OkStatus();
  }

  const AssimpScene& source_;
  glm::dmat3 turn_;
  ModelFile model_;
  std::map<uint32_t, std::optional<uint32_t>> shared_;
  glm::vec3 min_{std::numeric_limits<float>::max()};
  glm::vec3 max_{std::numeric_limits<float>::lowest()};
};

}  // namespace

absl::StatusOr<ModelFile> ReadModelFile(const std::filesystem::path& path) {
  const auto source = ReadWithAssimp(path);
  if (!source.ok()) return InContext(path.native(), source.status());
  auto model = Converter(*source).Convert();
  if (!model.ok()) return InContext(path.native(), model.status());
  for (const std::string& warning : source->warnings) {
    model->warnings.push_back(Format("{}: {}", path.native(), warning));
  }
  return model;
}

}  // namespace kiln
