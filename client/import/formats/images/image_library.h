#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/status.h"
#include "client/import/data/image.h"
#include "client/import/data/load_context.h"

namespace kiln {

// A model's images, embedded or beside it. One that cannot be decoded is a loss: an error, or null.
class ImageLibrary {
 public:
  using Shared = std::shared_ptr<const Image>;

  // `context` must outlive it.
  explicit ImageLibrary(LoadContext& context) : context_(context) {}

  // The file that a model in `folder` calls `name`, which is decoded once however it is spelled.
  // Null, and a warning, if there is none.
  absl::StatusOr<Shared> Find(const std::filesystem::path& folder, std::string_view name);

  // An embedded file, which messages call `name`.
  absl::StatusOr<Shared> Decode(std::string_view name, std::string_view bytes);

  // `color`, or white if that is null, with the alpha of `mask`. A separate mask that is opaque
  // all over gives its brightness instead.
  Shared WithAlpha(const Shared& color, const Shared& mask);

 private:
  LoadContext& context_;
  // By canonical path.
  std::map<std::filesystem::path, Shared> decoded_;
  std::map<std::pair<Shared, Shared>, Shared> masked_;
};

}  // namespace kiln
