// Normals and vertex colours, through ReadModelFile.

#include <cmath>
#include <numbers>

#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_vector.hpp>

#include "client/import/formats/assimp/scene_reader.h"
#include "client/import/reader/test_files.h"
#include "tests/status_matchers.h"

namespace kiln {
namespace {

MeshData OnlyMeshOf(std::string_view name, std::string_view bytes) {
  const ModelFile model =
      testing::Ok(testing::ReadHere(ReadThroughAssimp, testing::WriteFile(name, bytes)));
  REQUIRE(model.meshes.size() == 1);
  return model.meshes[0];
}

void CheckNear(const std::array<float, 3>& actual, const std::vector<float>& expected) {
  CHECK_THAT(std::vector(std::from_range, actual), Catch::Matchers::Approx(expected).margin(1e-3));
}

// A rod of radius 1 about Z, with a cap at Z = 0 and no normals.
std::string PlyRod(int sides) {
  std::string vertices;
  std::string faces;
  std::string cap = absl::StrCat(sides);
  for (int side = 0; side < sides; ++side) {
    const double angle = 2 * std::numbers::pi * side / sides;
    for (const int z : {0, 1})
      vertices += Format("{} {} {}\n", std::cos(angle), std::sin(angle), z);
    const int next = (side + 1) % sides;
    faces += Format("4 {} {} {} {}\n", 2 * side, 2 * next, (2 * next) + 1, (2 * side) + 1);
    cap += Format(" {}", 2 * (sides - 1 - side));
  }
  return Format(
      "ply\nformat ascii 1.0\nelement vertex {}\nproperty float x\nproperty float y\n"
      "property float z\nelement face {}\nproperty list uchar int vertex_indices\nend_header\n"
      "{}{}{}\n",
      2 * sides, sides + 1, vertices, faces, cap);
}

TEST_CASE("missing normals are smoothed, but not across a crease") {
  const MeshData round = OnlyMeshOf("rod.ply", PlyRod(10));
  // The rim has a vertex for the side and one for the cap.
  REQUIRE(round.normals.size() == 30);
  for (const auto [vertex, normal] : std::views::zip(round.vertices, round.normals)) {
    CheckNear(normal, normal[2] < -0.5 ? std::vector<float>{0, 0, -1}
                                       : std::vector<float>{vertex[0], vertex[1], 0});
  }
  const MeshData angular = OnlyMeshOf("rod.ply", PlyRod(8));
  CHECK(angular.normals.empty());
  CHECK(angular.vertices.size() == 16);
}

TEST_CASE("an STL file is flat, whatever its normals say") {
  const MeshData mesh = OnlyMeshOf("bent.stl", R"(solid bent
      facet normal 1 0 0 outer loop vertex 0 0 0 vertex 1 0 0 vertex 0 1 0 endloop endfacet
      facet normal 1 0 0 outer loop vertex 1 0 0 vertex 1 1 0.1 vertex 0 1 0 endloop endfacet
      endsolid bent)");
  CHECK(mesh.normals.empty());
  CHECK(mesh.vertices.size() == 4);
}

TEST_CASE("given normals become unit vectors, and those that are zero are worked out") {
  const MeshData mesh =
      OnlyMeshOf("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nvn 3 0 4\nvn 0 0 0\nf 1//1 2//2 3//1\n");
  REQUIRE(mesh.normals.size() == 3);
  CheckNear(mesh.normals[0], {0.6, 0, 0.8});
  CheckNear(mesh.normals[1], {0, 0, 1});
}

TEST_CASE("glTF's normals turn with it, and follow a mirror that is baked in") {
  testing::GltfSquare square;
  CHECK(OnlyMeshOf("a.gltf", square.Text()).normals.empty());
  square.attributes = R"(, "NORMAL": 2)";
  CheckNear(OnlyMeshOf("a.gltf", square.Text()).normals.at(0), {0.6, -0.8, 0});

  // It mirrors X, and shears it along Y.
  square.nodes = R"({"mesh": 0, "matrix": [-1, 0, 0, 0, 0.75, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]})";
  const MeshData mesh = OnlyMeshOf("a.gltf", square.Text());
  const float length = std::hypot(0.6F, 0.8F, 0.45F);
  CheckNear(mesh.normals.at(0), {-0.6F / length, -0.8F / length, 0.45F / length});
  // Its front still faces -Y.
  const auto [i, j, k] = mesh.triangles[0];
  const auto [a, b, c] = std::array{mesh.vertices[i], mesh.vertices[j], mesh.vertices[k]};
  CHECK((b[0] - a[0]) * (c[2] - a[2]) > (b[2] - a[2]) * (c[0] - a[0]));
}

TEST_CASE("triangles of no area are dropped, with their vertices") {
  const MeshData mesh = OnlyMeshOf(
      "a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 5 0 0\nf 1 1 1\nf 1 2 4\nf 1 2 3\nf 4 4 3\n");
  CHECK(mesh.triangles.size() == 1);
  CHECK(mesh.vertices.size() == 3);
}

TEST_CASE("vertex colours become linear") {
  const auto obj = [](std::string_view color) {
    return Format("v 0 0 0 {0}\nv 1 0 0 {0}\nv 0 1 0 {0}\nf 1 2 3\n", color);
  };
  std::string ply =
      "ply\nformat binary_little_endian 1.0\nelement vertex 3\nproperty float x\nproperty float y\n"
      "property float z\nproperty uchar red\nproperty uchar green\nproperty uchar blue\n"
      "element face 1\nproperty list uchar int vertex_indices\nend_header\n";
  for (const size_t start : {0, 12, 24}) {
    ply += testing::TriangleBytes().substr(start, 12) + "\xBC\x89\xFF";
  }
  ply += "\x03" + testing::BytesOf(std::array{0, 1, 2});
  const auto [name, bytes] = GENERATE_REF(table<std::string, std::string>({
      {"a.gltf", testing::GltfSquare{.attributes = R"(, "COLOR_0": 3)"}.Text()},
      {"a.ply", ply},
      {"fractions.obj", obj("0.7354 0.5371 1")},
      {"bytes.obj", obj("188 137 255")},
  }));
  CAPTURE(name);
  const MeshData mesh = OnlyMeshOf(name, bytes);
  REQUIRE(mesh.colors.size() == mesh.vertices.size());
  CHECK_THAT(std::vector(std::from_range, mesh.colors[0]),
             Catch::Matchers::Approx<float>({0.5, 0.25, 1}).margin(0.004));
}

}  // namespace
}  // namespace kiln
