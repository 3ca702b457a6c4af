#include <algorithm>
#include <array>
#include <cstdlib>

#include "client/import/formats/images/decoders.h"
#include "client/import/formats/images/pixels.h"
#include "client/import/formats/parsing/byte_reader.h"

namespace kiln::images {
namespace {

enum BmpCompression : uint8_t { kRaw, kRuns8, kRuns4, kMasks, kMasksWithAlpha = 6 };

struct BmpHeader {
  uint32_t pixels_offset = 0;
  int64_t width = 0;
  // Negative if the top row comes first.
  int64_t height = 0;
  uint16_t bits = 0;
  uint32_t compression = kRaw;
  // Of red, green, blue and alpha.
  std::array<uint32_t, 4> masks = {};
  std::array<Rgba, 256> palette = {};
};

BmpHeader TakeBmpHeader(ByteReader& file) {
  constexpr uint32_t kOldestBytes = 12;
  BmpHeader header;
  file.TakeBytes(10);
  header.pixels_offset = file.Take<uint32_t>();
  const auto size = file.Take<uint32_t>();
  const bool is_oldest = size == kOldestBytes;
  // Later versions only add fields, so those that it lacks read as zero.
  ByteReader fields(file.TakeBytes(size - sizeof(size)));
  header.width = is_oldest ? fields.Take<uint16_t>() : fields.Take<int32_t>();
  header.height = is_oldest ? fields.Take<uint16_t>() : fields.Take<int32_t>();
  fields.Take<uint16_t>();  // Planes.
  header.bits = fields.Take<uint16_t>();
  header.compression = fields.Take<uint32_t>();
  fields.TakeBytes(20);  // Sizes and counts that follow from the rest.

  if (header.compression == kMasks || header.compression == kMasksWithAlpha) {
    ByteReader& holder = fields.rest().empty() ? file : fields;
    const size_t count = &holder == &file && header.compression == kMasks ? 3 : 4;
    std::generate_n(header.masks.begin(), count, [&] { return holder.Take<uint32_t>(); });
  } else if (header.bits == 16) {
    header.masks = {0x7C00, 0x3E0, 0x1F, 0};
  } else {
    header.masks = {0xFF0000, 0xFF00, 0xFF, 0xFF000000};
  }
  ByteReader entries(file.rest());
  for (Rgba& color : header.palette) {
    const auto [blue, green, red] = entries.Take<std::array<uint8_t, 3>>();
    color = {red, green, blue, kOpaque<uint8_t>};
    entries.TakeBytes(is_oldest ? 0 : 1);
  }
  return header;
}

// The value at `index` among those of `bits` bits each, which start at a byte's top.
uint8_t PackedAt(std::string_view bytes, size_t index, int bits) {
  const size_t end = (index + 1) * bits;
  return (static_cast<uint8_t>(bytes[(end - 1) / 8]) >> (-end % 8)) & ((1 << bits) - 1);
}

bool TakeBmpRows(ByteReader& reader, const BmpHeader& header, Image& image) {
  const size_t row_bytes = ((image.width * header.bits) + 7) / 8;
  for (size_t y = 0; y < image.height; ++y) {
    if (y > 0) reader.TakeBytes(-row_bytes % 4);
    const std::string_view row = reader.TakeBytes(row_bytes);
    if (reader.is_cut_short()) return false;
    for (size_t x = 0; Rgba& pixel : RowOf(image, y)) {
      if (header.bits <= 8) {
        pixel = header.palette[PackedAt(row, x++, header.bits)];
        continue;
      }
      const size_t size = header.bits / 8;
      const auto packed = ByteReader(row.substr(size * x++, size)).Take<uint32_t>();
      std::ranges::transform(header.masks, pixel.begin(),
                             [&](uint32_t mask) { return ByteUnder(packed, mask); });
    }
  }
  return true;
}

bool TakeBmpRuns(ByteReader& reader, const BmpHeader& header, Image& image) {
  enum Escape : uint8_t { kEndRow, kEndImage, kMove };
  std::ranges::fill(image.pixels, header.palette[0]);
  size_t x = 0;
  size_t y = 0;
  // The values in `packed` repeat as often as is needed.
  const auto put = [&](std::string_view packed, size_t count) {
    for (size_t index = 0; index < count && x < image.width; ++index) {
      const size_t place = index % (packed.size() * 8 / header.bits);
      RowOf(image, y)[x++] = header.palette[PackedAt(packed, place, header.bits)];
    }
  };
  while (y < image.height) {
    const auto count = reader.Take<uint8_t>();
    const std::string_view second = reader.TakeBytes(1);
    if (reader.is_cut_short()) return false;
    const uint8_t escape = second[0];
    if (count > 0) {
      put(second, count);
    } else if (escape == kEndImage) {
      break;
    } else if (escape == kEndRow) {
      x = 0;
      ++y;
    } else if (escape == kMove) {
      x += reader.Take<uint8_t>();
      y += reader.Take<uint8_t>();
    } else {
      const std::string_view literal = reader.TakeBytes(((escape * header.bits) + 15) / 16 * 2);
      if (reader.is_cut_short()) return false;
      put(literal, escape);
    }
  }
  return true;
}

}  // namespace

absl::StatusOr<AnyImage> DecodeBmp(std::string_view bytes, LoadContext& context) {
  ByteReader file(bytes);
  const BmpHeader header = TakeBmpHeader(file);
  if (file.is_cut_short()) return InvalidArgument("it is cut short");
  const bool has_runs = (header.compression == kRuns8 && header.bits == 8) ||
                        (header.compression == kRuns4 && header.bits == 4);
  const bool has_rows = std::ranges::contains(std::array{1, 2, 4, 8, 16, 24, 32}, header.bits) &&
                        (header.compression == kRaw || header.compression == kMasks ||
                         header.compression == kMasksWithAlpha);
  if (!has_runs && !has_rows) {
    return InvalidArgument("compression {} of {} bits a pixel is not supported", header.compression,
                           header.bits);
  }
  KILN_ASSIGN_OR_RETURN(Image image, NewImage(header.width, std::abs(header.height), context));
  ByteReader pixels(bytes);
  pixels.TakeBytes(header.pixels_offset);
  if (!(has_runs ? TakeBmpRuns : TakeBmpRows)(pixels, header, image)) {
    return InvalidArgument("it is cut short");
  }
  if (header.height > 0) FlipRows(image);
  if (HasZeroAlpha(image)) MakeOpaque(image);
  return image;
}

}  // namespace kiln::images
