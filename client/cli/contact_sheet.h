#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/status.h"
#include "client/cli/png.h"

namespace kiln::cli {

// Lays out a camera's output, whose `dtype` and `shape` are as in kiln::Output, as a grid of its
// worlds from left to right. It shows as many of the first worlds as fit in 2,048 pixels and 64
// pictures a side, not counting the lines between them, and always at least one.
//
// Colour is shown as it is. Depth runs from pale yellow, for the nearest on the sheet, to dark
// blue. Each label has a hue. For both, black is where nothing was hit.
absl::StatusOr<Picture> MakeContactSheet(std::string_view dtype, std::span<const uint64_t> shape,
                                         std::span<const std::byte> data);

}  // namespace kiln::cli
