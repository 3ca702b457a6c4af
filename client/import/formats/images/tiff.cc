#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include <Imath/half.h>
#include <tiffio.h>

#include "base/text.h"
#include "client/import/formats/images/decoders.h"
#include "client/import/formats/images/pixels.h"

namespace kiln::images {
namespace {

// libtiff, reading from memory.
class TiffFile {
 public:
  explicit TiffFile(std::string_view bytes) : bytes_(bytes) {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), Note, &error_);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), Note, nullptr);
    tiff_.reset(TIFFClientOpenExt(
        "", "r", this, Read, /*write=*/Read, Seek, [](thandle_t) { return 0; },
        [](thandle_t self) -> toff_t { return Of(self).bytes_.size(); }, nullptr, nullptr,
        options.get()));
  }
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  // Null if it did not open.
  TIFF* get() const { return tiff_.get(); }
  absl::Status error() const { return absl::InvalidArgumentError(Printable(error_)); }

  template <typename Value = uint16_t>
  Value Field(uint32_t tag) const {
    Value value = 0;
    TIFFGetFieldDefaulted(get(), tag, &value);
    return value;
  }

 private:
  static TiffFile& Of(thandle_t self) { return *static_cast<TiffFile*>(self); }

  static int Note(TIFF* /*tiff*/, void* note, const char* /*module*/, const char* format,
                  va_list arguments) {
    std::array<char, 256> text = {};
    std::vsnprintf(text.data(), text.size(), format, arguments);
    if (note != nullptr) *static_cast<std::string*>(note) = text.data();
    return 1;
  }

  static tmsize_t Read(thandle_t self, void* destination, tmsize_t size) {
    TiffFile& file = Of(self);
    if (file.place_ > file.bytes_.size()) return 0;
    const size_t count = file.bytes_.copy(static_cast<char*>(destination), size, file.place_);
    file.place_ += count;
    return count;
  }

  static toff_t Seek(thandle_t self, toff_t offset, int whence) {
    TiffFile& file = Of(self);
    if (whence != SEEK_CUR) file.place_ = whence == SEEK_END ? file.bytes_.size() : 0;
    return file.place_ += offset;
  }

  std::string_view bytes_;
  toff_t place_ = 0;
  std::string error_ = "it is damaged or cut short";
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_ = {nullptr, TIFFClose};
};

// Fills each pixel's first `samples` channels, from strips or tiles, together or in planes.
template <typename Stored, typename Channel>
absl::Status ReadSamples(const TiffFile& file, size_t samples, ImageOf<Channel>& image,
                         LoadContext& context) {
  TIFF* tiff = file.get();
  const bool is_tiled = TIFFIsTiled(tiff) != 0;
  const bool has_planes = file.Field(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const size_t stride = has_planes ? 1 : file.Field(TIFFTAG_SAMPLESPERPIXEL);
  const size_t width = is_tiled ? file.Field<uint32_t>(TIFFTAG_TILEWIDTH) : image.width;
  const size_t height = is_tiled
                            ? file.Field<uint32_t>(TIFFTAG_TILELENGTH)
                            : std::min(file.Field<uint32_t>(TIFFTAG_ROWSPERSTRIP), image.height);
  if (std::min(width, height) == 0 || std::max(width, height) > kMaxSide) {
    return InvalidArgument("its blocks of {}x{} pixels are not possible", width, height);
  }
  KILN_RETURN_IF_ERROR(context.Reserve(kDecodedBytes, width * height * stride * sizeof(Stored)));
  std::vector<Stored> block(width * height * stride);

  const auto read = [&](size_t left, size_t top, size_t plane) {
    const size_t rows = std::min<size_t>(height, image.height - top);
    const tmsize_t size = width * rows * stride * sizeof(Stored);
    if (size != (is_tiled ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane),
                                                block.data(), size)
                          : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane),
                                                 block.data(), size))) {
      return false;
    }
    for (size_t y = 0; y < rows; ++y) {
      for (size_t x = 0; x < std::min<size_t>(width, image.width - left); ++x) {
        std::copy_n(&block[((y * width) + x) * stride], has_planes ? 1 : samples,
                    &RowOf(image, top + y)[left + x][plane]);
      }
    }
    return true;
  };
  for (size_t plane = 0; plane < (has_planes ? samples : 1); ++plane) {
    for (size_t top = 0; top < image.height; top += height) {
      for (size_t left = 0; left < image.width; left += width) {
        if (!read(left, top, plane)) return file.error();
      }
    }
  }
  return absl::OkStatus();
}

template <typename Channel>
void DivideByAlpha(PixelOf<Channel>& pixel) {
  if (pixel[3] == 0) return;
  for (Channel& value : std::span(pixel).first(3)) {
    const double straight = value * (double{kOpaque<Channel>} / pixel[3]);
    value =
        std::is_integral_v<Channel> ? std::min<double>(straight + 0.5, kOpaque<Channel>) : straight;
  }
}

// From the order in which the file has its rows and columns.
template <typename Channel>
AnyImage Upright(ImageOf<Channel> image, int orientation) {
  if (orientation >= ORIENTATION_LEFTTOP) {
    ImageOf<Channel> stored = image;
    std::swap(image.width, image.height);
    for (size_t y = 0; y < image.height; ++y) {
      for (size_t x = 0; x < image.width; ++x) RowOf(image, y)[x] = RowOf(stored, x)[y];
    }
    orientation -= ORIENTATION_LEFTTOP - ORIENTATION_TOPLEFT;
  }
  if (orientation == ORIENTATION_TOPRIGHT || orientation == ORIENTATION_BOTRIGHT) {
    FlipColumns(image);
  }
  if (orientation == ORIENTATION_BOTRIGHT || orientation == ORIENTATION_BOTLEFT) FlipRows(image);
  return image;
}

template <typename Channel>
absl::StatusOr<ImageOf<Channel>> NewTiffImage(const TiffFile& file, LoadContext& context) {
  return NewImage<Channel>(file.Field<uint32_t>(TIFFTAG_IMAGEWIDTH),
                           file.Field<uint32_t>(TIFFTAG_IMAGELENGTH), context);
}

// Grey or RGB, at its own precision.
template <typename Stored, typename Channel = Stored>
absl::StatusOr<AnyImage> ReadPlainTiff(const TiffFile& file, size_t colors, LoadContext& context) {
  KILN_ASSIGN_OR_RETURN(ImageOf<Channel> image, NewTiffImage<Channel>(file, context));
  const bool has_alpha = file.Field(TIFFTAG_SAMPLESPERPIXEL) > colors;
  KILN_RETURN_IF_ERROR(ReadSamples<Stored>(file, colors + (has_alpha ? 1 : 0), image, context));
  uint16_t extras = 0;
  uint16_t* kinds = nullptr;
  TIFFGetFieldDefaulted(file.get(), TIFFTAG_EXTRASAMPLES, &extras, &kinds);
  const bool is_multiplied = extras > 0 && kinds[0] == EXTRASAMPLE_ASSOCALPHA;
  const bool is_negative = file.Field(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_MINISWHITE;
  for (PixelOf<Channel>& pixel : image.pixels) {
    pixel[3] = has_alpha ? pixel[colors] : kOpaque<Channel>;
    if (is_negative) pixel[0] = kOpaque<Channel> - pixel[0];
    if (colors == 1) pixel[1] = pixel[2] = pixel[0];
    if (is_multiplied) DivideByAlpha(pixel);
  }
  return Upright(std::move(image), file.Field(TIFFTAG_ORIENTATION));
}

// Palettes, inks, YCbCr and the like, as libtiff converts them. That would round deeper images,
// and multiply alpha in.
absl::StatusOr<AnyImage> ReadConvertedTiff(const TiffFile& file, LoadContext& context) {
  KILN_ASSIGN_OR_RETURN(Image image, NewTiffImage<uint8_t>(file, context));
  const int orientation = file.Field(TIFFTAG_ORIENTATION);
  std::vector<uint32_t> packed(image.pixels.size());
  if (TIFFReadRGBAImageOriented(file.get(), image.width, image.height, packed.data(), orientation,
                                /*stop=*/1) == 0) {
    return file.error();
  }
  std::ranges::transform(packed, image.pixels.begin(), std::bit_cast<Rgba, uint32_t>);
  return Upright(std::move(image), orientation);
}

}  // namespace

absl::StatusOr<AnyImage> DecodeTiff(std::string_view bytes, LoadContext& context) {
  const TiffFile file(bytes);
  if (file.get() == nullptr) return file.error();
  const int photometric = file.Field(TIFFTAG_PHOTOMETRIC);
  const size_t colors = photometric == PHOTOMETRIC_RGB ? 3 : 1;
  if (photometric <= PHOTOMETRIC_RGB && file.Field(TIFFTAG_SAMPLESPERPIXEL) >= colors) {
    const auto holds = [&](int format, int bits) {
      return file.Field(TIFFTAG_SAMPLEFORMAT) == format &&
             file.Field(TIFFTAG_BITSPERSAMPLE) == bits;
    };
    if (holds(SAMPLEFORMAT_UINT, 8)) return ReadPlainTiff<uint8_t>(file, colors, context);
    if (holds(SAMPLEFORMAT_UINT, 16)) return ReadPlainTiff<uint16_t>(file, colors, context);
    if (holds(SAMPLEFORMAT_INT, 16)) return ReadPlainTiff<int16_t, float>(file, colors, context);
    if (holds(SAMPLEFORMAT_INT, 32)) return ReadPlainTiff<int32_t, float>(file, colors, context);
    if (holds(SAMPLEFORMAT_IEEEFP, 16)) return ReadPlainTiff<half, float>(file, colors, context);
    if (holds(SAMPLEFORMAT_IEEEFP, 32)) return ReadPlainTiff<float>(file, colors, context);
    if (holds(SAMPLEFORMAT_IEEEFP, 64)) return ReadPlainTiff<double, float>(file, colors, context);
  }
  return ReadConvertedTiff(file, context);
}

}  // namespace kiln::images
