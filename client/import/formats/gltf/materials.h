#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "client/import/formats/gltf/document.h"
#include "client/import/formats/gltf/primitive.h"
#include "client/import/formats/images/image_library.h"
#include "client/import/formats/layers/layers.h"

namespace kiln::gltf {

// Reads a document's materials as its primitives need them, and paints those.
class Materials {
 public:
  // It adds to `materials`. Both must outlive it.
  Materials(Document& document, std::vector<MaterialData>& materials)
      : document_(document),
        materials_(materials),
        images_(document.context()),
        derived_(document.context()) {}

  // Reads the primitive, with the UVs that its material needs.
  absl::StatusOr<MeshData> Paint(Primitive primitive);

 private:
  struct Surface {
    glm::vec3 color;
    MaterialData material;
    // The TEXCOORD that each `uv_set` stands for.
    std::vector<uint64_t> uv_sets;
    bool shows_alpha = false;
    // Its places in `materials_`, by the alpha of the vertices. Nothing stands for one that varies.
    std::map<std::optional<float>, uint32_t> indices;
  };

  absl::StatusOr<Surface> ReadSurface(Json json);
  absl::Status ReadMetallicRoughness(Json json, Surface& surface);
  absl::Status ReadSpecularGlossiness(Json json, Surface& surface, Layers& layers);
  absl::Status ReadDetail(Json json, Surface& surface);
  absl::Status ReadLayers(Json json, Surface& surface, Layers& layers);
  absl::Status LoseExtensions(Json json, const Surface& surface);
  // A colour, or with a `channel` a number.
  absl::StatusOr<Signal> ReadSignal(const glm::vec3& factor, Json texture,
                                    std::optional<ImageChannel> channel, Surface& surface);
  absl::StatusOr<std::optional<MapData>> ReadMap(Json info, Transfer transfer, Surface& surface);
  absl::StatusOr<ImageLibrary::Shared> ReadImage(Json index, Transfer transfer);

  Document& document_;
  std::vector<MaterialData>& materials_;
  ImageLibrary images_;
  DerivedImages derived_;
  // By their identities.
  std::map<const void*, Surface> surfaces_;
};

}  // namespace kiln::gltf
