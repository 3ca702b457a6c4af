#include <algorithm>
#include <cmath>
#include <vector>

#include "base/text.h"
#include "client/import/formats/images/decoders.h"
#include "client/import/formats/images/pixels.h"
#include "client/import/formats/parsing/byte_reader.h"
#include "client/import/formats/parsing/words.h"

namespace kiln::images {
namespace {

// Three mantissas, and the exponent that they share.
using Rgbe = std::array<uint8_t, 4>;

// Each of the four bytes in turn, as runs and literals.
bool TakePlanes(ByteReader& reader, std::span<Rgbe> row) {
  for (int plane = 0; plane < 4; ++plane) {
    for (std::span rest = row; !rest.empty();) {
      const auto code = reader.Take<uint8_t>();
      const bool repeats = code > 128;
      const size_t count = repeats ? code - 128 : code;
      if (count == 0 || count > rest.size()) return false;
      const uint8_t repeated = repeats ? reader.Take<uint8_t>() : 0;
      for (Rgbe& pixel : rest.first(count)) {
        pixel[plane] = repeats ? repeated : reader.Take<uint8_t>();
      }
      rest = rest.subspan(count);
    }
  }
  return true;
}

// Whole pixels, of which 1, 1, 1, N repeats the last. Several of those are the digits of a count.
bool TakeWholePixels(ByteReader& reader, std::span<Rgbe> row) {
  int shift = 0;
  for (size_t x = 0; x < row.size();) {
    const auto pixel = reader.Take<Rgbe>();
    if (x == 0 || pixel[0] != 1 || pixel[1] != 1 || pixel[2] != 1) {
      row[x++] = pixel;
      shift = 0;
      continue;
    }
    const size_t count = size_t{pixel[3]} << shift;
    if (shift > 8 || count > row.size() - x) return false;
    std::ranges::fill(row.subspan(x, count), row[x - 1]);
    x += count;
    shift += 8;
  }
  return true;
}

bool TakeScanline(ByteReader& reader, std::span<Rgbe> row) {
  const Rgbe marker = {2, 2, static_cast<uint8_t>(row.size() >> 8),
                       static_cast<uint8_t>(row.size())};
  if (ByteReader(reader).Take<Rgbe>() != marker) return TakeWholePixels(reader, row);
  reader.Take<Rgbe>();
  return TakePlanes(reader, row);
}

}  // namespace

absl::StatusOr<AnyImage> DecodeRadiance(std::string_view bytes, LoadContext& context) {
  for (std::string_view line; !(line = Trimmed(TakeLine(bytes))).empty();) {
    if (line.starts_with("FORMAT=") && !line.ends_with("rgbe")) {
      return InvalidArgument("{} is not supported, only RGBE", Quoted(line));
    }
  }
  std::string_view sizes = TakeLine(bytes);
  const std::string_view rows = TakeWord(sizes);
  KILN_ASSIGN_OR_RETURN(const int64_t height, TakeInteger(sizes));
  const std::string_view columns = TakeWord(sizes);
  KILN_ASSIGN_OR_RETURN(const int64_t width, TakeInteger(sizes));
  if (!rows.ends_with('Y')) return InvalidArgument("it is stored by columns, and not by rows");

  KILN_ASSIGN_OR_RETURN(ImageOf<float> image, NewImage<float>(width, height, context));
  ByteReader reader(bytes);
  std::vector<Rgbe> row(image.width);
  for (size_t y = 0; y < image.height; ++y) {
    if (!TakeScanline(reader, row) || reader.is_cut_short()) {
      return InvalidArgument("it is damaged or cut short, in row {} of {}", y + 1, image.height);
    }
    std::ranges::transform(row, RowOf(image, y).begin(), [](const Rgbe& pixel) {
      const float unit = pixel[3] == 0 ? 0 : std::ldexp(1.0F, pixel[3] - 136);
      return PixelOf<float>{pixel[0] * unit, pixel[1] * unit, pixel[2] * unit, 1};
    });
  }
  if (rows.starts_with('+')) FlipRows(image);
  if (columns.starts_with('-')) FlipColumns(image);
  return image;
}

}  // namespace kiln::images
