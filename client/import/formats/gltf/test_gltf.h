// Writes the glTF files that tests read.

#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

#include <absl/strings/str_cat.h>
#include <catch2/matchers/catch_matchers_vector.hpp>
#include <nlohmann/json.hpp>

#include "client/import/data/affine.h"
#include "client/import/formats/gltf/gltf.h"
#include "client/import/reader/test_files.h"
#include "tests/status_matchers.h"

namespace kiln::testing {

template <typename Value>
std::string Packed(const std::vector<Value>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Value)};
}

// It starts as one node that shows the triangle (1, 0, 0), (0, 2, 0), (0, 0, 3).
struct TestGltf {
  TestGltf() { attributes()["POSITION"] = Add<float>("VEC3", {1, 0, 0, 0, 2, 0, 0, 0, 3}); }

  nlohmann::json& node() { return json["nodes"][0]; }
  nlohmann::json& primitive() { return json["meshes"][0]["primitives"][0]; }
  nlohmann::json& attributes() { return primitive()["attributes"]; }
  nlohmann::json& material() {
    primitive()["material"] = 0;
    return json["materials"][0];
  }

  // Each of these returns the index of what it adds.
  size_t Append(const char* array, nlohmann::json element) {
    json[array].push_back(std::move(element));
    return json[array].size() - 1;
  }

  size_t AddView(std::string_view bytes) {
    buffer.append(-buffer.size() % 4, '\0').append(bytes);
    return Append("bufferViews", {{"buffer", 0},
                                  {"byteOffset", buffer.size() - bytes.size()},
                                  {"byteLength", bytes.size()}});
  }

  template <typename Value>
  size_t Add(std::string_view type, const std::vector<Value>& values, bool normalized = false) {
    const size_t width = type == "SCALAR" ? 1 : type == "MAT4" ? 16 : type.back() - '0';
    const int component = std::floating_point<Value>
                              ? 5126
                              : 5118 + (2 * sizeof(Value)) + std::unsigned_integral<Value>;
    return Append("accessors", {{"bufferView", AddView(Packed(values))},
                                {"componentType", component},
                                {"normalized", normalized},
                                {"type", type},
                                {"count", values.size() / width}});
  }

  // A material's reference to a new texture of one row.
  nlohmann::json Texture(const std::vector<Rgba>& pixels) {
    const size_t image = Append("images", {{"bufferView", AddView(Png(pixels.size(), pixels))}});
    return {{"index", Append("textures", {{"source", image}})}};
  }

  std::string Text() const {
    nlohmann::json whole = json;
    whole["buffers"][0]["uri"] = DataUri("application/octet-stream", buffer);
    return whole.dump();
  }

  absl::StatusOr<ModelFile> Read(const LoadOptions& options = {}) const {
    return ReadHere(ReadGltf, WriteFile("test.gltf", Text()), options);
  }

  nlohmann::json json = nlohmann::json::parse(R"({"asset": {"version": "2.0"},
      "scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0}], "buffers": [{}]})");
  std::string buffer;
};

// Checks every corner of every triangle as it is placed, in glTF's own axes.
inline void CheckGltfCorners(const ModelFile& model, const std::vector<double>& expected,
                             double margin = 1e-5) {
  std::vector<double> corners;
  for (const ModelNode& node : model.nodes) {
    for (const uint32_t index : node.meshes) {
      const MeshData& mesh = model.meshes[index];
      for (const uint32_t corner : mesh.triangles | std::views::join) {
        const glm::dvec4 point =
            ToMatrix(node.transform) * glm::dvec4(ToVector(mesh.vertices[corner]), 1);
        corners.insert(corners.end(), {point.x, point.z, -point.y});
      }
    }
  }
  CHECK_THAT(corners, Catch::Matchers::Approx(expected).margin(margin));
}

}  // namespace kiln::testing
