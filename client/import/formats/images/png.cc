#include <bit>
#include <string>
#include <vector>

#include <absl/cleanup/cleanup.h>
#include <png.h>

#include "client/import/formats/images/decoders.h"
#include "client/import/formats/images/pixels.h"

namespace kiln::images {
namespace {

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

template <typename Channel>
absl::StatusOr<AnyImage> ReadPngPixels(png_structp png, png_infop info, const PngInput& input,
                                       LoadContext& context) {
  KILN_ASSIGN_OR_RETURN(
      ImageOf<Channel> image,
      NewImage<Channel>(png_get_image_width(png, info), png_get_image_height(png, info), context));
  std::vector<png_bytep> rows(image.height);
  for (size_t row = 0; row < rows.size(); ++row) {
    rows[row] = reinterpret_cast<png_bytep>(RowOf(image, row).data());
  }
  const auto read_as_rgba = [&] {
    png_set_expand(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, kOpaque<Channel>, PNG_FILLER_AFTER);
    if (std::endian::native == std::endian::little) png_set_swap(png);
    png_read_image(png, rows.data());
  };
  if (!TryPng(png, read_as_rgba)) return absl::InvalidArgumentError(input.error);
  return image;
}

}  // namespace

// libpng's simplified interface would apply the file's gamma.
absl::StatusOr<AnyImage> DecodePng(std::string_view bytes, LoadContext& context) {
  PngInput input = {.rest = bytes};
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &input, FailPng,
                                           /*warn_fn=*/[](png_structp, png_const_charp) {});
  png_infop info = png_create_info_struct(png);
  const absl::Cleanup destroy = [&] { png_destroy_read_struct(&png, &info, nullptr); };
  if (info == nullptr) return ResourceExhausted("cannot start libpng");

  png_set_read_fn(png, &input, ReadPngBytes);
  if (!TryPng(png, [&] { png_read_info(png, info); })) {
    return absl::InvalidArgumentError(input.error);
  }
  return png_get_bit_depth(png, info) == 16 ? ReadPngPixels<uint16_t>(png, info, input, context)
                                            : ReadPngPixels<uint8_t>(png, info, input, context);
}

}  // namespace kiln::images
