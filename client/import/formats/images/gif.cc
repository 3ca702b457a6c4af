#include <absl/cleanup/cleanup.h>
#include <gif_lib.h>

#include "client/import/formats/images/decoders.h"
#include "client/import/formats/images/pixels.h"

namespace kiln::images {
namespace {

int ReadGifBytes(GifFileType* gif, GifByteType* destination, int size) {
  auto& rest = *static_cast<std::string_view*>(gif->UserData);
  const size_t count = rest.copy(reinterpret_cast<char*>(destination), size);
  rest.remove_prefix(count);
  return count;
}

absl::Status GifError(int code) {
  const char* text = GifErrorString(code);
  return absl::InvalidArgumentError(text != nullptr ? text : "it holds no picture");
}

}  // namespace

absl::StatusOr<AnyImage> DecodeGif(std::string_view bytes, LoadContext& context) {
  int error = 0;
  GifFileType* gif = DGifOpen(&bytes, ReadGifBytes, &error);
  if (gif == nullptr) return GifError(error);
  const absl::Cleanup close = [&] { DGifCloseFile(gif, &error); };
  KILN_ASSIGN_OR_RETURN(Image image, NewImage(gif->SWidth, gif->SHeight, context));
  if (DGifSlurp(gif) != GIF_OK || gif->ImageCount == 0) return GifError(gif->Error);

  const SavedImage& frame = gif->SavedImages[0];
  const GifImageDesc& place = frame.ImageDesc;
  const ColorMapObject* colors = place.ColorMap != nullptr ? place.ColorMap : gif->SColorMap;
  if (colors == nullptr) return InvalidArgument("it has no palette");
  GraphicsControlBlock control;
  DGifSavedExtensionToGCB(gif, 0, &control);
  for (int y = 0; y < std::min(place.Height, gif->SHeight - place.Top); ++y) {
    for (int x = 0; x < std::min(place.Width, gif->SWidth - place.Left); ++x) {
      const int index = frame.RasterBits[(int64_t{y} * place.Width) + x];
      const auto [red, green, blue] =
          index < colors->ColorCount ? colors->Colors[index] : GifColorType();
      const uint8_t alpha = index == control.TransparentColor ? 0 : kOpaque<uint8_t>;
      RowOf(image, place.Top + y)[place.Left + x] = {red, green, blue, alpha};
    }
  }
  return image;
}

}  // namespace kiln::images
