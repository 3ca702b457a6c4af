#include "server/runtime/texture.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <ranges>
#include <utility>

#include "base/byte_range.h"

namespace kiln::runtime {
namespace {

using backends::ImageDescription;

uint64_t FlagsOffset(const ImageDescription& image, uint32_t level) {
  return RoundUp(LevelOffset(image, image.levels), sizeof(uint32_t)) +
         ((level - 1) * sizeof(uint32_t) * image.size[2]);
}

// One level of any texture as a 3D texture of floats, so that one kernel serves every shape and
// type.
class LevelVolume final : public Texels {
 public:
  LevelVolume(std::shared_ptr<const Texture> texture, uint32_t level)
      : texture_(std::move(texture)),
        address_(texture_->address() + LevelOffset(texture_->image(), level)),
        image_(texture_->image()) {
    image_.size = LevelSize(image_, level);
    image_.shape = backends::ImageShape::k3d;
    image_.levels = 1;
    if (IsInteger(image_.type)) {
      // A load and a store of these leave the bits as they were.
      const bool is_bytes = TexelBytes(image_) == image_.channels;
      image_.type = is_bytes ? backends::ChannelType::kUnorm8 : backends::ChannelType::kFloat;
    }
  }

  const std::string& name() const override { return texture_->name(); }
  const ImageDescription& image() const override { return image_; }
  backends::DeviceAddress address() const override { return address_; }
  absl::StatusOr<uint64_t> HardwareObject(const backends::Sampler& /*sampler*/) override {
    return 0;
  }

 private:
  std::shared_ptr<const Texture> texture_;
  backends::DeviceAddress address_;
  ImageDescription image_;
};

}  // namespace

uint64_t Texture::BufferBytes(const ImageDescription& image) {
  return image.levels == 1 ? LevelBytes(image, 0) : FlagsOffset(image, image.levels);
}

absl::StatusOr<std::shared_ptr<Texture>> Texture::Create(Device& device, Options options) {
  HardwareImages::Held hardware;
  // Integers are never filtered, so the hardware would add nothing.
  if (!options.software_sampling && !IsInteger(options.image.type)) {
    KILN_ASSIGN_OR_RETURN(hardware, device.images().Create(options.image));
  }
  return std::shared_ptr<Texture>(new Texture(device, std::move(options), std::move(hardware)));
}

std::shared_ptr<Texture> Texture::Share() const {
  std::shared_ptr<Texture> shared(new Texture(device_, options_, hardware_));
  shared->options_.mip_kernel.reset();  // It belongs to one session.
  shared->is_shared_ = true;
  return shared;
}

absl::Status Texture::CheckWritable() const {
  return is_shared_ ? InvalidArgument("{} is shared, so nothing can write it", name())
                    : absl::OkStatus();
}

absl::StatusOr<uint64_t> Texture::HardwareObject(const backends::Sampler& sampler) {
  if (hardware_ == nullptr) return 0;
  KILN_ASSIGN_OR_RETURN(const backends::TextureId id,
                        device_.images().TextureOf(*hardware_, sampler));
  return std::to_underlying(id);
}

absl::StatusOr<BufferSpan> Texture::TexelsOf(uint32_t level, std::optional<uint32_t> layer) const {
  if (level >= image().levels) {
    return OutOfRange("{} has no level {}; its last is {}", name(), level, image().levels - 1);
  }
  const uint32_t layers = LevelSize(image(), level)[2];
  if (layer.value_or(0) >= layers) {
    return OutOfRange("level {} of {} has no layer {}; its last is {}", level, name(), *layer,
                      layers - 1);
  }
  const uint64_t size_bytes = LevelBytes(image(), level) / (layer ? layers : 1);
  return BufferSpan::Of(options_.texels,
                        LevelOffset(image(), level) + (layer.value_or(0) * size_bytes), size_bytes,
                        "copy");
}

absl::Status Texture::AfterWrite(uint32_t level, std::optional<uint32_t> layer,
                                 CommandList& list) const {
  const Layers layers = layer ? Layers{*layer, *layer + 1} : AllLayersOf(level);
  if (level != 0) list.Fill(WrittenFlags(level, layers), 1);
  Refresh(level, layers, list);
  return Propagate(level, layers, list);
}

void Texture::RefreshAll(CommandList& list) const {
  for (uint32_t level = 0; level < image().levels; ++level)
    Refresh(level, AllLayersOf(level), list);
}

absl::Status Texture::GenerateMips(CommandList& list) const {
  if (IsInteger(image().type)) {
    return InvalidArgument("{} holds integers, which have no mean: copy to its levels", name());
  }
  for (uint32_t level = 1; level < image().levels; ++level) {
    list.Fill(WrittenFlags(level, AllLayersOf(level)), 0);
  }
  return Propagate(0, AllLayersOf(0), list);
}

BufferSpan Texture::WrittenFlags(uint32_t level, Layers layers) const {
  return *BufferSpan::Of(options_.texels,
                         FlagsOffset(image(), level) + (layers.first * sizeof(uint32_t)),
                         (layers.end - layers.first) * sizeof(uint32_t), "fill");
}

void Texture::Refresh(uint32_t level, Layers layers, CommandList& list) const {
  if (hardware_ == nullptr) return;
  const auto copy = [&](std::optional<uint32_t> layer) {
    list.Append(
        backends::CopyToImage{hardware_->id, level, TexelsOf(level, layer)->address(), layer});
  };
  if (layers.end - layers.first == AllLayersOf(level).end) {
    copy(std::nullopt);
  } else {
    std::ranges::for_each(std::views::iota(layers.first, layers.end), copy);
  }
  list.Retain(shared_from_this());
}

absl::Status Texture::Propagate(uint32_t level, Layers layers, CommandList& list) const {
  for (uint32_t next = level + 1; next < image().levels; ++next) {
    // An array keeps its layers, and a volume halves its slices.
    const uint32_t before = AllLayersOf(next - 1).end;
    const uint32_t after = AllLayersOf(next).end;
    layers = {layers.first * after / before,
              static_cast<uint32_t>(DivideRoundingUp(layers.end * after, before))};
    KILN_RETURN_IF_ERROR(Downsample(next, layers, list));
    Refresh(next, layers, list);
  }
  return absl::OkStatus();
}

absl::Status Texture::Downsample(uint32_t level, Layers layers, CommandList& list) const {
  const auto size = LevelSize(image(), level);
  const BufferSpan flags = WrittenFlags(level, layers);
  const Arguments arguments = {
      {"source", TextureArgument{TextureHandle{level - 1}}},
      {"source_size", LevelSize(image(), level - 1)},
      {"destination", TextureArgument{TextureHandle{level}}},
      {"size", size},
      {"first_layer", layers.first},
      {"written", BufferArgument{BufferHandle{0}, flags.range().offset(), flags.size_bytes()}},
      {"has_mean", !IsInteger(image().type)},
      {"is_bilinear", options_.bilinear_levels},
      {"has_bytes", image().type == backends::ChannelType::kUnorm8}};
  KILN_ASSIGN_OR_RETURN(const std::string packed,
                        PackArguments(options_.mip_kernel->signature, arguments));
  const auto find_buffer = [&](BufferHandle /*handle*/) { return options_.texels; };
  const auto find_level = [&](TextureHandle handle) {
    return std::make_shared<LevelVolume>(shared_from_this(), std::to_underlying(handle));
  };
  KILN_ASSIGN_OR_RETURN(
      Dispatch dispatch,
      Dispatch::Create(options_.mip_kernel, {size[0], size[1], layers.end - layers.first}, packed,
                       find_buffer, find_level));
  return list.Run(std::move(dispatch));
}

std::vector<TextureWrite> TextureWritesOf(const Dispatch& dispatch) {
  std::vector<TextureWrite> writes;
  for (const auto& [slot, texels] :
       std::views::zip(dispatch.kernel->texture_slots, dispatch.textures)) {
    const auto* texture = dynamic_cast<const Texture*>(texels.get());
    if (texture == nullptr || !slot.type.texture().writable()) continue;
    backends::TextureDescriptor descriptor;
    std::memcpy(&descriptor, &dispatch.launch.arguments[slot.descriptor_offset_bytes],
                sizeof descriptor);
    writes.push_back({texture, descriptor.hardware_level});
  }
  std::ranges::sort(writes, std::greater(), &TextureWrite::level);
  return writes;
}

}  // namespace kiln::runtime
