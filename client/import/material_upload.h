#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "client/cpp/session.h"
#include "client/import/data/load_options.h"
#include "client/import/data/material_data.h"

namespace kiln {

// What the daemon's messages call an object that has this name in a file.
std::string LabelOf(std::string_view name);

// A texture of the image's pixels, which are of that type, with its name.
template <typename Channel>
absl::StatusOr<Texture> TextureOf(const Session& session, const ImageOf<Channel>& image,
                                  ChannelType type, uint32_t levels = TextureOptions::kAllLevels) {
  return session.CreateTextureFrom(std::as_bytes(std::span(image.pixels)),
                                   {.width = image.width,
                                    .height = image.height,
                                    .levels = levels,
                                    .channel_type = type,
                                    .label = LabelOf(image.name)});
}

// Makes each material, in order. Those that use an image in the same way share one texture, which
// has all of its mip levels.
absl::StatusOr<std::vector<Material>> UploadMaterials(const Session& session,
                                                      std::span<const MaterialData> materials,
                                                      const LoadOptions& options);

}  // namespace kiln
