#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "client/import/formats/gltf/json.h"
#include "client/import/reader/reader.h"

namespace kiln::gltf {

// A .gltf or .glb file: its JSON, and the bytes that this points to, which are read when needed.
class Document {
 public:
  // Both must outlive it. An extension that it requires and that Kiln lacks is a loss.
  static absl::StatusOr<Document> Open(const SourceFile& file, LoadContext& context);

  Json root() const { return json_->root(); }
  // The element of one of the root's arrays, such as "meshes", that `index` names.
  Json Find(std::string_view array, Json index) const { return root()[array].At(index); }
  const std::filesystem::path& folder() const { return folder_; }
  LoadContext& context() const { return *context_; }

  // A buffer view's bytes, decompressed. They last as long as this does.
  absl::StatusOr<std::string_view> BytesOf(Json view);

  // The name under which to look for the file at a URI.
  std::string FileNameOf(std::string_view uri) const;

 private:
  Document(const SourceFile& file, LoadContext& context)
      : folder_(file.path.parent_path()), context_(&context) {}

  absl::StatusOr<std::string_view> ReadBuffer(Json buffer);
  absl::StatusOr<std::string_view> RangeOf(Json view);

  std::filesystem::path folder_;
  LoadContext* context_;
  std::unique_ptr<JsonTree> json_;
  // A GLB's own buffer.
  std::optional<std::string_view> binary_;
  // By the identities of buffers and of compressed views.
  std::map<const void*, std::string_view> known_;
  std::map<const void*, std::string> decoded_;
  std::map<std::filesystem::path, std::string> files_;
};

// Whether Kiln reads it, names what it cannot read of it, or need not read it.
bool IsKnownExtension(std::string_view name);

bool IsDataUri(std::string_view uri);
// The bytes that such a URI holds.
absl::StatusOr<std::string> DecodeDataUri(Json uri);

}  // namespace kiln::gltf
