#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/runtime/command_list.h"
#include "server/runtime/device.h"
#include "server/runtime/launch/texture_binding.h"
#include "server/runtime/memory/buffer.h"

namespace kiln::runtime {

// Texels in a buffer, which copies and kernels read and write. Sampler hardware reads a copy of
// them, and each mip level follows the one before until it is written itself. So whoever writes a
// level must then call AfterWrite.
//
// Which levels have been written is kept in the buffer too, and only the device reads it. That way
// it keeps to a stream's order, holds for graphs that were made earlier, and outlives the worker.
class Texture final : public Texels, public std::enable_shared_from_this<Texture> {
 public:
  struct Options {
    std::string name;  // Such as "texture 'bricks'".
    backends::ImageDescription image;
    bool software_sampling = false;
    bool bilinear_levels = false;
    // Of BufferBytes, and at first zero. It starts as backends::LevelOffset says.
    SharedBuffer texels;
    // Of MipKernel; needed if there is more than one level, unless it is only shared.
    std::shared_ptr<const Kernel> mip_kernel;
  };

  static uint64_t BufferBytes(const backends::ImageDescription& image);

  // Nothing may sample it until RefreshAll has run.
  static absl::StatusOr<std::shared_ptr<Texture>> Create(Device& device, Options options);
  // Another with the same texels and hardware copy, which nothing can write.
  std::shared_ptr<Texture> Share() const;

  const std::string& name() const override { return options_.name; }
  const backends::ImageDescription& image() const override { return options_.image; }
  backends::DeviceAddress address() const override { return options_.texels->address(); }
  absl::Status CheckWritable() const override;
  absl::StatusOr<uint64_t> HardwareObject(const backends::Sampler& sampler) override;

  const SharedBuffer& texels() const { return options_.texels; }
  uint64_t size_bytes() const { return options_.texels->size_bytes(); }
  bool has_hardware_copy() const { return hardware_ != nullptr; }
  // A level's texels, or those of one of its layers or slices.
  absl::StatusOr<BufferSpan> TexelsOf(uint32_t level, std::optional<uint32_t> layer) const;

  // These add commands to `list`.
  absl::Status AfterWrite(uint32_t level, std::optional<uint32_t> layer, CommandList& list) const;
  void RefreshAll(CommandList& list) const;
  absl::Status GenerateMips(CommandList& list) const;

 private:
  Texture(Device& device, Options options, std::shared_ptr<HardwareImages::Image> hardware)
      : device_(device), options_(std::move(options)), hardware_(std::move(hardware)) {}

  // Some of a level's layers or slices, from `first` to just before `end`.
  struct Layers {
    uint32_t first = 0;
    uint32_t end = 0;
  };

  Layers AllLayersOf(uint32_t level) const { return {0, LevelSize(image(), level)[2]}; }
  // A word for each, which is 0 while it follows the level before.
  BufferSpan WrittenFlags(uint32_t level, Layers layers) const;
  void Refresh(uint32_t level, Layers layers, CommandList& list) const;
  // Makes all that follows from these.
  absl::Status Propagate(uint32_t level, Layers layers, CommandList& list) const;
  absl::Status Downsample(uint32_t level, Layers layers, CommandList& list) const;

  Device& device_;
  Options options_;
  std::shared_ptr<HardwareImages::Image> hardware_;
  bool is_shared_ = false;
};

// A level that a dispatch can write.
struct TextureWrite {
  const Texture* texture = nullptr;
  uint32_t level = 0;

  bool operator==(const TextureWrite&) const = default;
};

// The smallest levels come first, so that none is made anew from another before it counts as
// written.
std::vector<TextureWrite> TextureWritesOf(const Dispatch& dispatch);

}  // namespace kiln::runtime
