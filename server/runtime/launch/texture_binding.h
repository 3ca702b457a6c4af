#pragma once

#include <cstdint>
#include <string>

#include "backends/driver.h"
#include "backends/launch_abi.h"
#include "base/status.h"
#include "kiln/v1/kernel.pb.h"

namespace kiln::runtime {

// What a dispatch needs of a texture.
class Texels {
 public:
  virtual ~Texels() = default;

  // Such as "texture 'bricks'".
  virtual const std::string& name() const = 0;
  virtual const backends::ImageDescription& image() const = 0;
  // Of the first level, in linear memory; see backends::LevelOffset.
  virtual backends::DeviceAddress address() const = 0;
  virtual absl::Status CheckWritable() const { return absl::OkStatus(); }

  // See TextureDescriptor::hardware_object; 0 is always a right answer. An object must live as long
  // as this one, and whoever runs the dispatch must first bring its copy of the texels up to date.
  virtual absl::StatusOr<uint64_t> HardwareObject(const backends::Sampler& sampler) = 0;
};

// Describes `texture` to a parameter of `type`. INVALID_ARGUMENT unless the two agree in shape and
// in kind of number, and the texture has the view's level, can be sampled as it says, and can be
// written if the parameter can.
absl::StatusOr<backends::TextureDescriptor> BindTexture(const v1::Type& type, Texels& texture,
                                                        const v1::ArgumentViews::Texture& view);

}  // namespace kiln::runtime
