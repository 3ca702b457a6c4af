#include "server/runtime/memory/hardware_images.h"

#include <bit>
#include <utility>

#include "backends/launch_abi.h"

namespace kiln::runtime {
namespace {

constexpr backends::TextureId kSoftware = {};

}  // namespace

HardwareImages::HardwareImages(backends::Driver& driver, Heap::Budget& budget)
    : driver_(driver), budget_(budget) {
  budget_.reclaim = [this] { FreeRetired(); };
}

absl::StatusOr<HardwareImages::Held> HardwareImages::Create(
    const backends::ImageDescription& description) {
  // An adapter may never be idle, and then a stall is better than hoarding its memory.
  constexpr uint64_t kMostRetiredBytes = 512 << 20;
  if (retired_bytes_ > kMostRetiredBytes) FreeRetired();
  const uint64_t size_bytes = LevelOffset(description, description.levels);
  if (!driver_.info().texture_hardware) return Held();
  std::shared_ptr<void> reservation;
  const auto create = [&]() -> absl::StatusOr<backends::ImageId> {
    reservation.reset();
    if (budget_.held_bytes + size_bytes > budget_.limit_bytes) return ResourceExhausted("no room");
    KILN_ASSIGN_OR_RETURN(reservation, budget_.Reserve(size_bytes));
    return driver_.CreateImage(description);
  };
  absl::StatusOr<backends::ImageId> id = create();
  if (absl::IsResourceExhausted(id.status()) && budget_.evict()) {
    FreeRetired();
    id = create();
  }
  if (absl::IsAborted(id.status())) return id.status();
  if (!id.ok()) return Held();
  budget_.Hold(size_bytes);
  return Held(new Image{.id = *id, .size_bytes = size_bytes}, Retire{this});
}

absl::StatusOr<backends::TextureId> HardwareImages::TextureOf(Image& image,
                                                              const backends::Sampler& sampler) {
  const auto key = std::bit_cast<decltype(image.textures)::key_type>(sampler);
  if (const auto found = image.textures.find(key); found != image.textures.end()) {
    return found->second;
  }
  const absl::StatusOr<backends::TextureId> texture = driver_.CreateTexture(image.id, sampler);
  if (absl::IsAborted(texture.status())) return texture.status();
  // A failure is kept too, so that one sampler always gives the same values.
  return image.textures[key] = texture.value_or(kSoftware);
}

void HardwareImages::FreeRetired() {
  retired_bytes_ = 0;
  for (const auto& image : std::exchange(retired_, {})) {
    for (const auto& [sampler, texture] : image->textures) {
      if (texture != kSoftware) driver_.DestroyTexture(texture);
    }
    driver_.DestroyImage(image->id);
    budget_.LetGo(image->size_bytes);
  }
}

}  // namespace kiln::runtime
