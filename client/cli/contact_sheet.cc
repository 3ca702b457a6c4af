#include "client/cli/contact_sheet.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <ranges>

#include <absl/strings/str_join.h>

#include "base/byte_range.h"

namespace kiln::cli {
namespace {

constexpr uint64_t kMaxSidePixels = 2048;
constexpr uint64_t kMaxSidePictures = 64;
constexpr uint64_t kLinePixels = 2;
constexpr Rgb kLineColor = {64, 64, 64};
constexpr Rgb kNothing = {0, 0, 0};

struct Grid {
  uint64_t width;  // Of one picture.
  uint64_t height;
  uint64_t pictures;
  uint64_t columns;
};

// As nearly square, counted in pictures, as the limits allow.
Grid FitGrid(uint64_t worlds, uint64_t height, uint64_t width) {
  const uint64_t max_columns = std::clamp<uint64_t>(kMaxSidePixels / width, 1, kMaxSidePictures);
  const uint64_t max_rows = std::clamp<uint64_t>(kMaxSidePixels / height, 1, kMaxSidePictures);
  const uint64_t pictures = std::min(worlds, max_columns * max_rows);
  const auto square = static_cast<uint64_t>(std::ceil(std::sqrt(pictures)));
  return {width, height, pictures,
          std::clamp(square, DivideRoundingUp(pictures, max_rows), max_columns)};
}

Picture Arrange(const Grid& grid, std::span<const Rgb> pixels) {
  const uint64_t step_x = grid.width + kLinePixels;
  const uint64_t step_y = grid.height + kLinePixels;
  Picture sheet;
  sheet.width = (grid.columns * step_x) - kLinePixels;
  sheet.height = (DivideRoundingUp(grid.pictures, grid.columns) * step_y) - kLinePixels;
  sheet.pixels.assign(uint64_t{sheet.width} * sheet.height, kLineColor);
  for (uint64_t picture = 0; picture < grid.pictures; ++picture) {
    const uint64_t left = picture % grid.columns * step_x;
    const uint64_t top = picture / grid.columns * step_y;
    for (uint64_t row = 0; row < grid.height; ++row) {
      std::ranges::copy(pixels.subspan(((picture * grid.height) + row) * grid.width, grid.width),
                        &sheet.pixels[((top + row) * sheet.width) + left]);
    }
  }
  return sheet;
}

bool IsHit(float depth) { return depth > 0 && std::isfinite(depth); }

std::vector<Rgb> ShadeDepths(std::span<const float> depths) {
  static constexpr std::array<Rgb, 5> kFarToNear = {
      {{24, 24, 72}, {96, 40, 130}, {200, 70, 110}, {250, 150, 70}, {255, 245, 190}}};
  std::vector<Rgb> pixels(depths.size(), kNothing);
  auto hits = depths | std::views::filter(IsHit);
  if (hits.empty()) return pixels;
  const auto [nearest, farthest] = std::ranges::minmax(hits);
  const double range = (1.0 / nearest) - (1.0 / farthest);
  for (size_t index = 0; index < depths.size(); ++index) {
    if (!IsHit(depths[index])) continue;
    // By inverse depth, or a floor that runs to the horizon would take all of the range.
    const double nearness = range > 0 ? ((1.0 / depths[index]) - (1.0 / farthest)) / range : 1;
    const double place = nearness * (kFarToNear.size() - 1);
    const size_t stop = std::min(static_cast<size_t>(place), kFarToNear.size() - 2);
    for (size_t channel = 0; channel < 3; ++channel) {
      pixels[index][channel] = std::lround(
          std::lerp(kFarToNear[stop][channel], kFarToNear[stop + 1][channel], place - stop));
    }
  }
  return pixels;
}

Rgb ShadeLabel(int32_t label) {
  if (label == -1) return kNothing;
  // Steps of the golden ratio keep any run of labels apart in hue. Those that come closest are 5, 8
  // or 13 apart, and so differ in lightness.
  const double hue = (label * std::numbers::phi) + 0.6;
  const double lightness = 95 + (35 * (static_cast<uint32_t>(label) % 3));
  const auto channel = [&](double phase) -> uint8_t {
    return std::lround(lightness + (90 * std::cos(2 * std::numbers::pi * (hue - phase))));
  };
  return {channel(0), channel(1.0 / 3), channel(2.0 / 3)};
}

// Lays out `data` as pixels of one type, which `shade` turns into colours.
template <typename Pixel>
absl::StatusOr<Picture> MakeSheetOf(const Grid& grid, std::span<const std::byte> data, auto shade) {
  std::vector<Pixel> pixels(grid.pictures * grid.height * grid.width);
  KILN_ASSIGN_OR_RETURN(const ByteRange shown,
                        ByteRange::Within({.name = "the output", .size_bytes = data.size()}, 0,
                                          pixels.size() * sizeof(Pixel), "a contact sheet"));
  std::memcpy(pixels.data(), data.data(), shown.size());
  return Arrange(grid, shade(pixels));
}

}  // namespace

absl::StatusOr<Picture> MakeContactSheet(std::string_view dtype, std::span<const uint64_t> shape,
                                         std::span<const std::byte> data) {
  if (shape.size() >= 3 && !std::ranges::contains(shape, 0U)) {
    const Grid grid = FitGrid(shape[0], shape[1], shape[2]);
    if (dtype == "uint8" && shape.size() == 4 && shape[3] == 3) {
      return MakeSheetOf<Rgb>(grid, data, std::identity());
    }
    if (dtype == "float32" && shape.size() == 3) return MakeSheetOf<float>(grid, data, ShadeDepths);
    if (dtype == "int32" && shape.size() == 3) {
      return MakeSheetOf<int32_t>(
          grid, data, std::views::transform(ShadeLabel) | std::ranges::to<std::vector>());
    }
  }
  return InvalidArgument("a contact sheet cannot show {} [{}]", dtype, absl::StrJoin(shape, ", "));
}

}  // namespace kiln::cli
