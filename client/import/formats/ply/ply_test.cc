#include "client/import/formats/ply/ply.h"

#include <numbers>

#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "client/import/formats/parsing/test_models.h"

namespace kiln::testing {
namespace {

// The unit square, as two triangles.
struct Square {
  // More of the header, and of each row.
  std::string comments;
  std::string vertex_properties;
  std::string vertex_values;
  std::string face_properties;
  std::array<std::string, 2> face_values;

  std::string Text() const {
    return Format(
        "ply\nformat ascii 1.0\n{0}element vertex 4\nproperty float x\nproperty float y\n"
        "property float z\n{1}element face 2\nproperty list uchar int vertex_indices\n{3}"
        "end_header\n0 0 0 {2}\n1 0 0 {2}\n1 1 0 {2}\n0 1 0 {2}\n3 0 1 2 {4}\n3 0 2 3 {5}\n",
        comments, vertex_properties, vertex_values, face_properties, face_values[0],
        face_values[1]);
  }
};

std::string Rgb(std::string_view type) {
  return Format("property {0} red\nproperty {0} green\nproperty {0} blue\n", type);
}

absl::StatusOr<ModelFile> Read(std::string_view bytes) {
  return ReadHere(ReadPly, WriteFile("ply/a.ply", bytes));
}

std::string BinarySquare(bool big_endian) {
  const auto bytes = [&](auto value) {
    std::string result = BytesOf(value);
    if (big_endian) std::ranges::reverse(result);
    return result;
  };
  std::string file = Format(
      "ply\r\nformat binary_{}_endian 1.0\r\nelement camera 1\r\nproperty list int8 short lens\r\n"
      "element vertex 4\r\nproperty double x\r\nproperty int16 y\r\nproperty float32 z\r\n"
      "element face 1\r\nproperty list uint ushort vertex_index\r\nend_header\r\n\n{}",
      big_endian ? "big" : "little", std::string(20, 'x'));
  for (const auto& [x, y] : {std::pair<double, int16_t>(0, 0), {1, 0}, {1, 1}, {0, 1}}) {
    file += bytes(x) + bytes(y) + bytes(0.0F);
  }
  file += bytes(4U);
  for (const uint16_t index : {0, 1, 2, 3}) file += bytes(index);
  return file;
}

TEST_CASE("a PLY file is the same square however it was written") {
  std::vector<std::string> files = AsSaved(Square().Text());
  files.append_range(std::vector{BinarySquare(false), BinarySquare(true) + "junk",
                                 Square{.comments = "Created by a program\n"}.Text()});
  const std::string bytes = GENERATE_REF(from_range(files));
  CAPTURE(bytes);
  const ModelFile model = Ok(Read(bytes));
  CheckCorners(model, {0, 0, 0, 1, 0, 0, 1, 1, 0, 0, 0, 0, 1, 1, 0, 0, 1, 0});
  CHECK((model.warnings.empty() && model.materials.empty() && !model.meshes[0].color));
}

TEST_CASE("a strip's triangles all face one way") {
  const std::string strips = Replaced(Square().Text(), "element face 2", "element tristrips 1");
  CheckCovers(Ok(Read(Replaced(strips, "3 0 1 2 \n3 0 2 3", "8 0 1 3 2 -1 0 1 2"))), 1.5);
}

TEST_CASE("a PLY file's colours become linear, whatever their type") {
  const auto [type, values] = GENERATE(table<std::string, std::string>({
      {"uchar", "188 137 255"},
      {"ushort", "48316 35209 65535"},
      {"float", "0.7354 0.5371 1"},
      {"float", "188 137 255"},
  }));
  const Square square = {.vertex_properties = Rgb(type), .vertex_values = values};
  CheckNear(Ok(Read(square.Text())).meshes.at(0).colors.at(0), {0.5, 0.25, 1});
}

TEST_CASE("faces keep their own colours, and their own opacities") {
  Square square = {.face_properties = Rgb("uchar"), .face_values = {"255 0 0", "0 0 255"}};
  SECTION("alone") {}
  SECTION("beside those of the vertices") {
    square.vertex_properties = Rgb("uchar");
    square.vertex_values = "255 255 255";
  }
  const MeshData mesh = Ok(Read(square.Text())).meshes.at(0);
  for (const uint32_t vertex : mesh.triangles.at(0)) CheckNear(mesh.colors[vertex], {1, 0, 0});
  for (const uint32_t vertex : mesh.triangles.at(1)) CheckNear(mesh.colors[vertex], {0, 0, 1});

  square.face_properties += "property uchar alpha\n";
  square.face_values = {"255 0 0 255", "0 0 255 51"};
  const ModelFile model = Ok(Read(square.Text()));
  CHECK_FALSE(model.meshes.at(0).material);
  CHECK(MaterialOf(model, 1).options.base_color[3] == 0.2F);

  square.face_values = {"255 0 0 255", "0 0 255 0"};
  CHECK(Ok(Read(square.Text())).meshes.at(0).triangles.size() == 1);
  square.face_values = {"255 0 0 0", "0 0 255 0"};
  CHECK(Ok(Read(square.Text())).meshes.at(0).triangles.size() == 2);
}

TEST_CASE("faces keep their own UVs and textures") {
  WriteFile("ply/left side.png", Png<Rgba>(1, {kRed}));
  WriteFile("ply/right.png", Png<Rgba>(1, {kBlue}));
  Square square = {
      .comments =
          "comment a scanner\ncomment TextureFile left side.png\ncomment TextureFile right.png\n",
      .vertex_properties = Rgb("uchar"),
      .vertex_values = "9 9 9",
      .face_properties = "property list uchar float texcoord\nproperty int texnumber\n",
      .face_values = {"6 0 0 1 0 1 1 0", "6 0.5 0.25 1 1 0 1 0"}};
  const MeshData seamed = Ok(Read(square.Text())).meshes.at(0);
  CHECK(seamed.uvs.at(seamed.triangles.at(0)[0]) == Vec2{0, 1});
  CHECK(seamed.uvs.at(seamed.triangles.at(1)[0]) == Vec2{0.5, 0.75});
  CHECK(seamed.colors.empty());

  square.face_values[1].back() = '1';
  const ModelFile model = Ok(Read(square.Text()));
  CHECK(MaterialOf(model, 0).base_color_map.value().image->pixels[0] == kRed);
  CHECK(MaterialOf(model, 1).base_color_map.value().image->pixels[0] == kBlue);
}

// Of radius 1 about Z, with a cap at Z = 0 and no normals.
MeshData Rod(int sides) {
  std::string vertices;
  std::string faces;
  std::string cap = Format("{}", sides);
  for (int side = 0; side < sides; ++side) {
    const double angle = 2 * std::numbers::pi * side / sides;
    vertices += Format("{0} {1} 0\n{0} {1} 1\n", std::cos(angle), std::sin(angle));
    const int next = (side + 1) % sides;
    faces += Format("4 {} {} {} {}\n", 2 * side, 2 * next, (2 * next) + 1, (2 * side) + 1);
    cap += Format(" {}", 2 * (sides - 1 - side));
  }
  return Ok(Read(Format("ply\nformat ascii 1.0\nelement vertex {}\nproperty float x\n"
                        "property float y\nproperty float z\nelement face {}\n"
                        "property list uchar int vertex_indices\nend_header\n{}{}{}\n",
                        2 * sides, sides + 1, vertices, faces, cap)))
      .meshes.at(0);
}

TEST_CASE("missing normals are smoothed, but not across a crease") {
  const MeshData round = Rod(10);
  // The rim has a vertex for the side and one for the cap.
  REQUIRE(round.normals.size() == 30);
  for (const auto [vertex, normal] : std::views::zip(round.vertices, round.normals)) {
    CheckNear(normal, normal[2] < -0.5 ? std::vector<float>{0, 0, -1}
                                       : std::vector<float>{vertex[0], vertex[1], 0});
  }
  const MeshData angular = Rod(8);
  CHECK(angular.normals.empty());
  CHECK(angular.vertices.size() == 16);
}

TEST_CASE("a bad PLY file is refused, with the cause") {
  const std::string text = Square().Text();
  const std::string binary = BinarySquare(false);
  const auto [bytes, cause] = GENERATE_REF(table<std::string, std::string>({
      {"v 0 0 0\n", "is not PLY"},
      {text.substr(0, 60), "no 'end_header'"},
      {text.substr(0, text.size() - 4), "face 2 of 2: it is cut short"},
      {binary.substr(0, binary.size() - 1), "face 1 of 1: it is cut short"},
      {Replaced(text, "3 0 2 3", "3 0 2 99"), "vertex 99 of 4"},
      {Replaced(text, "3 0 2 3", "1e18 0 2 3"), "cut short"},
      {Replaced(text, "vertex 4", "vertex 40000000"), "counts 40000000 of 'vertex'"},
      {Replaced(text, "face 2", "face 4000000000"), "4000000000"},
      {Replaced(text, "face 2", "face 0"), "no triangles, only 4 points"},
  }));
  CheckFails(Read(bytes), absl::StatusCode::kInvalidArgument, {cause});
}

}  // namespace
}  // namespace kiln::testing
