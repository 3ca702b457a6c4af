#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <absl/functional/function_ref.h>

#include "base/status.h"
#include "client/import/data/image.h"
#include "client/import/data/load_context.h"
#include "client/import/formats/images/decode.h"

namespace kiln {

// A model's images, embedded or beside it. One that cannot be decoded is a loss: an error, or null.
// `transfer` matters only to files of floats, as in ToEightBits.
class ImageLibrary {
 public:
  using Shared = std::shared_ptr<const Image>;

  // `context` must outlive it.
  explicit ImageLibrary(LoadContext& context) : context_(context) {}

  // The file that a model in `folder` calls `name`, which a load decodes once however it is
  // spelled. Null, and a warning, if there is none.
  absl::StatusOr<Shared> Find(const std::filesystem::path& folder, std::string_view name,
                              Transfer transfer);

  // An embedded file, which is read and decoded once for each `identity`.
  absl::StatusOr<Shared> Embedded(const void* identity, std::string_view name, Transfer transfer,
                                  absl::FunctionRef<absl::StatusOr<std::string>()> read);

  // A file's bytes, which messages call `name`.
  absl::StatusOr<Shared> Decode(std::string_view name, std::string_view bytes, Transfer transfer);

 private:
  LoadContext& context_;
  std::map<std::pair<const void*, Transfer>, Shared> embedded_;
};

}  // namespace kiln
