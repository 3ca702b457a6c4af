#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "client/cpp/buffer.h"
#include "client/cpp/stream.h"

namespace kiln {

// A buffer that the renderer made, and what it holds.
struct Array {
  // These take a row for each world, or for each of `worlds`. A row may be shorter than the array's
  // second axis, and then goes to its start. Otherwise they are as in Buffer.
  template <PlainRange Range>
  absl::Status Write(const Range& rows, const Stream& stream = {}) const {
    KILN_RETURN_IF_ERROR(buffer.CheckHoldsRows(rows, shape.front()));
    return WriteBytes(std::as_bytes(std::span(rows)), stream);
  }
  template <PlainRange Range>
  absl::Status WriteWorlds(const Range& rows, std::span<const uint32_t> worlds,
                           const Stream& stream = {}) const {
    KILN_RETURN_IF_ERROR(buffer.CheckHoldsRows(rows, worlds.size()));
    return WriteWorldBytes(std::as_bytes(std::span(rows)), worlds, stream);
  }
  absl::Status WriteBytes(std::span<const std::byte> rows, const Stream& stream = {}) const;
  absl::Status WriteWorldBytes(std::span<const std::byte> rows, std::span<const uint32_t> worlds,
                               const Stream& stream = {}) const;

  std::string name;
  Buffer buffer;
  // Row-major, with no padding. The first axis is the world.
  std::vector<uint64_t> shape;
  // As NumPy names it.
  std::string dtype;
};

}  // namespace kiln
