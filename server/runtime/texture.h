#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/runtime/buffer.h"
#include "server/runtime/command_list.h"
#include "server/runtime/device.h"
#include "server/runtime/texture_binding.h"

namespace kiln::runtime {

// Texels in a buffer, which copies and kernels read and write. Sampler hardware reads a copy of
// them, which whoever writes a level must then refresh.
class Texture final : public Texels, public std::enable_shared_from_this<Texture> {
 public:
  struct Options {
    std::string name;  // Such as "texture 'bricks'".
    backends::ImageDescription image;
    bool software_sampling = false;
    // Laid out as backends::LevelOffset says.
    SharedBuffer texels;
    // Of MipKernelSource; needed if CanGenerateMips.
    std::shared_ptr<const Kernel> mip_kernel;
  };

  static bool CanGenerateMips(const backends::ImageDescription& image) {
    return image.levels > 1 && !IsInteger(image.type);
  }

  // Nothing may sample it until each level has been refreshed.
  static absl::StatusOr<std::shared_ptr<Texture>> Create(Device& device, Options options);

  const std::string& name() const override { return options_.name; }
  const backends::ImageDescription& image() const override { return options_.image; }
  backends::DeviceAddress address() const override { return options_.texels->address(); }
  absl::StatusOr<uint64_t> HardwareObject(const backends::Sampler& sampler) override;

  uint64_t size_bytes() const { return options_.texels->size_bytes(); }
  bool has_hardware_copy() const { return hardware_ != nullptr; }
  // A level's texels, or those of one of its layers or slices.
  absl::StatusOr<BufferSpan> TexelsOf(uint32_t level, std::optional<uint32_t> layer) const;

  // These add commands to `list`.
  void Refresh(uint32_t level, CommandList& list, std::optional<uint32_t> layer = {}) const;
  void RefreshAll(CommandList& list) const;
  absl::Status GenerateMips(CommandList& list) const;

 private:
  Texture(Device& device, Options options, HardwareImages::Held hardware)
      : device_(device), options_(std::move(options)), hardware_(std::move(hardware)) {}

  Device& device_;
  Options options_;
  HardwareImages::Held hardware_;
};

// A level that a dispatch can write.
struct TextureWrite {
  const Texture* texture = nullptr;
  uint32_t level = 0;

  bool operator==(const TextureWrite&) const = default;
};

std::vector<TextureWrite> TextureWritesOf(const Dispatch& dispatch);

}  // namespace kiln::runtime
