#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "client/cpp/buffer.h"
#include "client/cpp/stream.h"
#include "proto/enums.h"
#include "wire/argument_values.h"

namespace kiln {

// See kiln.v1.CreateTextureRequest.
struct TextureOptions {
  static constexpr uint32_t kAllLevels = 0;

  uint32_t width = 0;
  uint32_t height = 0;
  // One of these, if it is not 0, makes a 3D texture or an array.
  uint32_t depth = 0;
  uint32_t layers = 0;
  uint32_t levels = 1;
  ChannelType channel_type = ChannelType::kUnorm8;
  uint32_t channels = 4;  // 1, 2 or 4.
  // Does without the copy that sampler hardware needs, which each write must refresh.
  bool software_sampling = false;
  std::string label;
  // Each mip level is a bilinear sample of the one before, as OpenGL's drivers make it.
  bool bilinear_levels = false;
};

// As bytes, its texels lie row after row with no padding, and then layer after layer.
struct TexturePart {
  uint32_t level = 0;
  // Of an array, or a slice of a 3D texture. If absent, all of them.
  std::optional<uint32_t> layer;
};

// Texels that kernels sample, load and store. A new one is zeroed. Each mip level follows the one
// before until it is written itself: see kiln.v1.CreateTextureRequest.
class Texture {
 public:
  uint64_t handle() const;
  // Its `levels` are counted.
  const TextureOptions& options() const;
  bool uses_sampler_hardware() const;
  // See Session::FindTexture.
  bool is_shared() const;
  // OUT_OF_RANGE if it has no such part.
  absl::StatusOr<uint64_t> SizeBytesOf(const TexturePart& part) const;

  // These are as in Buffer, but take exactly one part. Each passes through a buffer of its own, so
  // for steady work keep one, and use Session::CopyToTexture or CopyFromTexture.
  absl::Status WriteBytes(std::span<const std::byte> data, const TexturePart& part = {},
                          const Stream& stream = {}) const;
  template <PlainRange Range>
  absl::Status Write(const Range& data, const TexturePart& part = {},
                     const Stream& stream = {}) const {
    KILN_RETURN_IF_ERROR(CheckHolds(ElementsOf<std::ranges::range_value_t<Range>>()));
    return WriteBytes(std::as_bytes(std::span(data)), part, stream);
  }
  absl::Status ReadBytes(std::span<std::byte> data, const TexturePart& part = {},
                         const Stream& stream = {}) const;
  template <typename Element>
  absl::StatusOr<std::vector<Element>> Read(const TexturePart& part = {},
                                            const Stream& stream = {}) const {
    KILN_RETURN_IF_ERROR(CheckHolds(ElementsOf<Element>()));
    KILN_ASSIGN_OR_RETURN(const uint64_t size_bytes, SizeBytesOf(part));
    std::vector<Element> elements(size_bytes / sizeof(Element));
    KILN_RETURN_IF_ERROR(ReadBytes(std::as_writable_bytes(std::span(elements)), part, stream));
    return elements;
  }

  // Arguments: with a sampler, and from a level that the kernel sees as its first.
  TextureArgument Sampled(const Sampler& sampler, uint32_t level = 0) const {
    return {TextureHandle{handle()}, sampler, level};
  }
  TextureArgument Level(uint32_t level) const { return Sampled({}, level); }
  // NOLINTNEXTLINE(google-explicit-constructor): arguments are written as plain values.
  operator Argument() const { return Level(0); }

 private:
  friend class Session;
  struct State;
  enum class Direction : uint8_t { kToTexture, kFromTexture };

  explicit Texture(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  absl::Status CheckHolds(const ArrayType& type) const;
  absl::Status CheckWritable() const;
  absl::StatusOr<Ticket> SubmitCopy(Connection& connection, Direction direction,
                                    const TexturePart& part, const Buffer& buffer, uint64_t offset,
                                    const SubmitOptions& options) const;
  // A buffer for a transfer of `size_bytes`, if that is the part's size. `action` is a noun.
  absl::StatusOr<Buffer> BufferFor(std::string_view action, uint64_t size_bytes,
                                   const TexturePart& part) const;

  std::shared_ptr<const State> state_;
};

}  // namespace kiln
