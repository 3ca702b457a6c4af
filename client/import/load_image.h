#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>

#include "base/status.h"
#include "client/cpp/session.h"
#include "client/cpp/texture.h"
#include "client/import/data/image.h"

namespace kiln {

struct ImageOptions {
  // Whether a file of integers holds colours, and not normals, heights or the like. Floats are
  // always linear.
  bool srgb = true;
  uint32_t levels = TextureOptions::kAllLevels;
  // As in LoadOptions.
  std::function<absl::Status()> check_interrupt;
};

// Makes a texture of four channels from a file, as ReadImageFile reads it. One of 8 bits is kSrgb8
// or kUnorm8. A deeper one is kFloat32 and linear, with its integers scaled to 1.
absl::StatusOr<Texture> LoadImage(const Session& session, const std::filesystem::path& path,
                                  const ImageOptions& options = {});

// The same for an image that has been read, whose name labels the texture.
absl::StatusOr<Texture> UploadImage(const Session& session, const AnyImage& image,
                                    const ImageOptions& options = {});

}  // namespace kiln
