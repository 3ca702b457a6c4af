#include "client/import/formats/images/image_library.h"

#include <system_error>

#include "base/text.h"
#include "client/import/reader/named_file.h"

namespace kiln {
namespace {

// What `known` has for `key`, or else what `decode` gives. Only floats depend on the transfer.
template <typename Key>
absl::StatusOr<ImageLibrary::Shared> DecodeOnce(
    std::map<std::pair<Key, Transfer>, ImageLibrary::Shared>& known, const Key& key,
    Transfer transfer, absl::FunctionRef<absl::StatusOr<ImageLibrary::Shared>()> decode) {
  if (const auto found = known.find({key, transfer}); found != known.end()) return found->second;
  KILN_ASSIGN_OR_RETURN(ImageLibrary::Shared image, decode());
  for (const Transfer each : {Transfer::kSrgb, Transfer::kLinear}) {
    if (each == transfer || image == nullptr || !image->is_from_floats) known[{key, each}] = image;
  }
  return image;
}

}  // namespace

absl::StatusOr<ImageLibrary::Shared> ImageLibrary::Find(const std::filesystem::path& folder,
                                                        std::string_view name, Transfer transfer) {
  const std::optional<std::filesystem::path> found = FindNamedFile(folder, name);
  if (!found) {
    context_.Warn(Format("the texture {} is left out: there is no such file", Quoted(name)));
    return nullptr;
  }
  std::error_code ignored;
  const std::filesystem::path path = std::filesystem::canonical(*found, ignored);
  return DecodeOnce(context_.images(), path, transfer, [&]() -> absl::StatusOr<Shared> {
    const absl::StatusOr<std::string> bytes = ReadWholeFile(path, context_);
    if (!bytes.ok()) return InContext(ObjectName("texture", name), bytes.status());
    return Decode(name, *bytes, transfer);
  });
}

absl::StatusOr<ImageLibrary::Shared> ImageLibrary::Embedded(
    const void* identity, std::string_view name, Transfer transfer,
    absl::FunctionRef<absl::StatusOr<std::string>()> read) {
  return DecodeOnce(embedded_, identity, transfer, [&]() -> absl::StatusOr<Shared> {
    KILN_ASSIGN_OR_RETURN(const std::string bytes, read());
    return Decode(name, bytes, transfer);
  });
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
