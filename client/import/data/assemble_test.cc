#include "client/import/data/assemble.h"

#include <cmath>
#include <numbers>
#include <random>

#include <catch2/generators/catch_generators.hpp>
#include <glm/ext/matrix_transform.hpp>

#include "client/import/data/affine.h"
#include "tests/status_matchers.h"

namespace kiln {
namespace {

using testing::CheckFails;
using testing::Ok;

constexpr auto kRefused = absl::StatusCode::kInvalidArgument;

SourceModel OneTriangle() {
  return {.nodes = {{.name = "part", .meshes = {0}}},
          .meshes = {{{.vertices = {{1, 0, 0}, {0, 2, 0}, {0, 0, 3}}, .triangles = {{0, 1, 2}}}}}};
}

absl::StatusOr<ModelFile> Assembled(SourceModel source) {
  LoadContext context;
  KILN_ASSIGN_OR_RETURN(ModelFile model, Assemble(std::move(source), context));
  model.warnings = context.Warnings("file");
  return model;
}

// Nodes that each list the next so many times, over the triangle.
SourceModel Chain(uint32_t length, size_t times) {
  SourceModel source = OneTriangle();
  source.nodes.assign(length + 1, {});
  for (uint32_t index = 0; index < length; ++index)
    source.nodes[index].children.assign(times, index + 1);
  source.nodes.back().meshes = {0};
  return source;
}

TEST_CASE("nodes are instanced up to the limits, and refused past them") {
  CHECK(Ok(Assembled(Chain(10, 2))).nodes.size() == 2047);
  CheckFails(Assembled(Chain(40, 2)), kRefused, {"nodes, and the limit is 1048576"});
  CHECK(Ok(Assembled(Chain(1024, 1))).nodes.size() == 1025);
  CheckFails(Assembled(Chain(100'000, 1)), kRefused, {"levels of nodes, and the limit is 1024"});

  SourceModel source = Chain(15, 2);
  SECTION("by their names") {
    source.nodes.back().name.assign(10'000, 'x');
    CheckFails(Assembled(source), kRefused, {"bytes of nodes' names"});
  }
  SECTION("by the copies that shearing needs") {
    source.nodes.back().to_parent[1][0] = 1;
    source.meshes[0].data.triangles.resize(10'000);
    CheckFails(Assembled(source), kRefused, {"triangles, and the limit is"});
  }
  SECTION("in a loop") {
    source.nodes.back().children = {3};
    CheckFails(Assembled(source), kRefused, {"its own descendant"});
  }
}

TEST_CASE("no index or number of a source is trusted") {
  SourceModel source = OneTriangle();
  MeshData& mesh = source.meshes[0].data;
  const auto check = [&](std::string_view cause) {
    CheckFails(Assembled(source), kRefused, {cause});
  };
  SECTION("child") {
    source.nodes[0].children = {1};
    check("node 1 of 1");
  }
  SECTION("mesh") {
    source.nodes[0].meshes = {1};
    check("mesh 1 of 1");
  }
  SECTION("material") {
    mesh.material = 0;
    check("material 0 of 0");
  }
  SECTION("vertex") {
    mesh.triangles[0][2] = 3;
    check("vertex 3 of 3");
  }
  SECTION("normals") {
    mesh.normals.resize(2);
    check("2 normals for 3 vertices");
  }
  SECTION("position") {
    mesh.vertices[0][0] = NAN;
    check("node 'part': a vertex is not finite");
  }
  SECTION("area") {
    mesh.vertices[0] = mesh.vertices[1];
    check("no triangles");
  }
}

TEST_CASE("a mirror is a negative scale, and what shears or flattens is baked into a copy") {
  SourceModel source = OneTriangle();
  source.meshes[0].data.normals.assign(3, {3, 0, 0});
  source.nodes[0].to_parent[1][1] = -1;
  CHECK(Ok(Assembled(source)).nodes[0].transform.scale == Vec3{1, -1, 1});

  source.nodes[0].to_parent[1][0] = 1;
  const MeshData sheared = Ok(Assembled(source)).meshes.at(0);
  const Transform placed = Ok(Assembled(source)).nodes[0].transform;
  const auto place = [&](const Vec3& vector) {
    return glm::dmat3(ToMatrix(placed)) * ToVector(vector);
  };
  CHECK(glm::distance(place(sheared.vertices.at(sheared.triangles[0][2])), glm::dvec3(2, -2, 0)) <
        1e-5);
  CHECK(glm::distance(place(sheared.normals.at(0)), glm::normalize(glm::dvec3(1, 1, 0))) < 1e-5);

  source.nodes[0].to_parent = glm::scale(glm::dmat4(1), {1, 0, 1});
  CHECK(Ok(Assembled(source)).meshes.at(0).vertices ==
        std::vector<Vec3>{{1, 0, 0}, {0, 0, 0}, {0, 0, 3}});
}

TEST_CASE("meshes are welded, and smoothed but not across a crease") {
  const int sides = GENERATE(8, 10);
  SourceModel source = OneTriangle();
  auto& [rod, smooth] = source.meshes[0] = {.smooth = true};
  const auto corner = [&](int side, float z) {
    const double angle = 2 * std::numbers::pi * (side % sides) / sides;
    rod.vertices.push_back(ToFloats({std::cos(angle), std::sin(angle), z}));
    return static_cast<uint32_t>(rod.vertices.size() - 1);
  };
  for (int side = 0; side < sides; ++side) {
    rod.triangles.push_back({corner(side, 0), corner(side + 1, 0), corner(side + 1, 1)});
    rod.triangles.push_back({corner(side, 0), corner(side + 1, 1), corner(side, 1)});
    rod.triangles.push_back({corner(side, 0), corner(side, 5), corner(side, 9)});
  }
  const MeshData mesh = Ok(Assembled(source)).meshes.at(0);
  CHECK(std::ssize(mesh.triangles) == 2 * sides);
  CHECK(mesh.normals.empty() == (sides == 8));
  if (sides == 8) CHECK(mesh.vertices.size() == 16);
  for (const auto& [vertex, normal] : std::views::zip(mesh.vertices, mesh.normals)) {
    CHECK(glm::distance(ToVector(normal), glm::dvec3(vertex[0], vertex[1], 0)) < 1e-5);
  }
}

TEST_CASE("a mesh without UVs does without its material's maps") {
  SourceModel source = OneTriangle();
  source.meshes[0].data.material = 0;
  source.materials = {{.options = {.emissive = {1, 1, 1}, .roughness = 7, .label = "lamp"},
                       .emissive_map = MapData{std::make_shared<const Image>()}}};
  const ModelFile model = Ok(Assembled(source));
  CHECK_FALSE(model.materials.at(0).emissive_map);
  CHECK(model.materials[0].options.emissive == Vec3{});
  CHECK(model.materials[0].options.roughness == 1);
  CHECK(model.warnings.at(0).contains("material 'lamp'"));
}

TEST_CASE("the bounds of many instances are those of all of their vertices") {
  std::mt19937 engine(GENERATE(1, 2, 3));
  const auto random = [&] {
    std::normal_distribution<double> normal;
    return glm::dvec3{normal(engine), normal(engine), normal(engine)};
  };
  SourceModel source = {.nodes = {{}}, .meshes = {{}}};
  MeshData& mesh = source.meshes[0].data;
  for (uint32_t first = 0; first < 300; first += 3) {
    for (int corner = 0; corner < 3; ++corner) mesh.vertices.push_back(ToFloats(random()));
    mesh.triangles.push_back({first, first + 1, first + 2});
  }
  glm::dvec3 min(INFINITY);
  glm::dvec3 max(-INFINITY);
  for (uint32_t index = 1; index < 300; ++index) {
    const glm::dmat4 matrix =
        glm::rotate(glm::translate(glm::dmat4(1), random()), 1.0 * index, random());
    source.nodes[0].children.push_back(index);
    source.nodes.push_back({.to_parent = matrix, .meshes = {0}});
    for (const Vec3& vertex : mesh.vertices) {
      min = glm::min(min, glm::dvec3(matrix * glm::dvec4(ToVector(vertex), 1)));
      max = glm::max(max, glm::dvec3(matrix * glm::dvec4(ToVector(vertex), 1)));
    }
  }
  const Bounds bounds = Ok(Assembled(source)).bounds;
  CHECK(glm::distance(ToVector(bounds.min), min) < 1e-4);
  CHECK(glm::distance(ToVector(bounds.max), max) < 1e-4);
}

}  // namespace
}  // namespace kiln
