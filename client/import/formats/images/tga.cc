#include <algorithm>
#include <vector>

#include "client/import/formats/images/decoders.h"
#include "client/import/formats/images/pixels.h"
#include "client/import/formats/parsing/byte_reader.h"

namespace kiln::images {
namespace {

struct TgaHeader {
  enum Kind : uint8_t { kPalette = 1, kColor = 2, kGrey = 3 };

  explicit TgaHeader(ByteReader& reader) {
    const auto title_bytes = reader.Take<uint8_t>();
    has_palette = reader.Take<uint8_t>();
    const auto type = reader.Take<uint8_t>();
    kind = type & ~8;
    has_runs = (type & 8) != 0;
    first_entry = reader.Take<uint16_t>();
    entries = reader.Take<uint16_t>();
    entry_bits = reader.Take<uint8_t>();
    reader.Take<uint32_t>();  // Its place on a screen.
    width = reader.Take<uint16_t>();
    height = reader.Take<uint16_t>();
    pixel_bits = reader.Take<uint8_t>();
    const auto descriptor = reader.Take<uint8_t>();
    from_right = (descriptor & 0x10) != 0;
    from_top = (descriptor & 0x20) != 0;
    reader.TakeBytes(title_bytes);
  }

  uint8_t has_palette, kind, entry_bits, pixel_bits;
  uint16_t first_entry, entries, width, height;
  bool has_runs, from_right, from_top;
};

bool IsTgaColorSize(int bits) { return bits == 15 || bits == 16 || bits == 24 || bits == 32; }

Rgba TakeTgaColor(ByteReader& reader, int bits) {
  if (bits <= 16) {
    const auto packed = reader.Take<uint16_t>();
    return {ByteUnder(packed, 0x7C00), ByteUnder(packed, 0x3E0), ByteUnder(packed, 0x1F),
            kOpaque<uint8_t>};
  }
  const auto [blue, green, red] = reader.Take<std::array<uint8_t, 3>>();
  return {red, green, blue, bits == 32 ? reader.Take<uint8_t>() : kOpaque<uint8_t>};
}

Rgba TakeTgaPixel(ByteReader& reader, const TgaHeader& header, std::span<const Rgba> palette) {
  if (header.kind == TgaHeader::kColor) return TakeTgaColor(reader, header.pixel_bits);
  const bool is_wide = header.pixel_bits == 16;
  if (header.kind == TgaHeader::kGrey) {
    const auto grey = reader.Take<uint8_t>();
    return {grey, grey, grey, is_wide ? reader.Take<uint8_t>() : kOpaque<uint8_t>};
  }
  const size_t index = is_wide ? reader.Take<uint16_t>() : reader.Take<uint8_t>();
  return index < palette.size() ? palette[index] : Rgba{0, 0, 0, kOpaque<uint8_t>};
}

// Whether it has an extension area, in which it says that its fourth channel is not alpha.
bool DeniesAlpha(std::string_view bytes) {
  using std::string_view_literals::operator""sv;
  constexpr std::string_view kSignature = "TRUEVISION-XFILE.\0"sv;
  constexpr size_t kFooterBytes = 8 + kSignature.size();
  constexpr size_t kAlphaKindOffset = 494;
  if (bytes.size() < kFooterBytes || !bytes.ends_with(kSignature)) return false;
  const size_t area = ByteReader(bytes.substr(bytes.size() - kFooterBytes)).Take<uint32_t>();
  return area != 0 && area + kAlphaKindOffset < bytes.size() && bytes[area + kAlphaKindOffset] == 0;
}

}  // namespace

bool LooksLikeTga(std::string_view bytes) {
  ByteReader reader(bytes);
  const TgaHeader header(reader);
  if (reader.is_cut_short() || header.has_palette > 1) return false;
  if (header.kind == TgaHeader::kColor) return IsTgaColorSize(header.pixel_bits);
  const bool has_entries = header.has_palette == 1 && IsTgaColorSize(header.entry_bits);
  return (header.pixel_bits == 8 || header.pixel_bits == 16) &&
         (header.kind == TgaHeader::kGrey || (header.kind == TgaHeader::kPalette && has_entries));
}

absl::StatusOr<AnyImage> DecodeTga(std::string_view bytes, LoadContext& context) {
  ByteReader reader(bytes);
  const TgaHeader header(reader);
  KILN_ASSIGN_OR_RETURN(Image image, NewImage(header.width, header.height, context));
  std::vector<Rgba> palette(header.first_entry);
  for (int entry = 0; header.has_palette == 1 && entry < header.entries; ++entry) {
    palette.push_back(TakeTgaColor(reader, header.entry_bits));
  }
  const auto take = [&] { return TakeTgaPixel(reader, header, palette); };
  for (std::span rest = image.pixels; !rest.empty();) {
    const uint8_t packet = header.has_runs ? reader.Take<uint8_t>() : 0x7F;
    const std::span run = rest.first(std::min<size_t>((packet & 0x7F) + 1, rest.size()));
    if ((packet & 0x80) != 0) {
      std::ranges::fill(run, take());
    } else {
      std::ranges::generate(run, take);
    }
    if (reader.is_cut_short()) return InvalidArgument("it is cut short");
    rest = rest.subspan(run.size());
  }
  if (!header.from_top) FlipRows(image);
  if (header.from_right) FlipColumns(image);
  if (DeniesAlpha(bytes) || HasZeroAlpha(image)) MakeOpaque(image);
  return image;
}

}  // namespace kiln::images
