#include "server/runtime/texture.h"

#include <cstring>
#include <ranges>
#include <utility>

namespace kiln::runtime {
namespace {

using backends::ImageDescription;

// One level of any texture as a 3D texture, so that one kernel serves every shape.
class LevelVolume final : public Texels {
 public:
  LevelVolume(std::shared_ptr<const Texture> texture, uint32_t level)
      : texture_(std::move(texture)),
        address_(texture_->address() + LevelOffset(texture_->image(), level)),
        image_(texture_->image()) {
    image_.size = image_.LevelSize(level);
    image_.shape = backends::ImageShape::k3d;
    image_.levels = 1;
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

absl::StatusOr<std::shared_ptr<Texture>> Texture::Create(Device& device, Options options) {
  HardwareImages::Held hardware;
  // Integers are never filtered, so the hardware would add nothing.
  if (!options.software_sampling && !IsInteger(options.image.type)) {
    KILN_ASSIGN_OR_RETURN(hardware, device.images().Create(options.image));
  }
  return std::shared_ptr<Texture>(new Texture(device, std::move(options), std::move(hardware)));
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
  const uint32_t layers = image().LevelSize(level)[2];
  if (layer.value_or(0) >= layers) {
    return OutOfRange("level {} of {} has no layer {}; its last is {}", level, name(), *layer,
                      layers - 1);
  }
  const uint64_t size_bytes = LevelBytes(image(), level) / (layer ? layers : 1);
  return BufferSpan::Of(options_.texels,
                        LevelOffset(image(), level) + (layer.value_or(0) * size_bytes), size_bytes,
                        "copy");
}

void Texture::Refresh(uint32_t level, CommandList& list, std::optional<uint32_t> layer) const {
  if (hardware_ == nullptr) return;
  list.Append(
      backends::CopyToImage{hardware_->id, level, TexelsOf(level, layer)->address(), layer});
  list.Retain(shared_from_this());
}

void Texture::RefreshAll(CommandList& list) const {
  for (uint32_t level = 0; level < image().levels; ++level) Refresh(level, list);
}

absl::Status Texture::GenerateMips(CommandList& list) const {
  if (IsInteger(image().type)) {
    return InvalidArgument("{} holds integers, which have no mean: copy to its levels", name());
  }
  for (uint32_t level = 1; level < image().levels; ++level) {
    const auto size = image().LevelSize(level);
    const Arguments arguments = {{"source", TextureArgument{TextureHandle{level - 1}}},
                                 {"source_size", image().LevelSize(level - 1)},
                                 {"destination", TextureArgument{TextureHandle{level}}},
                                 {"size", size}};
    KILN_ASSIGN_OR_RETURN(const std::string packed,
                          PackArguments(options_.mip_kernel->signature, arguments));
    const auto no_buffer = [](BufferHandle /*handle*/) { return Internal("there is no buffer"); };
    const auto find_level = [&](TextureHandle handle) {
      return std::make_shared<LevelVolume>(shared_from_this(), std::to_underlying(handle));
    };
    KILN_ASSIGN_OR_RETURN(Dispatch dispatch,
                          Dispatch::Create(options_.mip_kernel, {size[0], size[1], size[2]}, packed,
                                           no_buffer, find_level));
    KILN_RETURN_IF_ERROR(list.Run(std::move(dispatch)));
    Refresh(level, list);
  }
  return absl::OkStatus();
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
  return writes;
}

}  // namespace kiln::runtime
