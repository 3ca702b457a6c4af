// Accessors, compression, morph targets and skins.

#include <catch2/generators/catch_generators.hpp>
#include <draco/compression/encode.h>
#include <draco/mesh/triangle_soup_mesh_builder.h>
#include <meshoptimizer.h>

#include "client/import/formats/gltf/test_gltf.h"

namespace kiln::testing {
namespace {

TEST_CASE("strips and fans keep their triangles' fronts") {
  TestGltf gltf;
  gltf.attributes()["POSITION"] = gltf.Add<float>("VEC3", {0, 0, 0, 1, 0, 0, 0, 1, 0, 1, 1, 0});
  gltf.primitive()["mode"] = 5;
  CheckGltfCorners(Ok(gltf.Read()), {0, 0, 0, 1, 0, 0, 0, 1, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0});
  gltf.primitive()["mode"] = 6;
  gltf.primitive()["indices"] = gltf.Add<uint8_t>("SCALAR", {0, 1, 3, 2});
  CheckGltfCorners(Ok(gltf.Read()), {0, 0, 0, 1, 0, 0, 1, 1, 0, 0, 0, 0, 1, 1, 0, 0, 1, 0});
  gltf.primitive()["mode"] = 4;
  gltf.primitive()["indices"] = gltf.Add<uint16_t>("SCALAR", {3, 2, 1});
  CheckGltfCorners(Ok(gltf.Read()), {1, 1, 0, 0, 1, 0, 1, 0, 0});
  gltf.primitive()["indices"] = gltf.Add<uint16_t>("SCALAR", {3, 2, 4});
  CheckFails(gltf.Read(), absl::StatusCode::kInvalidArgument, {"names vertex 4 of 4"});
}

TEST_CASE("integers are read as they are, or normalised") {
  TestGltf gltf;
  gltf.attributes()["POSITION"] =
      gltf.Add<int16_t>("VEC3", {-300, 0, 0, 9, 0, 200, 0, 9, 0, 0, 7, 9});
  gltf.json["accessors"].back()["count"] = 3;
  gltf.json["bufferViews"].back()["byteStride"] = 8;
  gltf.attributes()["NORMAL"] = gltf.Add<int8_t>("VEC3", {-128, 0, 0, 127, 0, 0, 0, 127, 0}, true);
  gltf.attributes()["TEXCOORD_0"] = gltf.Add<uint16_t>("VEC2", {0, 65535, 13107, 0, 0, 0}, true);
  gltf.attributes()["COLOR_0"] =
      gltf.Add<uint8_t>("VEC3", {255, 51, 0, 0, 0, 0, 0, 0, 0}, GENERATE(true, false));
  const ModelFile model = Ok(gltf.Read());
  CheckGltfCorners(model, {-300, 0, 0, 0, 200, 0, 0, 0, 7});
  const MeshData& mesh = model.meshes[0];
  CHECK(mesh.normals == std::vector<Vec3>{{-1, 0, 0}, {1, 0, 0}, {0, 0, 1}});
  CHECK(mesh.uvs == std::vector<Vec2>{{0, 1}, {0.2, 0}, {0, 0}});
  CHECK(mesh.colors.at(0) == Vec3{1, 0.2, 0});
}

TEST_CASE("a sparse accessor replaces elements of its view, or of zeros") {
  TestGltf gltf;
  gltf.json["accessors"][0]["sparse"] = {
      {"count", 2},
      {"indices", {{"componentType", 5121}, {"bufferView", gltf.AddView(Packed<uint8_t>({0, 2}))}}},
      {"values", {{"bufferView", gltf.AddView(Packed<float>({4, 0, 0, 0, 0, 5}))}}}};
  CheckGltfCorners(Ok(gltf.Read()), {4, 0, 0, 0, 2, 0, 0, 0, 5});
  gltf.json["accessors"][0].erase("bufferView");
  CheckGltfCorners(Ok(gltf.Read()), {4, 0, 0, 0, 0, 0, 0, 0, 5});
}

TEST_CASE("morph targets take the node's weights, or else the mesh's") {
  TestGltf gltf;
  gltf.primitive()["targets"][0]["POSITION"] = gltf.Add<float>("VEC3", {2, 0, 0, 0, 0, 0, 0, 0, 0});
  gltf.primitive()["targets"][1]["POSITION"] = gltf.Add<float>("VEC3", {0, 4, 0, 0, 4, 0, 0, 0, 0});
  CheckGltfCorners(Ok(gltf.Read()), {1, 0, 0, 0, 2, 0, 0, 0, 3});
  gltf.json["meshes"][0]["weights"] = {0.5, 0.25};
  gltf.node()["children"] = {gltf.Append("nodes", {{"mesh", 0}, {"weights", {0, -1}}})};
  CheckGltfCorners(Ok(gltf.Read()), {2, 1, 0, 0, 3, 0, 0, 0, 3, 1, -4, 0, 0, -2, 0, 0, 0, 3});
}

TEST_CASE("a skinned mesh follows its joints, and not its node") {
  TestGltf gltf;
  // The elbow is at 10 along X and makes a half turn about Z. It was bound at 1 along X.
  gltf.json["nodes"] = nlohmann::json::parse(R"([
      {"translation": [0, 0, 1], "children": [1, 2]},
      {"mesh": 0, "skin": 0, "translation": [7, 7, 7]},
      {"translation": [4, 0, 0], "children": [3]},
      {"translation": [6, 0, 0], "rotation": [0, 0, 1, 0]}])");
  gltf.json["nodes"][1]["scale"] = {GENERATE(3, 0), 1, 1};
  gltf.json["skins"][0] = {
      {"joints", {2, 3}},
      {"inverseBindMatrices",
       gltf.Add<float>("MAT4", {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0,  0, 0, 1,
                                1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, -1, 0, 0, 1})}};
  gltf.attributes()["JOINTS_0"] = gltf.Add<uint8_t>("VEC4", {0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0});
  gltf.attributes()["WEIGHTS_0"] = gltf.Add<float>("VEC4", {1, 0, 0, 0, 1, 0, 0, 0, 0.5, 0, 0, 0});
  gltf.attributes()["JOINTS_1"] = gltf.Add<uint8_t>("VEC4", {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0});
  gltf.attributes()["WEIGHTS_1"] = gltf.Add<float>("VEC4", {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0.5, 0});
  CheckGltfCorners(Ok(gltf.Read()), {5, 0, 1, 11, -2, 1, 7.5, 0, 4});
  gltf.json["skins"][0]["joints"] = {2};
  CheckFails(gltf.Read(), absl::StatusCode::kInvalidArgument, {"names joint 1 of 1"});
}

TEST_CASE("meshopt's data is decoded and filtered") {
  const std::string name = GENERATE("EXT_meshopt_compression", "KHR_meshopt_compression");
  TestGltf gltf;
  gltf.json["extensionsRequired"] = {name};
  gltf.json["buffers"].push_back({{"byteLength", 36}});
  // Its own range is in a buffer that has no data.
  const auto compress = [&](size_t view, std::string_view bytes, nlohmann::json extension) {
    extension.update(gltf.json["bufferViews"].at(gltf.AddView(bytes)));
    gltf.json["bufferViews"][view] = {
        {"buffer", 1}, {"byteLength", 36}, {"extensions", {{name, extension}}}};
  };
  std::string packed(1000, '\0');
  auto* room = reinterpret_cast<unsigned char*>(packed.data());

  const std::vector<uint32_t> indices = {0, 1, 2};
  gltf.primitive()["indices"] = gltf.Add<uint16_t>("SCALAR", {0, 0, 0});
  compress(1, {packed.data(), meshopt_encodeIndexBuffer(room, packed.size(), indices.data(), 3)},
           {{"mode", "TRIANGLES"}, {"count", 3}, {"byteStride", 2}});
  const std::vector<float> points = {1.5, 0, 0, 0, 2.5, 0, 0, 0, -3};
  std::array<uint32_t, 9> filtered = {};
  meshopt_encodeFilterExp(filtered.data(), 3, 12, 16, points.data(), meshopt_EncodeExpSeparate);
  compress(0,
           {packed.data(), meshopt_encodeVertexBuffer(room, packed.size(), filtered.data(), 3, 12)},
           {{"mode", "ATTRIBUTES"}, {"filter", "EXPONENTIAL"}, {"count", 3}, {"byteStride", 12}});
  CheckGltfCorners(Ok(gltf.Read()), {points.begin(), points.end()});

  gltf.json["bufferViews"][0]["extensions"][name]["count"] = 100'000'000;
  CheckFails(gltf.Read(), absl::StatusCode::kInvalidArgument, {"cannot hold 100000000 elements"});
}

TEST_CASE("Draco's data is decoded, with each attribute by its id") {
  draco::TriangleSoupMeshBuilder builder;
  builder.Start(1);
  const int colors = builder.AddAttribute(draco::GeometryAttribute::COLOR, 3, draco::DT_UINT8);
  const int points = builder.AddAttribute(draco::GeometryAttribute::POSITION, 3, draco::DT_FLOAT32);
  const std::array<uint8_t, 3> orange = {255, 51, 0};
  const std::array<Vec3, 3> corners = {{{5, 0, 0}, {0, 6, 0}, {0, 0, 7}}};
  builder.SetPerFaceAttributeValueForFace(colors, draco::FaceIndex(0), orange.data());
  builder.SetAttributeValuesForFace(points, draco::FaceIndex(0), corners[0].data(),
                                    corners[1].data(), corners[2].data());
  draco::Encoder encoder;
  encoder.SetAttributeQuantization(draco::GeometryAttribute::POSITION, 16);
  encoder.SetEncodingMethod(draco::MESH_SEQUENTIAL_ENCODING);
  draco::EncoderBuffer bytes;
  REQUIRE(encoder.EncodeMeshToBuffer(*builder.Finalize(), &bytes).ok());

  TestGltf gltf;
  gltf.attributes()["COLOR_0"] = gltf.Add("VEC3", std::vector<uint8_t>(9), true);
  for (nlohmann::json& accessor : gltf.json["accessors"]) accessor.erase("bufferView");
  nlohmann::json& extension = gltf.primitive()["extensions"]["KHR_draco_mesh_compression"];
  extension = {{"bufferView", gltf.AddView({bytes.data(), bytes.size()})},
               {"attributes", {{"POSITION", points}, {"COLOR_0", colors}}}};
  const ModelFile model = Ok(gltf.Read());
  CheckGltfCorners(model, {5, 0, 0, 0, 6, 0, 0, 0, 7}, 1e-3);
  CHECK(model.meshes[0].colors == std::vector(3, Vec3{1, 0.2, 0}));

  extension["bufferView"] = gltf.AddView({bytes.data(), bytes.size() / 2});
  CheckFails(gltf.Read(), absl::StatusCode::kInvalidArgument,
             {"KHR_draco_mesh_compression", "damaged"});
}

}  // namespace
}  // namespace kiln::testing
