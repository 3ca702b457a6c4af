#include <algorithm>
#include <array>
#include <memory>
#include <string>

#include <turbojpeg.h>

#include "client/import/formats/images/decoders.h"
#include "client/import/formats/images/pixels.h"

namespace kiln::images {
namespace {

// From libjpeg's warnings of faults that cameras make, and that leave the picture whole.
constexpr std::array kHarmless = {
    "extraneous bytes", "end of data segment",   "JFIF revision",         "thumbnail",
    "ICC marker",       "Adobe color transform", "Invalid SOS parameters"};

}  // namespace

absl::StatusOr<AnyImage> DecodeJpeg(std::string_view bytes, LoadContext& context) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> owner(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  tjhandle jpeg = owner.get();
  if (jpeg == nullptr) return ResourceExhausted("cannot start libjpeg-turbo");
  std::string complaint;
  const auto check = [&](int result) {
    if (result == 0) return absl::OkStatus();
    complaint = tj3GetErrorStr(jpeg);
    const bool harmless =
        tj3GetErrorCode(jpeg) == TJERR_WARNING &&
        std::ranges::any_of(kHarmless, [&](auto words) { return complaint.contains(words); });
    return harmless ? absl::OkStatus() : absl::InvalidArgumentError(complaint);
  };

  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  KILN_RETURN_IF_ERROR(check(tj3DecompressHeader(jpeg, data, bytes.size())));
  KILN_ASSIGN_OR_RETURN(Image image, NewImage(tj3Get(jpeg, TJPARAM_JPEGWIDTH),
                                              tj3Get(jpeg, TJPARAM_JPEGHEIGHT), context));
  const int space = tj3Get(jpeg, TJPARAM_COLORSPACE);
  const bool has_inks = space == TJCS_CMYK || space == TJCS_YCCK;
  KILN_RETURN_IF_ERROR(check(tj3Decompress8(jpeg, data, bytes.size(), image.pixels[0].data(),
                                            /*pitch=*/0, has_inks ? TJPF_CMYK : TJPF_RGBA)));
  // Some encoders drop the last few bits. Where whole blocks are missing, they come out grey.
  if (complaint.contains("end of data segment") && image.pixels.back()[1] == 128) {
    return absl::InvalidArgumentError(complaint);
  }
  if (!has_inks) return image;
  // Adobe's files hold what each ink lets through.
  for (Rgba& pixel : image.pixels) {
    for (int channel = 0; channel < 3; ++channel) {
      pixel[channel] = ((pixel[channel] * pixel[3]) + 127) / 255;
    }
    pixel[3] = kOpaque<uint8_t>;
  }
  return image;
}

}  // namespace kiln::images
