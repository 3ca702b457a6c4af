#include "client/import/formats/assimp/assimp_reader.h"

#include <cstdint>
#include <list>
#include <span>
#include <string_view>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <assimp/BaseImporter.h>
#include <assimp/Importer.hpp>
#include <assimp/MemoryIOWrapper.h>
#include <assimp/config.h>
#include <assimp/postprocess.h>
#include <glm/gtc/type_ptr.hpp>

#include "client/import/reader/named_file.h"

namespace kiln {
namespace {

// Gives Assimp the model's bytes, and the files that it names. It watches which of those open,
// since Assimp says that only to a logger which the whole process shares.
class Files : public Assimp::IOSystem {
 public:
  Files(std::filesystem::path model, std::string bytes, FileFormat format, LoadContext& context)
      : model_(std::move(model)), bytes_(std::move(bytes)), format_(format), context_(context) {}

  bool Exists(const char* path) const override { return path == model_ || Find(path); }
  char getOsSeparator() const override { return '/'; }
  void Close(Assimp::IOStream* file) override { delete file; }

  Assimp::IOStream* Open(const char* path, const char* /*mode*/) override {
    if (path == model_) return StreamOf(bytes_);
    // Assimp tries several spellings of each path.
    const std::filesystem::path plain =
        absl::StrReplaceAll(absl::StripAsciiWhitespace(path), {{"\\", "/"}});
    const std::optional<std::filesystem::path> found = Find(path);
    absl::StatusOr<std::string> bytes =
        found ? ReadWholeFile(*found, context_) : absl::NotFoundError(path);
    if (!bytes.ok()) {
      failed_.insert(plain.filename());
      return nullptr;
    }
    return StreamOf(opened_.emplace_back(plain.filename(), *std::move(bytes)).bytes);
  }

  bool opened_any() const { return !opened_.empty(); }

  // For an OBJ file, which names only those.
  void WarnOfMaterialLibraries() const {
    std::set<std::filesystem::path> missing = failed_;
    for (const auto& [name, bytes] : opened_) {
      missing.erase(name);
      if (bytes.contains(" -s ") || bytes.contains(" -o ")) {
        context_.Warn(Format("the options -s and -o in '{}' are ignored", name.native()));
      }
    }
    // In place of one that is missing, Assimp also tries the model's own name.
    if (missing.size() > 1) missing.erase(model_.filename().replace_extension(".mtl"));
    for (const std::filesystem::path& name : missing) {
      context_.Warn(Format("cannot open the material library '{}'{}", name.native(),
                           opened_any() ? "" : ", so its colours are lost"));
    }
  }

 private:
  struct Opened {
    std::filesystem::path name;
    std::string bytes;
  };

  static Assimp::IOStream* StreamOf(const std::string& bytes) {
    return new Assimp::MemoryIOStream(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  }

  // Assimp puts the model's folder in front of a name, and leaves a URI's escapes in.
  std::optional<std::filesystem::path> Find(std::string_view path) const {
    const std::filesystem::path folder = std::filesystem::path(model_).remove_filename();
    const std::string_view name = absl::StripPrefix(path, folder.native());
    return FindNamedFile(folder, format_ == FileFormat::kGltf ? DecodeUri(name) : name);
  }

  std::filesystem::path model_;
  std::string bytes_;
  FileFormat format_;
  LoadContext& context_;
  std::list<Opened> opened_;  // Streams point into it.
  std::set<std::filesystem::path> failed_;
};

// Left alone, Assimp offers a file that one parser declines to about fifty others.
void KeepOnlyParser(Assimp::Importer& importer, std::string_view name) {
  for (size_t index = importer.GetImporterCount(); index-- > 0;) {
    if (importer.GetImporterInfo(index)->mName == name) continue;
    const std::unique_ptr<Assimp::BaseImporter> parser(importer.GetImporter(index));
    importer.UnregisterLoader(parser.get());
  }
}

// Not every parser checks this, and Assimp's triangulation trusts it.
absl::Status CheckIndices(const aiScene& scene) {
  for (const aiMesh* mesh : std::span(scene.mMeshes, scene.mNumMeshes)) {
    const uint32_t vertices = mesh->HasPositions() ? mesh->mNumVertices : 0;
    for (const aiFace& face : std::span(mesh->mFaces, mesh->mNumFaces)) {
      for (const uint32_t index : std::span(face.mIndices, face.mNumIndices)) {
        if (index >= vertices) {
          return InvalidArgument("it is damaged or cut short: a face names vertex {} of {}", index,
                                 vertices);
        }
      }
    }
  }
  return absl::OkStatus();
}

// Assimp gives a COLLADA file's root its unit, and the turn that takes its up axis to Y. This
// leaves it the unit, and returns the turn.
glm::dmat3 TakeTurnToYUp(aiNode& root) {
  const glm::dmat3 both(glm::transpose(glm::make_mat4(&root.mTransformation.a1)));
  const double unit = glm::length(both[0]);
  aiMatrix4x4::Scaling(aiVector3D(static_cast<float>(unit)), root.mTransformation);
  return both / unit;
}

}  // namespace

absl::StatusOr<AssimpScene> ReadWithAssimp(const SourceFile& file, LoadContext& context) {
  const std::filesystem::path& path = file.path;
  std::string bytes(file.bytes);
  KILN_ASSIGN_OR_RETURN(const FileType type, FileTypeOf(path));
  const FileFormat format = type.format;
  KILN_ASSIGN_OR_RETURN(bytes, PrepareForAssimp(format, std::move(bytes)));

  Assimp::Importer importer;
  KeepOnlyParser(importer, type.parser);
  // Or else it makes up a mesh for a file that has none.
  importer.SetPropertyBool(AI_CONFIG_IMPORT_NO_SKELETON_MESHES, true);
  auto* files = new Files(path, std::move(bytes), format, context);
  importer.SetIOHandler(files);  // Takes it over.
  const auto failure = [&] {
    return InvalidArgument("cannot read it as {}: {}", type.name, importer.GetErrorString());
  };
  if (importer.ReadFile(path.string(), 0) == nullptr) return failure();
  KILN_RETURN_IF_ERROR(CheckIndices(*importer.GetScene()));
  if (importer.ApplyPostProcessing(aiProcess_Triangulate) == nullptr) return failure();
  std::unique_ptr<aiScene> scene(importer.GetOrphanedScene());

  AssimpScene result = {
      .format = format, .folder = path.parent_path(), .has_materials = format != FileFormat::kStl};
  if (format == FileFormat::kGltf) result.to_z_up = kYUpToZUp;
  if (format == FileFormat::kCollada) result.to_z_up = kYUpToZUp * TakeTurnToYUp(*scene->mRootNode);
  if (format == FileFormat::kObj) {
    result.has_materials = files->opened_any();
    files->WarnOfMaterialLibraries();
  }
  result.scene = std::move(scene);
  return result;
}

}  // namespace kiln
