#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "client/import/formats/images/image_library.h"
#include "client/import/formats/phong/phong.h"

namespace kiln::obj {

// The materials in all of the MTL files that one OBJ names. Only those that it uses are parsed.
class MaterialLibrary {
 public:
  // `context` must outlive it.
  MaterialLibrary(std::filesystem::path model, LoadContext& context)
      : model_(std::move(model)), context_(context), images_(context) {}

  // Reads the files of an mtllib statement. One that is absent is a warning.
  absl::Status Open(std::string_view names);

  // A material with nothing in it if there is none of that name.
  absl::StatusOr<PhongMaterial> Find(std::string_view name);

 private:
  struct Definition {
    std::filesystem::path file;
    // Blender gives some statements meanings of its own.
    bool is_from_blender = false;
    // The rest of the last statement with each keyword.
    std::map<std::string, std::string, std::less<>> statements;
  };

  absl::Status Read(const std::filesystem::path& file);
  absl::Status ReadMaps(const Definition& definition, PhongMaterial& material);
  absl::Status LoseMaps(const Definition& definition);
  // The folder that a map's file is named from, and its name.
  std::pair<std::filesystem::path, std::string_view> Locate(const Definition& definition,
                                                            std::string_view name) const;

  std::filesystem::path model_;
  LoadContext& context_;
  ImageLibrary images_;
  std::set<std::filesystem::path> read_;
  std::map<std::string, Definition, std::less<>> definitions_;
};

}  // namespace kiln::obj
