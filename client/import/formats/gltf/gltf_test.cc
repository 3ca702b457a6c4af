// Containers, scenes and nodes.

#include "client/import/formats/gltf/gltf.h"

#include <absl/strings/str_replace.h>
#include <catch2/generators/catch_generators.hpp>

#include "client/import/formats/gltf/test_gltf.h"

namespace kiln::testing {
namespace {

using nlohmann::json;

const std::vector<double> kTriangle = {1, 0, 0, 0, 2, 0, 0, 0, 3};
constexpr auto kRefused = absl::StatusCode::kInvalidArgument;

absl::StatusOr<ModelFile> ReadBytes(std::string_view bytes) {
  return ReadHere(ReadGltf, WriteFile("bytes.glb", bytes));
}

TEST_CASE("glTF's Y up becomes Z up") {
  const ModelFile model = Ok(TestGltf().Read());
  CHECK(model.meshes.at(0).vertices == std::vector<Vec3>{{1, 0, 0}, {0, 0, 2}, {0, -3, 0}});
  CHECK(model.meshes[0].normals.empty());
  CHECK(model.warnings.empty());
}

TEST_CASE("a GLB's JSON may be padded in any way") {
  const TestGltf gltf;
  std::string text = gltf.json.dump();
  text.append((-text.size() % 4) + 2, ' ');
  const auto [padding, counted] = GENERATE(
      table<std::string, uint32_t>({{"", 0}, {"  ", 2}, {"  ", 0}, {std::string(2, '\0'), 2}}));
  const std::string chunks =
      absl::StrCat(BytesOf<uint32_t>(text.size() + counted), "JSON", text, padding,
                   BytesOf<uint32_t>(36), std::string_view("BIN\0", 4), gltf.buffer);
  const std::string glb =
      absl::StrCat("glTF", BytesOf<uint32_t>(2), BytesOf<uint32_t>(12 + chunks.size()), chunks);
  CheckGltfCorners(Ok(ReadBytes(glb)), kTriangle);
  CheckFails(ReadBytes(glb.substr(0, glb.size() - 1)), kRefused, {"cut short"});
}

TEST_CASE("glTF's JSON may be as exporters write it") {
  TestGltf gltf;
  gltf.node()["name"] = "NAME";
  gltf.node()["extras"] = "EXTRAS";
  gltf.node()["children"] = nullptr;
  gltf.node()["mesh"] = 0.0;
  const std::string deep = std::string(500, '[') + "NaN" + std::string(500, ']');
  const ModelFile model =
      Ok(ReadBytes("\xEF\xBB\xBF" +
                   absl::StrReplaceAll(gltf.Text(), {{"NAME", "caf\xE9"}, {"\"EXTRAS\"", deep}})));
  CHECK(model.nodes.at(0).name == "caf\xE9");
  CheckGltfCorners(model, kTriangle);
}

TEST_CASE("a glTF's buffer is found by its URI, escaped or not") {
  TestGltf gltf;
  const auto [uri, name] =
      GENERATE(table<std::string, std::string>({{"my%20data.bin", "my data.bin"},
                                                {"100%25.bin", "100%25.bin"},
                                                {"sub\\A.BIN", "sub/a.bin"}}));
  gltf.json["buffers"][0]["uri"] = uri;
  CheckFails(ReadBytes(gltf.json.dump()), kRefused, {"buffers[0]", "no such file"});
  WriteFile(name, gltf.buffer);
  CheckGltfCorners(Ok(ReadBytes(gltf.json.dump())), kTriangle);
}

TEST_CASE("glTF's nodes keep their names and parents, and share meshes") {
  TestGltf gltf;
  // The body is turned by a quarter about Y, which takes X to -Z.
  gltf.json["nodes"] = json::parse(R"([
      {"name": "body", "translation": [10, 0, 0], "rotation": [0, 0.70710678, 0, 0.70710678],
       "children": [1, 2, 3]},
      {"name": "left", "mesh": 0, "matrix": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 5, 0, 1]},
      {"name": "right", "mesh": 0, "scale": [2, 2, 2]},
      {"mesh": 0, "extensions": {"KHR_node_visibility": {"visible": false}}},
      {"name": "in no scene", "mesh": 0}])");
  const ModelFile model = Ok(gltf.Read());
  REQUIRE(model.nodes.size() == 4);
  CHECK(model.nodes[0].name == "body");
  CHECK(model.nodes[2].name == "right");
  CHECK(model.nodes[2].parent == 0);
  CHECK(model.meshes.size() == 1);
  CheckGltfCorners(model, {10, 5, -1, 10, 7, 0, 13, 5, 0, 10, 0, -2, 10, 4, 0, 16, 0, 0});
}

TEST_CASE("a glTF shows its default scene, or else all that it has") {
  TestGltf gltf;
  gltf.json["nodes"].push_back({{"mesh", 0}, {"scale", {2, 2, 2}}});
  gltf.json["scenes"].push_back({{"nodes", {1}}});
  CheckGltfCorners(Ok(gltf.Read()), kTriangle);
  gltf.json["scene"] = 1;
  CheckGltfCorners(Ok(gltf.Read()), {2, 0, 0, 0, 4, 0, 0, 0, 6});
  gltf.json.erase("scenes");
  CheckGltfCorners(Ok(gltf.Read()), {1, 0, 0, 0, 2, 0, 0, 0, 3, 2, 0, 0, 0, 4, 0, 0, 0, 6});
  gltf.json.erase("nodes");
  CheckGltfCorners(Ok(gltf.Read()), kTriangle);
}

TEST_CASE("GPU instances lie in their node's frame, and share its mesh") {
  TestGltf gltf;
  gltf.node()["translation"] = {0, 0, 10};
  gltf.node()["extensions"]["EXT_mesh_gpu_instancing"]["attributes"] = {
      {"TRANSLATION", gltf.Add<float>("VEC3", {5, 0, 0, 0, 0, 0})},
      {"ROTATION", gltf.Add<int16_t>("VEC4", {0, 0, 0, 32767, 0, 0, -32768, 0}, true)},
      {"SCALE", gltf.Add<float>("VEC3", {1, 1, 1, 2, 1, 1})}};
  const ModelFile model = Ok(gltf.Read());
  CHECK(model.meshes.size() == 1);
  CheckGltfCorners(model, {6, 0, 10, 5, 2, 10, 5, 0, 13, -2, 0, 10, 0, -2, 10, 0, 0, 13});
}

TEST_CASE("an extension that is required and unknown is a loss") {
  TestGltf gltf;
  gltf.json["extensionsUsed"] = {"ACME_shapes"};
  CHECK(Ok(gltf.Read()).warnings.at(0).contains("without the extension 'ACME_shapes'"));
  gltf.json["extensionsRequired"] = {"KHR_lights_punctual", "ACME_shapes"};
  CheckFails(gltf.Read(), kRefused, {"'ACME_shapes'", "allow_losses"});
  CHECK(Ok(gltf.Read({.allow_losses = true})).warnings.at(0).contains("'ACME_shapes'"));
}

TEST_CASE("a damaged glTF is refused, with the place and the value") {
  const auto [place, value, message] = GENERATE(table<std::string, std::string, std::string>({
      {"/asset/version", "\"1.0\"", "'1.0', and only glTF 2"},
      {"/scene", "3", "scene is 3, but there are 1 scenes"},
      {"/nodes/0/children", "[0]", "its own descendant"},
      {"/nodes/0/mesh", "-1", "nodes[0].mesh is -1"},
      {"/nodes/0/scale", "[1, 2]", "nodes[0].scale has 2 numbers"},
      {"/nodes/0/translation", "[1e300, 0, 0]", "not finite"},
      {"/meshes/0/primitives", "{}", "meshes[0].primitives must be an array"},
      {"/meshes/0/primitives/0/mode", "0", "no triangles"},
      {"/meshes/0/primitives/0/material", "0", "there are 0 materials"},
      {"/accessors/0/count", "4", "accessors[0] has 4 elements of 12 bytes"},
      {"/accessors/0/count", "null", "accessors[0].count is missing"},
      {"/accessors/0/type", "\"VEC2\"", "needs 3"},
      {"/accessors/0/componentType", "7", "componentType is 7"},
      {"/accessors/0", R"({"type": "VEC3", "componentType": 5126, "count": 90000000})",
       "in no buffer"},
      {"/bufferViews/0/byteOffset", "4", "ends at byte 40 of a buffer of 36"},
  }));
  TestGltf gltf;
  gltf.json[json::json_pointer(place)] = json::parse(value);
  CheckFails(gltf.Read(), kRefused, {message});
}

TEST_CASE("a small glTF cannot ask for much") {
  CheckFails(ReadBytes(std::string(100'000, '[')), kRefused,
             {"levels of nesting", "limit is 1024"});
  CheckFails(ReadBytes("{\n\n]"), kRefused, {"not JSON", "line 3"});
  TestGltf gltf;
  SECTION("by instances") {
    gltf.node()["extensions"]["EXT_mesh_gpu_instancing"]["attributes"]["SCALE"] =
        gltf.Append("accessors", {{"type", "VEC3"}, {"componentType", 5126}, {"count", 1 << 30}});
    CheckFails(gltf.Read(), kRefused, {"1073741824 nodes"});
  }
  SECTION("by primitives that share their indices") {
    gltf.primitive()["indices"] = gltf.Add("SCALAR", std::vector<uint8_t>(300'000));
    gltf.json["meshes"][0]["primitives"] = std::vector(1000, gltf.primitive());
    CheckFails(gltf.Read(), kRefused, {"triangles, and the limit is"});
  }
}

}  // namespace
}  // namespace kiln::testing
