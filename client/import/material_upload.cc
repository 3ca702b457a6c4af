#include "client/import/material_upload.h"

#include <map>
#include <optional>
#include <utility>

#include "base/text.h"

namespace kiln {
namespace {

class Uploader {
 public:
  explicit Uploader(const Session& session) : session_(session) {}

  absl::StatusOr<Material> Upload(const MaterialData& data) {
    MaterialOptions options = data.options;
    options.label = LabelOf(options.label);
    KILN_ASSIGN_OR_RETURN(options.base_color_map, Upload(data.base_color_map, ChannelType::kSrgb8));
    KILN_ASSIGN_OR_RETURN(options.emissive_map, Upload(data.emissive_map, ChannelType::kSrgb8));
    KILN_ASSIGN_OR_RETURN(options.metallic_roughness_map,
                          Upload(data.metallic_roughness_map, ChannelType::kUnorm8));
    KILN_ASSIGN_OR_RETURN(options.normal_map, Upload(data.normal_map, ChannelType::kUnorm8));
    KILN_ASSIGN_OR_RETURN(options.occlusion_map, Upload(data.occlusion_map, ChannelType::kUnorm8));
    return session_.CreateMaterial(options);
  }

 private:
  absl::StatusOr<std::optional<TextureMap>> Upload(const std::optional<MapData>& map,
                                                   ChannelType type) {
    if (!map) return std::nullopt;
    KILN_ASSIGN_OR_RETURN(Texture texture, SharedTexture(*map->image, type));
    return TextureMap{std::move(texture), map->sampler, map->uv_set, map->uv_transform};
  }

  absl::StatusOr<Texture> SharedTexture(const Image& image, ChannelType type) {
    if (const auto known = textures_.find({&image, type}); known != textures_.end()) {
      return known->second;
    }
    KILN_ASSIGN_OR_RETURN(Texture texture, TextureOf(session_, image, type));
    textures_.emplace(std::pair(&image, type), texture);
    return texture;
  }

  const Session& session_;
  std::map<std::pair<const Image*, ChannelType>, Texture> textures_;
};

}  // namespace

std::string LabelOf(std::string_view name) {
  // Names in files have no limit, and labels do. Nor need they be UTF-8, as protobuf's strings
  // must.
  constexpr size_t kMaxLabelBytes = 48;
  return Shortened(absl::CEscape(name), kMaxLabelBytes);
}

absl::StatusOr<std::vector<Material>> UploadMaterials(const Session& session,
                                                      std::span<const MaterialData> materials,
                                                      const LoadOptions& options) {
  Uploader uploader(session);
  std::vector<Material> uploaded;
  uploaded.reserve(materials.size());
  for (const MaterialData& data : materials) {
    // No one call waits long enough to check for itself.
    if (options.check_interrupt) KILN_RETURN_IF_ERROR(options.check_interrupt());
    KILN_ASSIGN_OR_RETURN(Material material, uploader.Upload(data));
    uploaded.push_back(std::move(material));
  }
  return uploaded;
}

}  // namespace kiln
