#include "client/import/formats/assimp/scene_reader.h"

#include <map>
#include <span>
#include <utility>

#include <glm/gtc/type_ptr.hpp>

#include "client/import/formats/assimp/assimp_reader.h"
#include "client/import/formats/assimp/material_reader.h"
#include "client/import/formats/assimp/mesh_reader.h"

namespace kiln {

absl::StatusOr<SourceModel> ReadThroughAssimp(const SourceFile& file, LoadContext& context) {
  KILN_ASSIGN_OR_RETURN(const AssimpScene source, ReadWithAssimp(file, context));
  SourceModel model = {.to_z_up = source.to_z_up};
  ImageLibrary images(context);
  std::map<std::pair<uint32_t, uint32_t>, std::pair<Surface, std::optional<uint32_t>>> surfaces;
  for (const aiMesh* mesh : std::span(source.scene->mMeshes, source.scene->mNumMeshes)) {
    const auto [entry, is_new] =
        surfaces.try_emplace({mesh->mMaterialIndex, mesh->GetNumUVChannels()});
    auto& [surface, material] = entry->second;
    if (is_new) {
      KILN_ASSIGN_OR_RETURN(surface, ReadSurface(source, *mesh, images, context));
      if (surface.material) {
        material = model.materials.size();
        model.materials.push_back(*surface.material);
      }
    }
    KILN_ASSIGN_OR_RETURN(MeshData data, ReadMesh(*mesh, source.format, surface, glm::dmat3(1)));
    data.color = surface.color;
    data.material = material;
    model.meshes.emplace_back(std::move(data));
  }
  std::vector<const aiNode*> nodes = {source.scene->mRootNode};
  for (size_t index = 0; index < nodes.size(); ++index) {
    const aiNode& given = *nodes[index];
    SourceNode& node = model.nodes.emplace_back(
        given.mName.C_Str(), glm::transpose(glm::make_mat4(&given.mTransformation.a1)));
    node.meshes.assign_range(std::span(given.mMeshes, given.mNumMeshes));
    for (const aiNode* child : std::span(given.mChildren, given.mNumChildren)) {
      node.children.push_back(nodes.size());
      nodes.push_back(child);
    }
  }
  return model;
}

}  // namespace kiln
