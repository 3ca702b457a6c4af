// Checks that the tests of several formats make.

#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include <absl/strings/str_replace.h>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <catch2/matchers/catch_matchers_vector.hpp>
#include <glm/geometric.hpp>

#include "client/import/data/affine.h"
#include "client/import/reader/test_files.h"
#include "tests/status_matchers.h"

namespace kiln::testing {

// Each triangle's corners in turn, in the model's frame.
inline std::vector<glm::dvec3> CornersOf(const ModelFile& model) {
  std::vector<glm::dvec3> corners;
  for (const ModelNode& node : model.nodes) {
    for (const uint32_t index : node.meshes) {
      const MeshData& mesh = model.meshes.at(index);
      for (const uint32_t vertex : mesh.triangles | std::views::join) {
        corners.emplace_back(ToMatrix(node.transform) *
                             glm::dvec4(ToVector(mesh.vertices.at(vertex)), 1));
      }
    }
  }
  return corners;
}

inline void CheckNear(auto&& actual, const std::vector<float>& expected) {
  CHECK_THAT(std::vector<float>(std::from_range, actual),
             Catch::Matchers::Approx(expected).margin(4e-3));
}

inline void CheckCorners(const ModelFile& model, const std::vector<float>& expected) {
  CheckNear(CornersOf(model) | std::views::transform(ToFloats) | std::views::join, expected);
}

// Checks that its triangles all face +Z, and that this is their area.
inline void CheckCovers(const ModelFile& model, double expected) {
  const std::vector<glm::dvec3> corners = CornersOf(model);
  double sum = 0;
  for (const auto three : corners | std::views::chunk(3)) {
    const double area = glm::cross(three[1] - three[0], three[2] - three[0]).z / 2;
    CHECK(area > 0);
    sum += area;
  }
  CHECK(std::abs(sum - expected) < 1e-4);
}

inline void CheckWarns(const ModelFile& model, const std::string& text) {
  REQUIRE(model.warnings.size() == 1);
  CHECK_THAT(model.warnings[0], Catch::Matchers::ContainsSubstring(text));
}

inline const MaterialData& MaterialOf(const ModelFile& model, size_t mesh = 0) {
  return model.materials.at(model.meshes.at(mesh).material.value());
}

inline std::string Replaced(std::string_view text, std::string_view from, std::string_view to) {
  REQUIRE(text.contains(from));
  return absl::StrReplaceAll(text, {{from, to}});
}

// `text`, which is ASCII, as it is and as various editors would save it.
inline std::vector<std::string> AsSaved(const std::string& text) {
  std::string little = "\xFF\xFE";
  std::string big = "\xFE\xFF";
  for (const char character : text) {
    little += {character, '\0'};
    big += {'\0', character};
  }
  return {text,
          little,
          big,
          "\xEF\xBB\xBF" + Replaced(text, "\n", "\r\n"),
          Replaced(text, "\n", "\r"),
          Replaced(text, "\n", " \n\n\t"),
          Replaced(text, " ", " \t "),
          text.substr(0, text.find_last_not_of('\n') + 1),
          text + "\x1A" + std::string(3, '\0')};
}

}  // namespace kiln::testing
