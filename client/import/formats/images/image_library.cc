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
  if (const auto known = decoded_.find({path, transfer}); known != decoded_.end()) {
    return known->second;
  }
  const absl::StatusOr<std::string> bytes = ReadWholeFile(path, context_);
  if (!bytes.ok()) return InContext(ObjectName("texture", name), bytes.status());
  absl::StatusOr<AnyImage> decoded = DecodeImage(*bytes, context_);
  const bool has_floats = decoded.ok() && std::holds_alternative<ImageOf<float>>(*decoded);
  KILN_ASSIGN_OR_RETURN(const Shared image, Share(name, std::move(decoded), transfer));
  for (const Transfer each : {Transfer::kSrgb, Transfer::kLinear}) {
    if (each == transfer || !has_floats) decoded_[{path, each}] = image;
  }
  return image;
}

absl::StatusOr<ImageLibrary::Shared> ImageLibrary::Decode(std::string_view name,
                                                          std::string_view bytes,
                                                          Transfer transfer) {
  return Share(name, DecodeImage(bytes, context_), transfer);
}

absl::StatusOr<ImageLibrary::Shared> ImageLibrary::Share(std::string_view name,
                                                         absl::StatusOr<AnyImage> decoded,
                                                         Transfer transfer) {
  if (!decoded.ok()) {
    KILN_RETURN_IF_ERROR(context_.Lose(
        Format("the texture {} cannot be read: {}", Quoted(name), decoded.status().message())));
    return nullptr;
  }
  Image image = ToEightBits(*std::move(decoded), transfer);
  image.name = name;
  return std::make_shared<const Image>(std::move(image));
}

}  // namespace kiln
