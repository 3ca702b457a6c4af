#include <algorithm>
#include <array>
#include <string>

#include <Imath/half.h>
#include <zstd.h>

#include "client/import/formats/images/decoders.h"
#include "client/import/formats/images/pixels.h"
#include "client/import/formats/parsing/byte_reader.h"

namespace kiln::images {
namespace {

// As the file has it, with the place of its first level.
struct Ktx2Header {
  enum Supercompression : uint8_t { kNone = 0, kZstandard = 2 };

  std::array<char, 12> signature;
  uint32_t format, type_bytes, width, height, depth, layers, faces, levels, supercompression;
  uint32_t description_offset, description_bytes, values_offset, values_bytes;
  uint64_t global_offset, global_bytes;
  uint64_t level_offset, level_bytes, level_plain_bytes;
};

// One of Vulkan's formats that is not compressed.
struct PlainFormat {
  uint32_t number;
  // In the order of memory.
  std::string_view channels;
  absl::StatusOr<AnyImage> (*read)(std::string_view, const Ktx2Header&, std::string_view,
                                   LoadContext&);
};

std::string_view PartOf(std::string_view file, uint64_t offset, uint64_t size) {
  return file.substr(std::min<uint64_t>(offset, file.size()), size);
}

template <typename Stored, typename Channel = Stored>
absl::StatusOr<AnyImage> ReadPlainKtx2(std::string_view file, const Ktx2Header& header,
                                       std::string_view channels, LoadContext& context) {
  KILN_ASSIGN_OR_RETURN(ImageOf<Channel> image,
                        NewImage<Channel>(header.width, std::max(header.height, 1U), context));
  const size_t size = image.pixels.size() * channels.size() * sizeof(Stored);
  std::string_view level = PartOf(file, header.level_offset, header.level_bytes);
  std::string plain;
  if (header.supercompression == Ktx2Header::kZstandard) {
    plain.resize(size);
    const size_t result = ZSTD_decompress(plain.data(), size, level.data(), level.size());
    level = result == size ? std::string_view(plain) : "";
  } else if (header.supercompression != Ktx2Header::kNone) {
    return InvalidArgument("its supercompression {} is not supported", header.supercompression);
  }
  if (level.size() < size) return InvalidArgument("it is damaged or cut short");
  ByteReader reader(level);
  for (PixelOf<Channel>& pixel : image.pixels) {
    pixel[3] = kOpaque<Channel>;
    for (const char name : channels)
      pixel[std::string_view("rgba").find(name)] = reader.Take<Stored>();
  }
  return image;
}

// UNORM and SRGB of 8 bits, UNORM of 16, and floats.
constexpr auto kPlainFormats = std::to_array<PlainFormat>({
    {9, "r", ReadPlainKtx2<uint8_t>},      {15, "r", ReadPlainKtx2<uint8_t>},
    {16, "rg", ReadPlainKtx2<uint8_t>},    {22, "rg", ReadPlainKtx2<uint8_t>},
    {23, "rgb", ReadPlainKtx2<uint8_t>},   {29, "rgb", ReadPlainKtx2<uint8_t>},
    {30, "bgr", ReadPlainKtx2<uint8_t>},   {36, "bgr", ReadPlainKtx2<uint8_t>},
    {37, "rgba", ReadPlainKtx2<uint8_t>},  {43, "rgba", ReadPlainKtx2<uint8_t>},
    {44, "bgra", ReadPlainKtx2<uint8_t>},  {50, "bgra", ReadPlainKtx2<uint8_t>},
    {70, "r", ReadPlainKtx2<uint16_t>},    {76, "r", ReadPlainKtx2<half, float>},
    {77, "rg", ReadPlainKtx2<uint16_t>},   {83, "rg", ReadPlainKtx2<half, float>},
    {84, "rgb", ReadPlainKtx2<uint16_t>},  {90, "rgb", ReadPlainKtx2<half, float>},
    {91, "rgba", ReadPlainKtx2<uint16_t>}, {97, "rgba", ReadPlainKtx2<half, float>},
    {100, "r", ReadPlainKtx2<float>},      {103, "rg", ReadPlainKtx2<float>},
    {106, "rgb", ReadPlainKtx2<float>},    {109, "rgba", ReadPlainKtx2<float>},
});

// Empty if it has none.
std::string_view ValueOf(std::string_view values, std::string_view key) {
  for (ByteReader reader(values); !reader.rest().empty();) {
    const auto size = reader.Take<uint32_t>();
    const std::string_view entry = reader.TakeBytes(size);
    if (entry.substr(0, entry.find('\0')) == key) return PartOf(entry, key.size() + 1, size);
    reader.TakeBytes(-size % 4);
  }
  return {};
}

template <typename Channel>
void ApplyKtx2Values(std::string_view values, ImageOf<Channel>& image) {
  const std::string_view orientation = ValueOf(values, "KTXorientation");
  if (orientation.contains('l')) FlipColumns(image);
  if (orientation.contains('u')) FlipRows(image);
  const std::string_view swizzle = ValueOf(values, "KTXswizzle").substr(0, 4);
  for (PixelOf<Channel>& pixel : image.pixels) {
    const PixelOf<Channel> stored = pixel;
    for (size_t index = 0; index < swizzle.size(); ++index) {
      const size_t from = std::string_view("rgba").find(swizzle[index]);
      pixel[index] = from < 4 ? stored[from] : (swizzle[index] == '1' ? kOpaque<Channel> : 0);
    }
  }
}

}  // namespace

absl::StatusOr<AnyImage> DecodeKtx2(std::string_view bytes, LoadContext& context) {
  ByteReader reader(bytes);
  const auto header = reader.Take<Ktx2Header>();
  if (reader.is_cut_short()) return InvalidArgument("it is cut short");
  if (std::max({header.depth, header.layers, header.faces}) > 1) {
    return InvalidArgument("it is a cube, an array or a volume, and not one picture");
  }
  const auto* plain = std::ranges::find(kPlainFormats, header.format, &PlainFormat::number);
  absl::StatusOr<AnyImage> image = plain != kPlainFormats.end()
                                       ? plain->read(bytes, header, plain->channels, context)
                                       : DecodeBasis(bytes, context);
  if (!image.ok()) {
    return header.format == 0 ? image
                              : InContext(Format("VkFormat {}", header.format), image.status());
  }
  const std::string_view values = PartOf(bytes, header.values_offset, header.values_bytes);
  std::visit([&](auto& held) { ApplyKtx2Values(values, held); }, *image);
  return image;
}

}  // namespace kiln::images
