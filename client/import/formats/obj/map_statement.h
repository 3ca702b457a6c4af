#pragma once

#include <string_view>

#include "base/status.h"
#include "client/import/formats/phong/phong.h"

namespace kiln::obj {

// What follows a keyword such as map_Kd: options, and a file's name.
struct MapStatement {
  std::string_view file;
  // Without its image.
  PhongMap map;
  float bump_scale = 1;
  // An option that would change the picture and is not applied, if there is one.
  std::string_view lost_option;
};

absl::StatusOr<MapStatement> ParseMapStatement(std::string_view rest);

}  // namespace kiln::obj
