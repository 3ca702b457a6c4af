// Small model files, written by the tests that read them.

#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

namespace kiln::testing {

inline std::filesystem::path WriteFile(std::string_view name, std::string_view bytes) {
  const auto path = std::filesystem::path(std::getenv("TEST_TMPDIR")) / name;
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

template <typename Value>
std::string BytesOf(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

// The corners (1, 0, 0), (0, 2, 0) and (0, 0, 3).
inline std::string TriangleBytes() {
  return BytesOf(std::array<float, 9>{1, 0, 0, 0, 2, 0, 0, 0, 3});
}

// A glTF whose scene is the first of `nodes`. Mesh 0 is the triangle in orange, and mesh 1 is its
// corners as points. `uri` is the buffer's member of that name, with its comma.
inline std::string GltfWithUri(std::string_view nodes, std::string_view uri) {
  return absl::StrCat(R"({"asset": {"version": "2.0"}, "scene": 0, "scenes": [{"nodes": [0]}],
    "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "material": 0}]},
               {"primitives": [{"attributes": {"POSITION": 0}, "mode": 0}]}],
    "materials": [{"pbrMetallicRoughness": {"baseColorFactor": [1, 0.25, 0, 1]}}],
    "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}],
    "bufferViews": [{"buffer": 0, "byteLength": 36}],
    "buffers": [{)",
                      uri, R"("byteLength": 36}], "nodes": [)", nodes, "]}");
}

inline std::string Gltf(std::string_view nodes) {
  return GltfWithUri(nodes, absl::StrCat(R"("uri": "data:application/octet-stream;base64,)",
                                         absl::Base64Escape(TriangleBytes()), R"(",)"));
}

inline std::string Glb(std::string_view nodes) {
  const auto chunk = [](std::string_view type, std::string data) {
    data.append(-data.size() % 4, ' ');
    return absl::StrCat(BytesOf<uint32_t>(data.size()), type, data);
  };
  const std::string chunks =
      chunk("JSON", GltfWithUri(nodes, "")) + chunk({"BIN\0", 4}, TriangleBytes());
  return absl::StrCat("glTF", BytesOf<uint32_t>(2), BytesOf<uint32_t>(12 + chunks.size()), chunks);
}

}  // namespace kiln::testing
