#include "server/runtime/launch/texture_binding.h"

#include <array>
#include <string_view>

namespace kiln::runtime {
namespace {

using backends::AddressMode;
using backends::Filter;
using backends::ImageDescription;
using backends::ImageShape;

constexpr uint32_t kCubeFaces = 6;

std::string DescribeShape(const ImageDescription& image) {
  const auto [width, height, depth] = image.size;
  const std::string plane = Format("{} x {}", width, height);
  if (image.shape == ImageShape::k2d) return Format("2D, of {}", plane);
  if (image.shape == ImageShape::k3d) return Format("3D, of {} x {}", plane, depth);
  return Format("an array of {} layers of {}", depth, plane);
}

// Says what the parameter takes, or nothing if `image` is that.
std::string_view UnmetShape(const v1::Type::Texture& type, const ImageDescription& image) {
  const auto [width, height, depth] = image.size;
  const bool is_array = image.shape == ImageShape::k2dArray;
  if (type.cube()) {
    const bool has_cubes = is_array && width == height;
    if (!type.array()) return has_cubes && depth == kCubeFaces ? "" : "6 square layers";
    return has_cubes && depth % kCubeFaces == 0 ? "" : "6 square layers for each cube";
  }
  if (type.dimensions() == 3) return image.shape == ImageShape::k3d ? "" : "a 3D texture";
  if (type.dimensions() == 1 && height != 1) return "one row";
  if (type.array()) return is_array ? "" : "an array";
  return image.shape == ImageShape::k2d ? "" : "a 2D texture";
}

absl::Status CheckFit(const v1::Type& type, const Texels& texture) {
  const ImageDescription& image = texture.image();
  if (const std::string_view wanted = UnmetShape(type.texture(), image); !wanted.empty()) {
    return InvalidArgument("{} takes {}, but {} is {}", type.name(), wanted, texture.name(),
                           DescribeShape(image));
  }
  const v1::Type::Scalar scalar = type.texture().scalar();
  const bool wants_floats =
      scalar == v1::Type::SCALAR_FLOAT16 || scalar == v1::Type::SCALAR_FLOAT32;
  if (wants_floats == IsInteger(image.type)) {
    return InvalidArgument("{} cannot take {}, which holds {}", type.name(), texture.name(),
                           wants_floats ? "integers" : "floats");
  }
  return absl::OkStatus();
}

absl::StatusOr<Filter> FilterFor(v1::Sampler::Filter filter, const Texels& texture) {
  const bool is_integer = IsInteger(texture.image().type);
  switch (filter) {
    case v1::Sampler::FILTER_UNSPECIFIED:
      return is_integer ? Filter::kPoint : Filter::kLinear;
    case v1::Sampler::FILTER_NEAREST:
      return Filter::kPoint;
    case v1::Sampler::FILTER_LINEAR:
      if (!is_integer) return Filter::kLinear;
      return InvalidArgument("{} holds integers, which have no linear filter", texture.name());
    default:
      return InvalidArgument("{} is no filter", static_cast<int>(filter));
  }
}

absl::StatusOr<AddressMode> AddressFor(v1::Sampler::Address address) {
  switch (address) {
    case v1::Sampler::ADDRESS_UNSPECIFIED:
    case v1::Sampler::ADDRESS_REPEAT:
      return AddressMode::kWrap;
    case v1::Sampler::ADDRESS_CLAMP:
      return AddressMode::kClamp;
    case v1::Sampler::ADDRESS_MIRROR:
      return AddressMode::kMirror;
    case v1::Sampler::ADDRESS_BORDER:
      return AddressMode::kBorder;
    default:
      return InvalidArgument("{} is no address mode", static_cast<int>(address));
  }
}

absl::StatusOr<backends::Sampler> SamplerFor(const v1::Type::Texture& type, const Texels& texture,
                                             const v1::Sampler& sampler) {
  backends::Sampler result;
  KILN_ASSIGN_OR_RETURN(result.filter, FilterFor(sampler.filter(), texture));
  KILN_ASSIGN_OR_RETURN(result.mip_filter, FilterFor(sampler.mip_filter(), texture));
  const std::array modes = {sampler.address_u(), sampler.address_v(), sampler.address_w()};
  for (size_t axis = 0; axis < modes.size(); ++axis) {
    KILN_ASSIGN_OR_RETURN(result.address_modes[axis], AddressFor(modes[axis]));
    // A cube has no outside, and an axis that the parameter lacks must not bring in the border.
    if (type.cube() || axis >= type.dimensions()) result.address_modes[axis] = AddressMode::kClamp;
  }
  return result;
}

}  // namespace

absl::StatusOr<backends::TextureDescriptor> BindTexture(const v1::Type& type, Texels& texture,
                                                        const v1::ArgumentViews::Texture& view) {
  KILN_RETURN_IF_ERROR(CheckFit(type, texture));
  if (type.texture().writable()) KILN_RETURN_IF_ERROR(texture.CheckWritable());
  const ImageDescription& image = texture.image();
  if (view.level() >= image.levels) {
    return InvalidArgument("{} has no level {}; its last is {}", texture.name(), view.level(),
                           image.levels - 1);
  }
  backends::TextureDescriptor descriptor = {
      .texels = texture.address() + LevelOffset(image, view.level()),
      .image = image,
      .hardware_level = static_cast<uint8_t>(view.level()),
      .declared_texel_bytes = static_cast<uint8_t>(type.texture().texel_bytes())};
  descriptor.image.size = LevelSize(image, view.level());
  descriptor.image.levels -= view.level();
  KILN_ASSIGN_OR_RETURN(descriptor.sampler, SamplerFor(type.texture(), texture, view.sampler()));
  if (!type.texture().writable() && !IsInteger(image.type)) {
    KILN_ASSIGN_OR_RETURN(descriptor.hardware_object, texture.HardwareObject(descriptor.sampler));
  }
  return descriptor;
}

}  // namespace kiln::runtime
