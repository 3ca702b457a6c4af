#include "client/import/formats/images/image_library.h"

#include <system_error>

#include "base/text.h"
#include "client/import/reader/named_file.h"

namespace kiln {

absl::StatusOr<ImageLibrary::Shared> ImageLibrary::Find(const std::filesystem::path& folder,
                                                        std::string_view name, Transfer transfer) {
  const std::optional<std::filesystem::path> found = FindNamedFile(folder, name);
  if (!found) {
    context_.Warn(Format("the texture {} is left out: there is no such file", Quoted(name)));
    return nullptr;
  }
  std::error_code ignored;
  const std::filesystem::path path = std::filesystem::canonical(*found, ignored);
  LoadContext::Images& images = context_.images();
  if (const auto known = images.find({path, transfer}); known != images.end()) return known->second;
  const absl::StatusOr<std::string> bytes = ReadWholeFile(path, context_);
  if (!bytes.ok()) return InContext(ObjectName("texture", name), bytes.status());
  KILN_ASSIGN_OR_RETURN(Shared image, Decode(name, *bytes, transfer));
  for (const Transfer each : {Transfer::kSrgb, Transfer::kLinear}) {
    if (each == transfer || image == nullptr || !image->is_from_floats) {
      images[{path, each}] = image;
    }
  }
  return image;
}

absl::StatusOr<ImageLibrary::Shared> ImageLibrary::Decode(std::string_view name,
                                                          std::string_view bytes,
                                                          Transfer transfer) {
  absl::StatusOr<AnyImage> decoded = DecodeImage(bytes, context_);
  if (!decoded.ok()) {
    KILN_RETURN_IF_ERROR(context_.Lose(
        Format("the texture {} cannot be read: {}", Quoted(name), decoded.status().message())));
    return nullptr;
  }
  const bool has_floats = std::holds_alternative<ImageOf<float>>(*decoded);
  Image image = ToEightBits(*std::move(decoded), transfer);
  image.name = name;
  image.is_from_floats = has_floats;
  return std::make_shared<const Image>(std::move(image));
}

}  // namespace kiln
