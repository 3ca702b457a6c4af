#include "client/import/assimp_reader.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <set>
#include <string_view>
#include <system_error>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <assimp/BaseImporter.h>
#include <assimp/DefaultIOSystem.h>
#include <assimp/Importer.hpp>
#include <assimp/MemoryIOWrapper.h>
#include <assimp/importerdesc.h>
#include <assimp/postprocess.h>
#include <boost/url/pct_string_view.hpp>

namespace kiln {
namespace {

struct FileFormat {
  std::string_view extension;
  std::string_view name;
  std::string_view parser;  // As Assimp calls it.
  bool y_up = false;
  bool embeds_materials = false;
  bool names_files_by_uri = false;
};

constexpr std::array<FileFormat, 4> kFormats = {{
    {".gltf", "glTF 2", "glTF2 Importer", /*y_up=*/true, /*embeds_materials=*/true,
     /*names_files_by_uri=*/true},
    {".glb", "GLB", "glTF2 Importer", /*y_up=*/true, /*embeds_materials=*/true,
     /*names_files_by_uri=*/true},
    {".obj", "OBJ", "Wavefront Object Importer"},
    {".stl", "STL", "Stereolithography (STL) Importer"},
}};

absl::StatusOr<FileFormat> FormatOf(const std::filesystem::path& path) {
  const std::string extension = path.extension().string();
  const auto* format =
      std::ranges::find(kFormats, absl::AsciiStrToLower(extension), &FileFormat::extension);
  if (format != kFormats.end()) return *format;
  const auto append = [](std::string* list, const FileFormat& known) { *list += known.extension; };
  return InvalidArgument("the extension '{}' is none of {}", extension,
                         absl::StrJoin(kFormats, ", ", append));
}

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path) {
  std::error_code error;
  const uint64_t size_bytes = std::filesystem::file_size(path, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot read the file");
  std::string bytes(size_bytes, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    return SystemError("cannot read the file");
  }
  return bytes;
}

// Assimp takes a text STL that was cut short for a whole one.
bool IsWholeStl(std::string_view bytes) {
  constexpr uint64_t kHeaderBytes = 84;
  constexpr uint64_t kTriangleBytes = 50;
  uint32_t triangles = 0;
  if (bytes.size() >= kHeaderBytes) {
    std::memcpy(&triangles, &bytes[kHeaderBytes - sizeof(triangles)], sizeof(triangles));
  }
  return bytes.size() == kHeaderBytes + (kTriangleBytes * triangles) || bytes.contains("endsolid");
}

// Gives Assimp the model's bytes, and the files beside it. It watches which material libraries
// open, since Assimp says that only to a logger which the whole process shares.
class Files : public Assimp::IOSystem {
 public:
  Files(std::filesystem::path model, std::string bytes, bool takes_uris)
      : model_(std::move(model)), bytes_(std::move(bytes)), takes_uris_(takes_uris) {}

  bool Exists(const char* path) const override { return disk_.Exists(path); }
  char getOsSeparator() const override { return '/'; }
  void Close(Assimp::IOStream* file) override { delete file; }

  Assimp::IOStream* Open(const char* path, const char* mode) override {
    if (path == model_) {
      return new Assimp::MemoryIOStream(reinterpret_cast<const uint8_t*>(bytes_.data()),
                                        bytes_.size());
    }
    Assimp::IOStream* file = disk_.Open(OnDisk(path).c_str(), mode);
    // Assimp tries several spellings of each path.
    const auto name = std::filesystem::path(absl::StrReplaceAll(path, {{"\\", "/"}})).filename();
    if (absl::EndsWithIgnoreCase(name.native(), ".mtl")) {
      (file == nullptr ? failed_libraries_ : opened_libraries_).insert(name);
    }
    return file;
  }

  bool opened_material_library() const { return !opened_libraries_.empty(); }

  std::set<std::filesystem::path> MissingMaterialLibraries() const {
    auto missing = failed_libraries_;
    for (const auto& name : opened_libraries_) missing.erase(name);
    // In place of one that is missing, Assimp also tries the model's own name.
    if (missing.size() > 1) missing.erase(model_.filename().replace_extension(".mtl"));
    return missing;
  }

 private:
  // Assimp puts the model's folder in front of a URI, and leaves its escapes in.
  std::string OnDisk(std::string_view path) const {
    const std::string folder = std::filesystem::path(model_).remove_filename();
    if (!takes_uris_ || !path.starts_with(folder)) return std::string(path);
    const auto uri = boost::urls::make_pct_string_view(path.substr(folder.size()));
    return uri ? folder + uri->decode() : std::string(path);
  }

  std::filesystem::path model_;
  std::string bytes_;
  bool takes_uris_;
  Assimp::DefaultIOSystem disk_;
  std::set<std::filesystem::path> opened_libraries_;
  std::set<std::filesystem::path> failed_libraries_;
};

// Left alone, Assimp offers a file that one parser declines to about fifty others.
void KeepOnlyParser(Assimp::Importer& importer, std::string_view name) {
  for (size_t index = importer.GetImporterCount(); index-- > 0;) {
    if (importer.GetImporterInfo(index)->mName == name) continue;
    const std::unique_ptr<Assimp::BaseImporter> parser(importer.GetImporter(index));
    importer.UnregisterLoader(parser.get());
  }
}

}  // namespace

absl::StatusOr<AssimpScene> ReadWithAssimp(const std::filesystem::path& path) {
  KILN_ASSIGN_OR_RETURN(std::string bytes, ReadFile(path));
  KILN_ASSIGN_OR_RETURN(const FileFormat format, FormatOf(path));
  if (bytes.empty()) return InvalidArgument("the file is empty");
  if (format.extension == ".stl" && !IsWholeStl(bytes)) {
    return InvalidArgument(
        "it is cut short, or is not STL: it has no 'endsolid', and its {} bytes do not match a "
        "binary header's count of triangles",
        bytes.size());
  }
  // The parsers of the other text formats skip a byte order mark themselves.
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (format.extension == ".gltf" && bytes.starts_with(kByteOrderMark)) {
    bytes.erase(0, kByteOrderMark.size());
  }

  Assimp::Importer importer;
  KeepOnlyParser(importer, format.parser);
  auto* files = new Files(path, std::move(bytes), format.names_files_by_uri);
  importer.SetIOHandler(files);  // Takes it over.
  if (importer.ReadFile(path.string(), aiProcess_Triangulate) == nullptr) {
    return InvalidArgument("cannot read it as {}: {}", format.name, importer.GetErrorString());
  }

  AssimpScene result = {
      .scene = std::unique_ptr<const aiScene>(importer.GetOrphanedScene()),
      .y_up = format.y_up,
      .has_materials = format.embeds_materials || files->opened_material_library(),
  };
  for (const auto& name : files->MissingMaterialLibraries()) {
    result.warnings.push_back(
        Format("cannot open the material library '{}', so its colours are lost", name.string()));
  }
  return result;
}

}  // namespace kiln
