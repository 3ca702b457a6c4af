// An OBJ file's statements, gathered but not yet checked against each other.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <glm/vec2.hpp>
#include <glm/vec3.hpp>

#include "base/status.h"
#include "client/import/data/load_context.h"

namespace kiln::obj {

// Indices from 0, which may be out of range.
struct Corner {
  static constexpr uint32_t kAbsent = UINT32_MAX;

  uint32_t position = kAbsent;
  uint32_t uv = kAbsent;
  uint32_t normal = kAbsent;
};

// Faces that follow each other, and have all else in common.
struct FaceRun {
  struct State {
    std::string object;
    std::string group;
    std::optional<std::string> material;
    bool flat = false;

    bool operator==(const State&) const = default;
  };

  State state;
  std::vector<Corner> corners;
  // How many corners each has.
  std::vector<uint32_t> sizes;
};

struct ObjFile {
  std::vector<glm::vec3> positions;
  // Of the first so many positions, on whatever scale the file has.
  std::vector<std::optional<glm::vec3>> colors;
  std::vector<glm::vec2> uvs;
  std::vector<glm::vec3> normals;
  std::vector<FaceRun> runs;
  // The rest of each mtllib statement.
  std::vector<std::string> libraries;
};

absl::StatusOr<ObjFile> ParseObj(std::string_view bytes, LoadContext& context);

}  // namespace kiln::obj
