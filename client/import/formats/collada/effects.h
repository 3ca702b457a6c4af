#pragma once

#include <filesystem>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "client/import/formats/collada/document.h"
#include "client/import/formats/images/image_library.h"
#include "client/import/formats/phong/phong.h"

namespace kiln::collada {

// A <material>, whose maps have yet to be told which sets of UVs they take.
struct Effect {
  using Map = std::optional<PhongMap> PhongMaterial::*;

  PhongMaterial material;
  // Each map that has an image, with the name that it has for its UVs.
  std::vector<std::pair<Map, std::string_view>> uv_names;
};

class Effects {
 public:
  // `document` and `context` must outlive it. Images are looked for in `folder`.
  Effects(const Document& document, std::filesystem::path folder, LoadContext& context)
      : document_(document), folder_(std::move(folder)), context_(context), images_(context) {}

  // Each is read once.
  absl::StatusOr<const Effect*> Of(Element material);

 private:
  class Reader;

  absl::StatusOr<ImageLibrary::Shared> ImageOf(Element image, Transfer transfer);

  const Document& document_;
  std::filesystem::path folder_;
  LoadContext& context_;
  ImageLibrary images_;
  std::map<Element, Effect> effects_;
};

}  // namespace kiln::collada
