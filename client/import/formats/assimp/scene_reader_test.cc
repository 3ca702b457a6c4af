#include "client/import/formats/assimp/scene_reader.h"

#include <cmath>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_vector.hpp>

#include "client/import/reader/test_files.h"
#include "tests/status_matchers.h"

namespace kiln {
namespace {

using absl::StatusCode;
using testing::BytesOf;
using testing::CheckFails;
using testing::Glb;
using testing::Gltf;
using testing::Ok;
using testing::WriteFile;

using Point = std::array<float, 3>;

constexpr std::string_view kObj = "v 1 0 0\nv 0 2 0\nv 0 0 3\nf 1 2 3\n";
constexpr std::string_view kTextStl =
    "solid part\nfacet normal 0 0 0\nouter loop\nvertex 1 0 0\nvertex 0 2 0\nvertex 0 0 3\n"
    "endloop\nendfacet\nendsolid part\n";
constexpr std::string_view kPly =
    "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\n"
    "property float z\nelement face 1\nproperty list uchar int vertex_indices\nend_header\n"
    "1 0 0\n0 2 0\n0 0 3\n3 0 1 2\n";
constexpr std::string_view kOneNode = R"({"mesh": 0})";

std::string BinaryStl(std::string header) {
  header.resize(80);
  return header + BytesOf<uint32_t>(1) + BytesOf(Point{}) + testing::TriangleBytes() +
         BytesOf<uint16_t>(0);
}

ModelFile Read(std::string_view name, std::string_view bytes) {
  return Ok(testing::ReadHere(ReadThroughAssimp, WriteFile(name, bytes)));
}

Point Apply(const Transform& transform, const Point& point) {
  const auto [w, i, j, k] = transform.quat_wxyz;
  const float x = point[0] * transform.scale[0];
  const float y = point[1] * transform.scale[1];
  const float z = point[2] * transform.scale[2];
  const Point t = {2 * (j * z - k * y), 2 * (k * x - i * z), 2 * (i * y - j * x)};
  return {transform.position[0] + x + w * t[0] + j * t[2] - k * t[1],
          transform.position[1] + y + w * t[1] + k * t[0] - i * t[2],
          transform.position[2] + z + w * t[2] + i * t[1] - j * t[0]};
}

// Checks every triangle's corners, in the model's frame.
void CheckCorners(const ModelFile& model, const std::vector<float>& expected) {
  std::vector<float> corners;
  for (const ModelNode& node : model.nodes) {
    for (const uint32_t index : node.meshes) {
      const MeshData& mesh = model.meshes.at(index);
      for (const auto& triangle : mesh.triangles) {
        for (const uint32_t vertex : triangle) {
          corners.append_range(Apply(node.transform, mesh.vertices.at(vertex)));
        }
      }
    }
  }
  CHECK_THAT(corners, Catch::Matchers::Approx(expected).margin(1e-5));
}

TEST_CASE("OBJ, STL and PLY are taken as they are") {
  const auto [name, bytes] = GENERATE(table<std::string, std::string>({
      {"a.obj", std::string(kObj)},
      {"a.stl", std::string(kTextStl)},
      {"a.ply", std::string(kPly)},
      {"indented.obj", absl::StrReplaceAll(kObj, {{"v 0", " \tv 0"}})},
      {"spaced.ply", absl::StrReplaceAll(kPly, {{"\n", "\n\n"}})},
      {"SHOUTED.STL", absl::AsciiStrToUpper(kTextStl)},
      {"binary.stl", BinaryStl("exported")},
      {"binary that looks like text.STL", BinaryStl("solid part")},
  }));
  CAPTURE(name);
  const ModelFile model = Read(name, bytes);
  CheckCorners(model, {1, 0, 0, 0, 2, 0, 0, 0, 3});
  CHECK(model.bounds.min == Point{0, 0, 0});
  CHECK(model.bounds.max == Point{1, 2, 3});
  CHECK_FALSE(model.meshes[0].color);
  CHECK(model.warnings.empty());
}

TEST_CASE("an OBJ's numbers need no leading zero") {
  WriteFile("dots/.paint.mtl", "newmtl grey\nKd .5 .5 .5\n");
  const std::string obj =
      "mtllib .paint.mtl\nusemtl grey\nv .5 0 0\nv -.5\t.25 0\nv 0 0 \\\n.75\nv 9 9 9\n"
      "vt .5 0\nvt 0 .5\nvt 1 1\nvn .6 .8 0\nf 1/1/1 2/2/1 3/3/1\n";
  const ModelFile model = Read("dots/bare.obj", obj);
  CheckCorners(model, {0.5, 0, 0, -0.5, 0.25, 0, 0, 0, 0.75});
  CHECK(model.meshes[0].color == Point{0.5, 0.5, 0.5});
  const ModelFile padded =
      Read("dots/padded.obj", absl::StrReplaceAll(obj, {{" .5", " 0.5"}, {".6 .8", "0.6 0.8"}}));
  CHECK(model.meshes[0].uvs == padded.meshes.at(0).uvs);
  CHECK(model.meshes[0].normals == padded.meshes.at(0).normals);
}

TEST_CASE("glTF's Y up becomes Z up") {
  WriteFile("gltf/data.bin", testing::TriangleBytes());
  WriteFile("100%25/pièce 1.bin", testing::TriangleBytes());
  const auto [name, bytes] = GENERATE(table<std::string, std::string>({
      {"a.gltf", Gltf(kOneNode)},
      {"gltf/a.gltf", testing::GltfWithUri(kOneNode, R"("uri": "data.bin",)")},
      {"100%25/a.gltf", testing::GltfWithUri(kOneNode, R"("uri": "pi%C3%A8ce%201.bin",)")},
      {"a.glb", Glb(kOneNode)},
      {"A.GLB", Glb(kOneNode)},
  }));
  CAPTURE(name);
  const ModelFile model = Read(name, bytes);
  CheckCorners(model, {1, 0, 0, 0, 0, 2, 0, -3, 0});
  CHECK(model.nodes[0].transform.quat_wxyz == std::array<float, 4>{1, 0, 0, 0});
  CHECK(model.bounds.min == Point{0, -3, 0});
  CHECK(model.bounds.max == Point{1, 0, 2});
  CHECK(model.meshes[0].color == Point{1, 0.25, 0});
}

TEST_CASE("COLLADA's up axis becomes Z, and its unit metres") {
  const auto [asset, positions] = GENERATE(table<std::string, std::string>({
      {"<up_axis>Z_UP</up_axis>", "0 -3 0  1 -3 0  1 -3 2  0 -3 2"},
      {"<up_axis>Y_UP</up_axis>", "0 0 3  1 0 3  1 2 3  0 2 3"},
      {"<up_axis>X_UP</up_axis>", "0 0 3  0 -1 3  2 -1 3  2 0 3"},
      {R"(<unit meter="0.5"/>)", "0 0 6  2 0 6  2 4 6  0 4 6"},
  }));
  CAPTURE(asset);
  const ModelFile model =
      Read("a.dae", testing::ColladaSquare{.asset = asset, .positions = positions}.Text());
  CheckCorners(model, {0, -3, 0, 1, -3, 0, 1, -3, 2, 0, -3, 0, 1, -3, 2, 0, -3, 2});
  CHECK(model.nodes.back().name == "square");
  CHECK(model.nodes.back().transform.quat_wxyz == std::array<float, 4>{1, 0, 0, 0});
  CHECK(model.meshes[0].color == Point{1, 0.25, 0});
}

TEST_CASE("text files read the same as Windows saves them") {
  const auto [name, text] = GENERATE(table<std::string, std::string>({
      {"Pièce 1.OBJ", std::string(kObj)},
      {"Pièce 1.STL", std::string(kTextStl)},
      {"Pièce 1.PLY", std::string(kPly)},
      {"Pièce 1.DAE", testing::ColladaSquare().Text()},
      {"Pièce 1.GLTF", Gltf(kOneNode)},
  }));
  CAPTURE(name);
  const ModelFile plain = Read(name, text);
  const ModelFile saved = Read(name, "\xEF\xBB\xBF" + absl::StrReplaceAll(text, {{"\n", "\r\n"}}));
  CHECK(saved.meshes.at(0).vertices == plain.meshes.at(0).vertices);
}

TEST_CASE("nodes keep their names and parents, and share meshes") {
  // The body is turned by a quarter about glTF's Y, which takes X to -Z.
  const ModelFile model = Read("car.gltf", Gltf(R"(
      {"name": "body", "translation": [10, 0, 0], "rotation": [0, 0.70710678, 0, 0.70710678],
       "children": [1, 2]},
      {"name": "left", "mesh": 0, "translation": [0, 5, 0]},
      {"name": "right", "mesh": 0, "scale": [2, 2, 2]})"));
  REQUIRE(model.nodes.size() == 3);
  CHECK(model.nodes[0].name == "body");
  CHECK_FALSE(model.nodes[0].parent);
  CHECK(model.nodes[2].name == "right");
  CHECK(model.nodes[2].parent == 0);
  CHECK(model.meshes.size() == 1);
  CheckCorners(model, {10, 1, 5, 10, 0, 7, 13, 0, 5, 10, 2, 0, 10, 0, 4, 16, 0, 0});
}

TEST_CASE("a mirror is a negative scale, not a turn") {
  const ModelFile model = Read("a.gltf", Gltf(R"({"mesh": 0, "scale": [1, -1, 1]})"));
  CHECK(model.nodes[0].transform.scale == Point{1, 1, -1});
  CheckCorners(model, {1, 0, 0, 0, 0, -2, 0, -3, 0});
}

TEST_CASE("what a transform cannot hold is baked into a copy of the mesh") {
  SECTION("an uneven scale over a turn") {
    const ModelFile model = Read("a.gltf", Gltf(R"(
        {"mesh": 0, "scale": [2, 1, 1], "children": [1]},
        {"mesh": 0, "rotation": [0, 0, 0.38268343, 0.92387953]})"));
    CHECK(model.meshes.size() == 2);
    const float c = std::sqrt(0.5F);
    CheckCorners(model, {2, 0, 0, 0, 0, 2, 0, -3, 0, 2 * c, 0, c, -4 * c, 0, 2 * c, 0, -3, 0});
  }
  SECTION("a scale of zero") {
    const ModelFile model = Read("a.gltf", Gltf(R"({"mesh": 0, "scale": [1, 0, 1]})"));
    CHECK(model.nodes[0].transform.scale == Point{1, 1, 1});
    CheckCorners(model, {1, 0, 0, 0, 0, 0, 0, -3, 0});
  }
}

TEST_CASE("a concave polygon becomes triangles of its area, and points and lines are dropped") {
  const ModelFile model = Read("a.obj",
                               "v 2 1 0\nv 1 1 0\nv 1 2 0\nv 0 2 0\nv 0 0 0\nv 2 0 0\nv 9 9 9\n"
                               "f 1 2 3 4 5 6\nl 1 7\np 7\n");
  const MeshData& mesh = model.meshes.at(0);
  float area = 0;
  for (const auto& [i, j, k] : mesh.triangles) {
    const auto [a, b, c] = std::array{mesh.vertices[i], mesh.vertices[j], mesh.vertices[k]};
    area += std::abs((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])) / 2;
  }
  CHECK(area == 3);
  CHECK(model.bounds.max == Point{2, 2, 0});
}

TEST_CASE("an OBJ's materials") {
  const auto read = [](std::string_view library) {
    return Read("obj/two.obj",
                absl::StrCat("mtllib ", library, "\nusemtl red\n", kObj, "usemtl blue\nf 3 2 1\n"));
  };
  SECTION("each give their colour") {
    WriteFile("obj/paint/my colours.mtl", "newmtl red\nKd 1 0 0\nnewmtl blue\nKd 0 0 1\n");
    const ModelFile model = read(GENERATE("paint/my colours.mtl", "paint\\my colours.mtl"));
    REQUIRE(model.meshes.size() == 2);
    CHECK(model.meshes[0].color == Point{1, 0, 0});
    CHECK(model.meshes[1].color == Point{0, 0, 1});
    CHECK(model.warnings.empty());
  }
  SECTION("may be missing, with a warning") {
    const std::string library = GENERATE("gone.mtl", "two.mtl");
    const ModelFile model = read(library);
    CHECK_FALSE(model.meshes.at(0).color);
    REQUIRE(model.warnings.size() == 1);
    CHECK(model.warnings[0].contains("two.obj"));
    CHECK(model.warnings[0].contains(library));
  }
}

TEST_CASE("a bad file is refused by name, with the cause") {
  const std::string ply(kPly);
  const auto cut = [](std::string_view bytes) {
    return std::string(bytes.substr(0, bytes.size() - 20));
  };
  const auto [name, bytes, cause] = GENERATE_REF(table<std::string, std::string, std::string>({
      {"empty.obj", "", "is empty"},
      {"other.fbx", ply, "'.fbx' is none of .gltf, .glb, .obj, .stl, .ply, .dae"},
      {"other.ply", std::string(kObj), "is not PLY"},
      {"pointer.glb", "version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
      {"wide.obj", "\xFF\xFEv", "UTF-16"},
      {"packed.gltf", R"({"extensionsRequired": ["KHR_mesh_quantization"]})", "quantization"},
      {"cut.ply", cut(kPly), "declares 4 elements, but 1 lines"},
      {"cut face.ply", ply.substr(0, ply.size() - 3), "lists 2 of 3"},
      {"cut.dae", cut(testing::ColladaSquare().Text()), "as COLLADA"},
      {"index.ply", absl::StrReplaceAll(kPly, {{"3 0 1 2", "4 0 1 2 99"}}), "vertex 99"},
      {"other.gltf", ply, "as glTF 2"},
      {"cut.gltf", cut(Gltf(kOneNode)), "as glTF 2"},
      {"cut.glb", cut(Glb(kOneNode)), "as GLB"},
      {"cut.stl", cut(kTextStl), "cut short"},
      {"cut binary.stl", cut(BinaryStl("solid")), "cut short"},
      {"no buffer.gltf", testing::GltfWithUri(kOneNode, R"("uri": "gone.bin",)"), "gone.bin"},
      {"index.obj", "v 1 0 0\nv 0 2 0\nv 0 0 3\nf 1 2 4\n", "index out of range"},
      {"nan.obj", "v nan 0 0\nv 0 2 0\nv 0 0 3\nf 1 2 3\n", "not finite"},
      {"points.obj", "v 1 0 0\nv 0 2 0\nv 0 0 3\n", "no triangles"},
      {"points.gltf", Gltf(R"({"mesh": 1})"), "no triangles"},
      {"no scene.gltf", R"({"asset": {"version": "2.0"}})", "No scene"},
      {"none.stl", "solid part\nendsolid part\n", "no triangles"},
  }));
  CheckFails(testing::ReadHere(ReadThroughAssimp, WriteFile(name, bytes)),
             StatusCode::kInvalidArgument, {cause});
}

}  // namespace
}  // namespace kiln
