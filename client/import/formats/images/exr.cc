#include <array>
#include <exception>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include <OpenEXR/ImfChannelList.h>
#include <OpenEXR/ImfFrameBuffer.h>
#include <OpenEXR/ImfHeader.h>
#include <OpenEXR/ImfIO.h>
#include <OpenEXR/ImfInputFile.h>
#include <OpenEXR/ImfRgbaFile.h>

#include "base/text.h"
#include "client/import/formats/images/decoders.h"
#include "client/import/formats/images/pixels.h"

namespace kiln::images {
namespace {

// OpenEXR's own stream over a string hides a read that falls short.
class ExrStream : public Imf::IStream {
 public:
  explicit ExrStream(std::string_view bytes) : IStream("image"), bytes_(bytes) {}

  bool isStatelessRead() const override { return true; }
  int64_t size() override { return std::ssize(bytes_); }
  int64_t read(void* destination, uint64_t size, uint64_t offset) override {
    return offset > bytes_.size() ? 0 : bytes_.copy(static_cast<char*>(destination), size, offset);
  }

  bool read(char* destination, int size) override {
    if (read(destination, size, place_) < size) throw std::out_of_range("it is cut short");
    place_ += size;
    return place_ < bytes_.size();
  }
  uint64_t tellg() override { return place_; }
  void seekg(uint64_t place) override { place_ = place; }

 private:
  std::string_view bytes_;
  uint64_t place_ = 0;
};

// The names of those that are red, green, blue and alpha; or of one that is grey, and alpha.
absl::StatusOr<std::vector<std::string>> ChooseChannels(const Imf::ChannelList& channels) {
  std::set<std::string> layers;
  channels.layers(layers);
  std::vector<std::string> prefixes = {""};
  for (const std::string& layer : layers) prefixes.push_back(layer + ".");
  for (const std::string& at : prefixes) {
    const auto has = [&](const char* name) { return channels.findChannel(at + name) != nullptr; };
    if (has("G") || (has("R") && has("B"))) return {{at + "R", at + "G", at + "B", at + "A"}};
    if (has("Y")) return {{at + "Y", at + "A"}};
  }
  auto first = channels.begin();
  if (first == channels.end() || ++channels.begin() != channels.end()) {
    return InvalidArgument("it has neither R, G and B, nor Y, nor just one channel");
  }
  return std::vector<std::string>{first.name(), "no alpha"};
}

// OpenEXR converts luminance and chroma only through this interface, which has only halves.
void ReadChroma(Imf::IStream& stream, ImageOf<float>& image) {
  Imf::RgbaInputFile file(stream);
  const Imath::Box2i window = file.dataWindow();
  std::vector<Imf::Rgba> halves(image.pixels.size());
  file.setFrameBuffer(Imf::ComputeBasePointer(halves.data(), window), 1, image.width);
  file.readPixels(window.min.y, window.max.y);
  std::ranges::transform(halves, image.pixels.begin(), [](const Imf::Rgba& pixel) {
    return PixelOf<float>{pixel.r, pixel.g, pixel.b, pixel.a};
  });
}

absl::StatusOr<AnyImage> ReadExr(Imf::IStream& stream, LoadContext& context) {
  Imf::InputFile file(stream);
  const Imath::Box2i window = file.header().dataWindow();
  KILN_ASSIGN_OR_RETURN(ImageOf<float> image,
                        NewImage<float>(int64_t{window.max.x} - window.min.x + 1,
                                        int64_t{window.max.y} - window.min.y + 1, context));
  if (file.header().channels().findChannel("RY") != nullptr) {
    ReadChroma(stream, image);
    return image;
  }
  KILN_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                        ChooseChannels(file.header().channels()));
  Imf::FrameBuffer buffer;
  for (size_t index = 0; index < names.size(); ++index) {
    const bool is_alpha = index + 1 == names.size();
    buffer.insert(names[index],
                  Imf::Slice::Make(Imf::FLOAT, &image.pixels[0][is_alpha ? 3 : index], window,
                                   sizeof(PixelOf<float>), RowOf(image, 0).size_bytes(), 1, 1,
                                   /*fillValue=*/is_alpha ? 1 : 0));
  }
  file.setFrameBuffer(buffer);
  file.readPixels(window.min.y, window.max.y);
  if (names.size() == 2) {
    for (PixelOf<float>& pixel : image.pixels) pixel[1] = pixel[2] = pixel[0];
  }
  return image;
}

}  // namespace

absl::StatusOr<AnyImage> DecodeExr(std::string_view bytes, LoadContext& context) {
  try {
    ExrStream stream(bytes);
    return ReadExr(stream, context);
  } catch (const std::exception& error) {
    return absl::InvalidArgumentError(Printable(error.what()));
  }
}

}  // namespace kiln::images
