#include "client/import/formats/obj/obj.h"

#include <numbers>
#include <random>

#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "client/import/formats/parsing/test_models.h"

namespace kiln::testing {
namespace {

constexpr std::string_view kTriangle = "v 1 0 0\nv 0 2 0\nv 0 0 3\nf 1 2 3\n";

absl::StatusOr<ModelFile> Read(std::string_view bytes, const LoadOptions& options = {}) {
  return ReadHere(ReadObj, WriteFile("obj/model.obj", bytes), options);
}

TEST_CASE("an OBJ file is the same triangle however it was written") {
  const std::string text(kTriangle);
  std::vector<std::string> files = AsSaved(text);
  for (const char* face : {"f -3 -2 -1", "f 1/1 2/2 3/3", "f 1/0/0 2//7 3/9/9", "f 1 \\\n2 3 # 4",
                           "\u00A0f\u00A01\u00A02 3\u00A0"}) {
    files.push_back(Replaced(text, "f 1 2 3", face));
  }
  files.append_range(
      std::vector{"# From C:\\models\\\n" + text, "f 1 2 3\n" + Replaced(text, "f 1 2 3", ""),
                  Replaced(text, "v 0 2 0", "v .0 +2,0 -0e-3 1"), text + "f 1 1 2\nv 9 9 9\n"});
  const std::string bytes = GENERATE_REF(from_range(files));
  CAPTURE(bytes);
  const ModelFile model = Ok(Read(bytes));
  CheckCorners(model, {1, 0, 0, 0, 2, 0, 0, 0, 3});
  CHECK(model.bounds.max == Vec3{1, 2, 3});
  CHECK((model.warnings.empty() && model.materials.empty() && !model.meshes[0].color));
}

TEST_CASE("a concave polygon becomes triangles of its area") {
  std::mt19937 random(GENERATE(range(0, 20)));
  // A star, whose area is that of its wedges.
  const int sides = 4 + (random() % 30);
  const double step = 2 * std::numbers::pi / sides;
  std::vector<double> radii(sides);
  std::ranges::generate(radii, [&] { return std::uniform_real_distribution(0.1, 1.0)(random); });
  std::string text;
  std::string face = "f";
  double area = 0;
  for (int side = 0; side < sides; ++side) {
    text += Format("v {} {} 0\n", radii[side] * std::cos(side * step),
                   radii[side] * std::sin(side * step));
    face += Format(" {}", side + 1);
    area += radii[side] * radii[(side + 1) % sides] * std::sin(step) / 2;
  }
  CheckCovers(Ok(Read(text + face)), area);
}

TEST_CASE("a polygon that crosses itself keeps all of its edges") {
  CheckCorners(Ok(Read("v 0 0 0\nv 4 0 0\nv 0 2 0\nv 1 2 0\nf 1 2 3 4\n")),
               {0, 0, 0, 4, 0, 0, 0, 2, 0, 0, 0, 0, 0, 2, 0, 1, 2, 0});
}

TEST_CASE("objects and groups are nodes, and lines are a warning") {
  const ModelFile model = Ok(Read(Format(
      "o arm\ng arm\n{}g hand\nf 1 2 3\no leg\nf 1 2 3\no arm\nf 3 2 1\nl 1 2\n", kTriangle)));
  REQUIRE(model.nodes.size() == 4);
  CHECK(std::tie(model.nodes[1].name, model.nodes[2].name, model.nodes[3].name) ==
        std::tuple("arm", "hand", "leg"));
  CHECK(model.nodes[2].parent == 1);
  CHECK(model.meshes.at(model.nodes[1].meshes.at(0)).triangles.size() == 2);
  CheckWarns(model, "points and lines");
}

TEST_CASE("normals are as given, or smoothed unless smoothing is off") {
  const MeshData given =
      Ok(Read("v 0 0 0\nv 1 0 0\nv 0 1 0\nvn 3 0 4\nvn 0 0 0\nf 1//1 2//2 3//1\n")).meshes.at(0);
  CheckNear(given.normals.at(0), {0.6, 0, 0.8});
  CheckNear(given.normals.at(1), {0, 0, 1});
  const std::string bent = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 1 1 0.2\nf 1 2 3\nf 2 4 3\n";
  CHECK(Ok(Read(bent)).meshes.at(0).normals.size() == 4);
  CHECK(Ok(Read("s off\n" + bent)).meshes.at(0).normals.empty());
}

TEST_CASE("an OBJ's vertex colours become linear") {
  const auto colored = [](std::string_view color) {
    return Format("v 0 0 0 {0}\nv 1 0 0 {0}\nv 0 1 0 {0}\nf 1 2 3\n", color);
  };
  const std::string bytes = GENERATE_REF(colored("0.7354 0.5371 1"), colored("188 137 255"),
                                         colored("") + "#MRGB ffbc89ffffbc89ff\n#MRGB ffbc89ff\n");
  CheckNear(Ok(Read(bytes)).meshes.at(0).colors.at(2), {0.5, 0.25, 1});
}

TEST_CASE("material libraries are found however they are named") {
  const auto read = [](std::string_view names) {
    return Ok(Read(Format("usemtl Red #1\n{}usemtl blue\nf 3 2 1\nmtllib {}\n", kTriangle, names)));
  };
  WriteFile("obj/red.mtl", "newmtl Red #1\nKd 1 0 0\n");
  WriteFile("obj/blue.mtl", "newmtl blue\nKd 0 0 1\n");
  for (const std::string& bytes : AsSaved("newmtl\tblue\nKd 0 0 1\n")) {
    WriteFile("obj/paint/my blue.mtl", bytes);
    const ModelFile model = read("red.mtl\nmtllib PAINT\\my blue.mtl");
    CHECK(model.meshes.at(1).color == Vec3{0, 0, 1});
  }
  const ModelFile model = read("red.mtl blue.mtl");
  CHECK(model.meshes.at(0).color == Vec3{1, 0, 0});
  CHECK(model.meshes.at(1).color == Vec3{0, 0, 1});
  CheckWarns(read("red.mtl"), "no material library has 'blue'");
  CheckWarns(read("long gone.mtl"), "cannot find the material library 'long gone.mtl'");
}

TEST_CASE("faces that lack UVs are drawn, without the texture") {
  WriteFile("obj/four.png", Png(2, FourColors()));
  WriteFile("obj/mapped.mtl", "newmtl paint\nmap_Kd four.png\n");
  const ModelFile model = Ok(Read(Format(
      "mtllib mapped.mtl\nusemtl paint\nvt 0 0\n{}f 3/1 2/1 1/1\nf 1/7 2/8 3/9\n", kTriangle)));
  CheckWarns(model, "no UVs");
  CHECK(model.meshes.at(0).triangles.size() == 2);
  CHECK_FALSE(MaterialOf(model, 0).base_color_map);
  CHECK(MaterialOf(model, 1).base_color_map);
}

TEST_CASE("a bad OBJ file is refused, with the cause") {
  const auto [from, to, cause] = GENERATE(table<std::string, std::string, std::string>({
      {"f 1 2 3", "f 1 2 4", "vertex 4 of 3"},
      {"f 1 2 3", "f 0 1 2", "line 4: the corner '0'"},
      {"f 1 2 3", "f 1 2 -4", "the corner '-4'"},
      {"v 0 2 0", "v 0 2", "line 2: it ends where a number should be"},
      {"v 0 2 0", "v 0 2mm 0", "'2mm' is not a number"},
      {"v 0 2 0", "v nan 0 0", "not finite"},
      {"f 1 2 3", "", "no triangles"},
      {"f 1 2 3", "f 1 2 3\nsurf 0 1 0 1 1 2 3", "'surf' cannot be read"},
  }));
  CheckFails(Read(Replaced(kTriangle, from, to)), absl::StatusCode::kInvalidArgument, {cause});
}

}  // namespace
}  // namespace kiln::testing
