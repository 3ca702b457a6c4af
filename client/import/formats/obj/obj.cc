#include "client/import/formats/obj/obj.h"

#include <algorithm>
#include <map>
#include <span>
#include <tuple>
#include <utility>

#include "client/import/formats/obj/material_library.h"
#include "client/import/formats/obj/obj_file.h"
#include "client/import/formats/parsing/faces.h"

namespace kiln::obj {
namespace {

// Sorts the faces into a mesh for each node and material.
class ModelBuilder {
 public:
  ModelBuilder(const ObjFile& file, MaterialLibrary& library, LoadContext& context)
      : file_(file), library_(library), context_(context), converter_(model_.materials, context) {
    float greatest = 0;
    for (const std::optional<glm::vec3>& color : file.colors) {
      if (color) greatest = std::max({greatest, color->r, color->g, color->b});
    }
    // Scanners that saw no colour write black throughout.
    if (greatest > 0) full_brightness_ = FullBrightness(greatest);
  }

  absl::StatusOr<SourceModel> Build() && {
    for (const FaceRun& run : file_.runs) KILN_RETURN_IF_ERROR(AddRun(run));
    for (const auto& [key, mesh] : meshes_) key.surface->Paint(model_.meshes[mesh].data);
    return std::move(model_);
  }

 private:
  struct MeshKey {
    uint32_t node;
    const PhongSurface* surface;
    // Such faces are kept apart, so that they are drawn without the maps.
    bool lacks_uvs;

    auto operator<=>(const MeshKey&) const = default;
  };

  absl::Status AddRun(const FaceRun& run) {
    const uint32_t object = Child(0, run.state.object);
    const uint32_t node =
        run.state.group == run.state.object ? object : Child(object, run.state.group);
    KILN_RETURN_IF_ERROR(kNodes.Check(model_.nodes.size()));
    KILN_ASSIGN_OR_RETURN(const PhongSurface* surface, SurfaceOf(run.state.material));
    std::span<const Corner> rest = run.corners;
    std::vector<FaceCorner> corners;
    for (const uint32_t size : run.sizes) {
      corners.clear();
      bool lacks_uvs = false;
      for (const Corner& corner : rest.first(size)) {
        KILN_ASSIGN_OR_RETURN(corners.emplace_back(), LookUp(corner));
        lacks_uvs |= surface->has_maps && !corners.back().uvs[0];
      }
      rest = rest.subspan(size);
      if (lacks_uvs) {
        for (FaceCorner& corner : corners) corner.uvs = {};
      }
      KILN_RETURN_IF_ERROR(AddFace(MeshFor({node, surface, lacks_uvs}), corners, context_,
                                   {.flat = run.state.flat}));
    }
    return absl::OkStatus();
  }

  // Exporters name UVs and normals that they never wrote.
  absl::StatusOr<FaceCorner> LookUp(const Corner& corner) const {
    if (corner.position >= file_.positions.size()) {
      return InvalidArgument("it is damaged or cut short: a face names vertex {} of {}",
                             corner.position + 1, file_.positions.size());
    }
    FaceCorner found = {.position = file_.positions[corner.position]};
    if (corner.normal < file_.normals.size()) found.normal = file_.normals[corner.normal];
    if (corner.uv < file_.uvs.size()) found.uvs[0] = file_.uvs[corner.uv];
    if (full_brightness_ && corner.position < file_.colors.size()) {
      found.color = file_.colors[corner.position];
      if (found.color) *found.color /= *full_brightness_;
    }
    return found;
  }

  // `parent` itself if the name is empty.
  uint32_t Child(uint32_t parent, const std::string& name) {
    if (name.empty()) return parent;
    const auto [entry, is_new] = nodes_.try_emplace({parent, name}, model_.nodes.size());
    if (is_new) {
      model_.nodes[parent].children.push_back(entry->second);
      model_.nodes.push_back({.name = name});
    }
    return entry->second;
  }

  absl::StatusOr<const PhongSurface*> SurfaceOf(const std::optional<std::string>& name) {
    const auto [entry, is_new] = surfaces_.try_emplace(name);
    if (is_new && name) {
      KILN_ASSIGN_OR_RETURN(const PhongMaterial material, library_.Find(*name));
      KILN_ASSIGN_OR_RETURN(entry->second, converter_.Convert(material));
    }
    return &entry->second;
  }

  MeshData& MeshFor(const MeshKey& key) {
    const auto [entry, is_new] = meshes_.try_emplace(key, model_.meshes.size());
    if (is_new) {
      model_.nodes[key.node].meshes.push_back(entry->second);
      model_.meshes.push_back({.smooth = true});
    }
    return model_.meshes[entry->second].data;
  }

  const ObjFile& file_;
  MaterialLibrary& library_;
  LoadContext& context_;
  SourceModel model_ = {.nodes = {{}}};
  PhongConverter converter_;
  std::optional<float> full_brightness_;
  std::map<std::pair<uint32_t, std::string>, uint32_t> nodes_;
  std::map<std::optional<std::string>, PhongSurface> surfaces_;
  std::map<MeshKey, uint32_t> meshes_;
};

}  // namespace
}  // namespace kiln::obj

namespace kiln {

absl::StatusOr<SourceModel> ReadObj(const SourceFile& file, LoadContext& context) {
  KILN_ASSIGN_OR_RETURN(const obj::ObjFile parsed, obj::ParseObj(file.bytes, context));
  obj::MaterialLibrary library(file.path, context);
  for (const std::string& names : parsed.libraries) KILN_RETURN_IF_ERROR(library.Open(names));
  return obj::ModelBuilder(parsed, library, context).Build();
}

}  // namespace kiln
