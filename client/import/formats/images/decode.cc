#include "client/import/formats/images/decode.h"

#include <algorithm>
#include <memory>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <png.h>
#include <turbojpeg.h>

namespace kiln {
namespace {

absl::StatusOr<Image> BlankImage(uint32_t width, uint32_t height) {
  const uint64_t pixels = uint64_t{width} * height;
  if (std::max(width, height) > Image::kMaxSide || pixels > Image::kMaxPixels) {
    return InvalidArgument("it is {}x{}, but the limits are {} pixels a side and {} in all", width,
                           height, Image::kMaxSide, Image::kMaxPixels);
  }
  return Image{.width = width, .height = height, .pixels = std::vector<Rgba>(pixels)};
}

// What libpng's callbacks share.
struct PngInput {
  std::string_view rest;
  std::string error;
};

void ReadPngBytes(png_structp png, png_bytep destination, size_t size) {
  std::string_view& rest = static_cast<PngInput*>(png_get_io_ptr(png))->rest;
  if (size > rest.size()) png_error(png, "it is cut short");
  rest.remove_prefix(rest.copy(reinterpret_cast<char*>(destination), size));
}

void FailPng(png_structp png, png_const_charp message) {
  static_cast<PngInput*>(png_get_error_ptr(png))->error = message;
  png_longjmp(png, 1);
}

// libpng fails by a long jump to here, so `calls` must hold nothing that has a destructor.
bool TryPng(png_structp png, const auto& calls) {
  if (setjmp(png_jmpbuf(png)) != 0) return false;  // NOLINT(*-setjmp-longjmp)
  calls();
  return true;
}

// libpng's simplified interface would apply the file's gamma.
absl::StatusOr<Image> DecodePng(std::string_view bytes) {
  PngInput input = {.rest = bytes};
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &input, FailPng,
                                           /*warn_fn=*/[](png_structp, png_const_charp) {});
  png_infop info = png_create_info_struct(png);
  const absl::Cleanup destroy = [&] { png_destroy_read_struct(&png, &info, nullptr); };
  if (info == nullptr) return ResourceExhausted("cannot start libpng");
  const auto damaged = [&] { return InvalidArgument("it is a damaged PNG: {}", input.error); };

  png_set_read_fn(png, &input, ReadPngBytes);
  if (!TryPng(png, [&] { png_read_info(png, info); })) return damaged();
  KILN_ASSIGN_OR_RETURN(
      Image image, BlankImage(png_get_image_width(png, info), png_get_image_height(png, info)));
  std::vector<png_bytep> rows(image.height);
  for (size_t row = 0; row < rows.size(); ++row) rows[row] = image.pixels[row * image.width].data();
  const auto read_as_rgba = [&] {
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, 255, PNG_FILLER_AFTER);
    png_read_image(png, rows.data());
  };
  if (!TryPng(png, read_as_rgba)) return damaged();
  return image;
}

absl::StatusOr<Image> DecodeJpeg(std::string_view bytes) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> owner(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  tjhandle jpeg = owner.get();
  if (jpeg == nullptr) return ResourceExhausted("cannot start libjpeg-turbo");
  const auto check = [&](int result) {
    const std::string_view message = tj3GetErrorStr(jpeg);
    // Its other warnings are of faults that cameras make, and that leave the picture whole.
    const bool harmless = tj3GetErrorCode(jpeg) == TJERR_WARNING &&
                          !absl::StrContainsIgnoreCase(message, "premature");
    return result == 0 || harmless ? absl::OkStatus()
                                   : InvalidArgument("cannot read it as JPEG: {}", message);
  };

  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  KILN_RETURN_IF_ERROR(check(tj3DecompressHeader(jpeg, data, bytes.size())));
  const int width = tj3Get(jpeg, TJPARAM_JPEGWIDTH);
  const int height = tj3Get(jpeg, TJPARAM_JPEGHEIGHT);
  if (width <= 0 || height <= 0) return InvalidArgument("it is a JPEG that holds no picture");
  KILN_ASSIGN_OR_RETURN(Image image, BlankImage(width, height));
  KILN_RETURN_IF_ERROR(check(
      tj3Decompress8(jpeg, data, bytes.size(), image.pixels[0].data(), /*pitch=*/0, TJPF_RGBA)));
  return image;
}

}  // namespace

absl::StatusOr<Image> DecodeImage(std::string_view bytes, LoadContext& context) {
  const bool is_png = bytes.starts_with("\x89PNG");
  if (!is_png && !bytes.starts_with("\xFF\xD8"))
    return InvalidArgument("it is neither PNG nor JPEG");
  KILN_ASSIGN_OR_RETURN(Image image, is_png ? DecodePng(bytes) : DecodeJpeg(bytes));
  KILN_RETURN_IF_ERROR(context.Reserve(kPixels, image.pixels.size()));
  return image;
}

}  // namespace kiln
