// Meshes' attributes, height fields, cloth, and scenes that are large or far away.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "tests/conformance/props.h"

namespace kiln::testing {
namespace {

// Its albedo is u, v and 0, to within half a texel.
TextureMap UvMap(const Session& session) {
  constexpr uint32_t kSide = 256;
  std::vector<Vec4> texels(size_t{kSide} * kSide);
  for (uint32_t i = 0; i < texels.size(); ++i) {
    const uint32_t row = i / kSide;
    texels[i] = {(static_cast<float>(i % kSide) + 0.5F) / kSide,
                 (static_cast<float>(row) + 0.5F) / kSide, 0, 1};
  }
  return Texels(session, kSide, texels);
}

Material UvChart(const Session& session) {
  return Ok(session.CreateMaterial({.base_color_map = UvMap(session)}));
}

// `formula` at each of the camera's pixels.
std::vector<Point> Over(const CameraOptions& overhead, const auto& formula) {
  std::vector<Point> values = PixelCentres(overhead);
  for (Point& value : values) value = formula(value.x, value.y);
  return values;
}

TEST_CASE("a mesh's normals, UVs and colours are blended across its triangles") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const std::vector<Vec3> corners = {{-1, -1, 0}, {1, -1, 0}, {1, 1, 0}, {-1, 1, 0}};
  const std::vector<Triangle> triangles = {{0, 1, 2}, {0, 2, 3}};
  const std::vector<Vec3> normals = {{-0.6, 0, 0.8}, {0.6, 0, 0.8}, {0.6, 0, 0.8}, {-0.6, 0, 0.8}};
  const std::vector<Vec3> colors = {{0, 0, 1}, {1, 0, 1}, {1, 1, 1}, {0, 1, 1}};
  const std::vector<Vec2> uvs = {{0, 0}, {0, 0.5}, {1, 0.5}, {1, 0}};
  const CameraOptions camera = Overhead(6, 6, 1.8F);

  // Normals follow the inverse of a scale, which here also mirrors.
  const Scene colored = Ok(session.CreateScene({}));
  Ok(colored.AddMesh(
      Ok(session.CreateMesh(
          {.vertices = corners, .triangles = triangles, .normals = normals, .colors = colors})),
      {.scale = {-2, 1, 1}}));
  const Shot shot = Shoot(colored, camera);
  CheckNear(
      shot.normal,
      Over(camera, [](double x, double) { return glm::normalize(Point(0.6 * x / 4, 0, 0.8)); }),
      2e-3);
  CheckColors(shot.albedo, Over(camera, [](double x, double y) {
                return Point(0.5 - (x / 4), (y + 1) / 2, 1);
              }));

  const Scene mapped = Ok(session.CreateScene({}));
  Ok(mapped.AddMesh(
      Ok(session.CreateMesh({.vertices = corners, .triangles = triangles, .uvs = uvs})),
      {.material = UvChart(session)}));
  CheckColors(Shoot(mapped, camera).albedo,
              Over(camera, [](double x, double y) { return Point((y + 1) / 2, (x + 1) / 4, 0); }));
}

TEST_CASE("each map has its own set of UVs, and its own transform") {
  ON_EVERY_ADAPTER(session);
  const std::vector<Vec3> corners = {{-1, -1, 0}, {1, -1, 0}, {1, 1, 0}, {-1, 1, 0}};
  const std::vector<Triangle> triangles = {{0, 1, 2}, {0, 2, 3}};
  const std::vector<Vec2> uvs = {{0, 0}, {1, 0}, {1, 1}, {0, 1}};
  const std::vector<Vec2> second_uvs = {{0, 0}, {0, 0.5}, {1, 0.5}, {1, 0}};
  const auto first = [](double x, double y) { return Point((x + 1) / 2, (y + 1) / 2, 0); };
  const auto second = [](double x, double y) { return Point((y + 1) / 2, (x + 1) / 4, 0); };
  const CameraOptions camera = Overhead(6, 6, 1.8F);
  const auto shoot = [&](const MaterialOptions& material, std::span<const Vec2> more) {
    const Scene scene = Ok(session.CreateScene({}));
    Ok(scene.AddMesh(
        Ok(session.CreateMesh(
            {.vertices = corners, .triangles = triangles, .uvs = uvs, .second_uvs = more})),
        {.material = Ok(session.CreateMaterial(material))}));
    Ok(scene.AddLight({.kind = LightKind::kAmbient, .color = {0, 0, 0}}));
    return Shoot(scene, camera);
  };

  const TextureMap chart = UvMap(session);
  TextureMap own = chart;
  own.uv_set = 1;
  own.uv_transform = {0.25, 0.5, 0.125, -0.5, 0, 0.75};
  const auto transformed = [](const Point& uv) {
    return Point((0.25 * uv.x) + (0.5 * uv.y) + 0.125, 0.75 - (0.5 * uv.x), 0);
  };
  const auto scaled = [](const Point& uv) { return Point((uv.x / 2) + 0.25, uv.y, 0); };
  const MaterialOptions material = {.emissive = {1, 1, 1},
                                    .uv_scale = {0.5, 1},
                                    .uv_offset = {0.25, 0},
                                    .base_color_map = chart,
                                    .emissive_map = own};
  const Shot shot = shoot(material, second_uvs);
  CheckColors(shot.albedo, Over(camera, [&](double x, double y) { return scaled(first(x, y)); }));
  CheckColors(shot.color,
              Over(camera, [&](double x, double y) { return scaled(transformed(second(x, y))); }));
  CheckColors(shoot(material, {}).color,
              Over(camera, [&](double x, double y) { return scaled(transformed(first(x, y))); }));

  // The holes are where the second U is under a half, which is at negative Y.
  TextureMap fence = Texels(session, 2, {{1, 1, 1, 1}, {1, 1, 1, 0}});
  fence.uv_set = 1;
  fence.uv_transform = {-1, 0, 1, 0, 1, 0};
  const Floats depths = shoot({.alpha_cutoff = 0.5, .base_color_map = fence}, second_uvs).depth;
  for (const auto& [depth, point] : std::views::zip(depths, PixelCentres(camera))) {
    CHECK((std::abs(depth - 10) < 1e-3) == (point.y > 0));
  }

  own.uv_set = 2;
  CheckFails(session.CreateMaterial({.normal_map = own}), absl::StatusCode::kInvalidArgument,
             {"uv_set of normal_map is 2"});
  CheckFails(session.CreateMesh({.vertices = corners, .triangles = triangles, .second_uvs = uvs}),
             absl::StatusCode::kInvalidArgument, {"second_uvs, but no uvs"});
}

TEST_CASE("meshes that are made together are each their own") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  // More than one request holds. Each has a pixel of a row, and two in three have a colour.
  constexpr uint32_t kCount = 400;
  const std::vector<Triangle> triangle = {{0, 1, 2}};
  std::vector<std::array<Vec3, 3>> corners(kCount);
  std::vector<std::array<Vec3, 3>> colors(kCount);
  std::vector<MeshArrays> arrays;
  Floats depths;
  std::vector<Point> albedos;
  for (uint32_t i = 0; i < kCount; ++i) {
    const float x = i - (kCount / 2.0F);
    const float z = i / 100.0F;
    corners[i] = {{{x, -1, z}, {x + 1, -1, z}, {x + 0.5F, 9, z}}};
    colors[i].fill(i % 3 == 0 ? Vec3{1, 1, 1} : Vec3{z / 4, 0, 1});
    arrays.push_back({.vertices = corners[i],
                      .triangles = triangle,
                      .colors = std::span(colors[i]).first(i % 3 == 0 ? 0 : 3)});
    depths.push_back(10 - z);
    albedos.push_back(ToPoint(colors[i][0]));
  }
  const Scene scene = Ok(session.CreateScene({}));
  for (const Mesh& mesh : Ok(session.CreateMeshes(arrays))) {
    Ok(scene.AddMesh(mesh, {.color = {{1, 1, 1}}}));
  }
  const Shot shot = Shoot(scene, Overhead(kCount, 1, 1));
  CheckNear(shot.depth, depths, 1e-4);
  CheckColors(shot.albedo, albedos);

  const std::vector<Triangle> astray = {{0, 1, 3}};
  arrays[2].triangles = astray;
  CheckFails(session.CreateMeshes(arrays), absl::StatusCode::kInvalidArgument, {"part 1"});
}

TEST_CASE("shapes have UVs of their own") {
  ON_EVERY_ADAPTER(session);
  const Material chart = UvChart(session);
  const CameraOptions camera = Overhead(4, 4, 1.4F);
  const auto uvs_of = [&](const Shape& shape) {
    const Scene scene = Ok(session.CreateScene({}));
    Ok(scene.Add(shape, {.material = chart}));
    return Shoot(scene, camera).albedo;
  };
  const auto spanning = [](double x, double y) { return Point((x + 2) / 4, (1 - y) / 2, 0); };
  const auto in_metres = [](double x, double y) { return glm::fract(Point(x, -y, 0)); };
  CheckColors(uvs_of(Plane{{{2, 1}}}), Over(camera, spanning));
  CheckColors(uvs_of(Box{{2, 1, 3}}), Over(camera, spanning));
  CheckColors(uvs_of(Plane{}), Over(camera, in_metres));
  CheckColors(
      uvs_of(Ok(session.CreateMesh({{{-9, -9, 0}, {9, -9, 0}, {0, 9, 0}}}, {{Triangle{0, 1, 2}}}))),
      Over(camera, in_metres));
  CheckColors(uvs_of(Sphere{1}), Over(camera, [](double x, double y) {
                return glm::fract(Point(std::atan2(y, x) / (2 * std::numbers::pi),
                                        std::asin(std::hypot(x, y)) / std::numbers::pi, 0));
              }));
}

TEST_CASE("a cone has its side, its base and its size in each world, however flat it is") {
  ON_EVERY_ADAPTER(session);
  const Scene scene = Ok(session.CreateScene({.worlds = 4}));
  Ok(scene.Add(Cone{2, 3}, {.label = 7, .material = UvChart(session)}));
  // The last is upside down.
  const std::vector<Vec3> sizes = {{2, 2, 3}, {3, 1.5, 0.5}, {2, 2, 0}, {2, 2, 3}};
  for (uint32_t world = 1; world < 3; ++world) {
    Ok(Ok(scene.sizes()).WriteWorlds(std::array{sizes[world]}, std::array{world}));
  }
  Ok(Ok(scene.scales()).WriteWorlds(std::array{Vec3{1, 1, -1}}, std::array{3U}));
  const CameraOptions camera = Overhead(6, 6, 2);

  Floats depths;
  std::vector<Point> normals;
  std::vector<Point> uvs;
  for (size_t world = 0; world < sizes.size(); ++world) {
    const Point size = ToPoint(sizes[world]);
    const bool sees_base = world == 3;
    for (const Point& centre : PixelCentres(camera)) {
      const double x = centre.x / size.x;
      const double y = centre.y / size.y;
      const double down = std::hypot(x, y);  // From the apex to the rim.
      const double slope = sees_base ? 0 : 2 * size.z;
      depths.push_back(static_cast<float>(10 - size.z + (slope * down)));
      normals.push_back(glm::normalize(Point(slope * x / size.x, slope * y / size.y, down)));
      const double turns = glm::fract(std::atan2(y, x) / (2 * std::numbers::pi));
      uvs.push_back(sees_base ? Point((1 + x) / 2, (1 + y) / 2, 0) : Point(turns, down, 0));
    }
  }
  const Shot shot = Shoot(scene, camera);
  CheckNear(shot.depth, depths, 1e-5);
  CheckNear(shot.normal, normals, 1e-4);
  CheckColors(shot.albedo, uvs);
  CHECK(shot.label == Labels(depths.size(), 7));
}

TEST_CASE("no ray slips into a cone at its apex or its rim") {
  ON_EVERY_ADAPTER(session);
  const Scene scene = Ok(session.CreateScene({}));
  Ok(scene.Add(Cone{1, 1}));
  // Each is aimed at the centre, or along the side's slope, from 3 m outside.
  std::vector<Vec3> origins;
  std::vector<Vec3> directions;
  const auto aim = [&](const Point& target, const Point& way) {
    origins.push_back(ToVec3(target - (3.0 * glm::normalize(way))));
    directions.push_back(ToVec3(glm::normalize(way)));
  };
  aim({0, 0, 1}, {0, 0, -1});
  for (int step = 0; step < 500; ++step) {
    const Point out(std::cos(step), std::sin(step), 0);
    aim({0, 0, 1}, (0.3 * out) - Point(0, 0, 1));
    aim(out - Point(0, 0, 1), Point(0, 0, 1) - out);
    aim((0.5 * out) - Point(0, 0, 1), Point(0, 0, 2) - out);
  }
  const Lidar lidar =
      Ok(scene.AddLidar({.pattern = RayTable{directions, origins}, .outputs = kLidarOutputs}));
  CheckNear(Ok(Ok(lidar.Render()).Read<float>("range")), Floats(origins.size(), 3), 1e-4);
}

TEST_CASE("a plane may be endless along one axis") {
  ON_EVERY_ADAPTER(session);
  const Scene scene = Ok(session.CreateScene({}));
  Ok(scene.Add(Plane{{{kInfinity, 600}}}, {.label = 1}));
  CHECK(Shoot(scene, Overhead(3, 3, 3000)).label == Labels{-1, -1, -1, 1, 1, 1, -1, -1, -1});
}

TEST_CASE("a height field has its rows along Y, and each cell is cut along its rising diagonal") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const CameraOptions camera = Overhead(9, 5, 1.9F);
  const auto shoot = [&](const Floats& heights, uint32_t rows) {
    const Scene scene = Ok(session.CreateScene({}));
    const auto columns = static_cast<uint32_t>(heights.size() / rows);
    Ok(scene.AddMesh(Ok(session.CreateHeightField(heights, rows, columns)), {.scale = {2, 1, 1}}));
    return Shoot(scene, camera);
  };
  Floats sloping;
  Floats folded;
  for (const Point& point : PixelCentres(camera)) {
    sloping.push_back(static_cast<float>(10 - ((point.x + 2) / 2) - (1.5 * (point.y + 1))));
    folded.push_back(static_cast<float>(10 - std::min((point.x + 2) / 4, (point.y + 1) / 2)));
  }
  const Shot slope = shoot({0, 1, 2, 3, 4, 5}, 2);
  CheckNear(slope.depth, sloping, 1e-4);
  CheckNear(slope.normal, std::vector(sloping.size(), glm::normalize(Point(-0.5, -1.5, 1))), 2e-3);
  CheckNear(shoot({0, 0, 0, 1}, 2).depth, folded, 1e-4);
}

TEST_CASE("a mesh that deforms is drawn as each world's vertices stand") {
  ON_EVERY_ADAPTER(session);
  constexpr uint32_t kWorlds = 3;
  const auto shape_in = [](uint32_t world, uint32_t step) {
    MeshData mesh = Globe(16, 0.15F * static_cast<float>(world + step));
    // Far outside the bounds that the mesh was made with.
    for (Vec3& vertex : mesh.vertices) vertex[0] += static_cast<float>(world * step) * vertex[2];
    return mesh;
  };
  const auto vertices_at = [&](uint32_t step) {
    std::vector<Vec3> all;
    for (uint32_t world = 0; world < kWorlds; ++world)
      all.append_range(shape_in(world, step).vertices);
    return all;
  };
  SceneData data = {.instances = {{0U, {.position = {0, 0, -3}, .scale = {1, -1, 1}, .label = 1}}},
                    .camera = {.width = 40,
                               .height = 24,
                               .fov_y_degrees = 45,
                               .quat_wxyz = {{1, 0, 0, 0}},
                               .near = 0.01F,
                               .outputs = kCameraOutputs}};
  const Buffer vertices = Ok(session.CreateBufferFrom(vertices_at(0)));
  const Scene scene = Ok(session.CreateScene({.worlds = kWorlds}));
  Ok(scene.AddMesh(
      Ok(session.CreateDeformableMesh(vertices, kWorlds, {.triangles = Globe(16, 0).triangles})),
      data.instances[0].second));
  const Camera camera = Ok(scene.AddCamera(data.camera));
  Capture capture = Ok(session.BeginCapture());
  const Frame frame = Ok(camera.Render());
  const Graph graph = Ok(capture.End());

  for (const uint32_t step : {0, 1}) {
    Floats expected;
    for (uint32_t world = 0; world < kWorlds; ++world) {
      data.meshes = {shape_in(world, step)};
      expected.append_range(CastWithEmbree(data).depth);
    }
    REQUIRE(std::ranges::count(expected, 0) < std::ssize(expected) * 3 / 4);
    Ok(vertices.Write(vertices_at(step)));
    Ok(graph.Launch());
    CHECK(DepthAgreement(Ok(frame.Read<float>("depth")), expected) >= 0.999);
  }
}

TEST_CASE("a mesh that deforms is shaded smooth") {
  ON_EVERY_ADAPTER(session);
  // A roof, whose ridge runs along Y. In world 1 it is a gutter.
  std::vector<Vec3> vertices;
  for (const float height : {1.0F, -1.0F}) {
    vertices.append_range(
        std::array<Vec3, 4>{{{0, -9, height}, {0, 9, height}, {-1, 0, 0}, {1, 0, 0}}});
  }
  const Scene scene = Ok(session.CreateScene({.worlds = 2}));
  Ok(scene.AddMesh(Ok(session.CreateDeformableMesh(Ok(session.CreateBufferFrom(vertices)), 2,
                                                   {.triangles = {{{0, 1, 2}, {1, 0, 3}}}}))));
  // The ridge's normal is upright, and each eave has its slope's.
  const auto halfway = [](double side) {
    return glm::normalize(Point(0, 0, 1) + glm::normalize(Point(side, 0, 1)));
  };
  CheckNear(Shoot(scene, Overhead(2, 1, 1)).normal,
            {halfway(-1), halfway(1), halfway(1), halfway(-1)}, 2e-3);
}

TEST_CASE("a mesh far from its own origin is drawn whole") {
  ON_EVERY_ADAPTER(session);
  const Scene scene = Ok(session.CreateScene({}));
  Ok(scene.AddMesh(Ok(session.CreateMesh({{{49, 19, 7}, {51, 19, 7}, {51, 21, 7}, {49, 21, 7}}},
                                         {{{0, 1, 2}, {0, 2, 3}}})),
                   {.position = {-50, -20, -7}, .label = 1}));
  const Shot shot = Shoot(
      scene, {.width = 16, .height = 16, .intrinsics = {{8, 8, 7.5, 7.5}}, .position = {0, 0, 1}});
  CHECK(shot.label == Labels(256, 1));
}

TEST_CASE("scenery is stored once for all worlds") {
  ON_EVERY_ADAPTER(session);
  constexpr uint32_t kWorlds = 1000;
  const MeshData globe = Globe(100, 0);
  const Mesh mesh = Ok(session.CreateMesh(globe.vertices, globe.triangles));
  const uint64_t mesh_bytes = Ok(session.GetStatistics()).used_bytes;
  const Scene scene = Ok(session.CreateScene({.worlds = kWorlds}));
  Ok(scene.AddMesh(mesh, {.position = {0.1, 0, 0}, .label = 1}));
  const Camera camera = Probe(scene);
  CHECK((Seen(camera) == Labels(kWorlds, 1)));
  CHECK(Ok(session.GetStatistics()).used_bytes < mesh_bytes * kWorlds / 100);
}

TEST_CASE("a kilometre from the origin, depth is right to a millimetre") {
  ON_EVERY_ADAPTER(session);
  // The same things stand about the origin, and 1.4 km away, where floats still hold their places.
  SceneData near = Clutter(4, 40, 0.8F);
  for (auto& [shape, options] : near.instances) options.body = options.body.value_or(1);
  for (Pose& pose : near.poses)
    pose.position = ToVec3(glm::round(ToPoint(pose.position) * 64.0) / 64.0);
  SceneData far = near;
  for (Pose& pose : far.poses)
    pose.position = ToVec3(ToPoint(pose.position) + Point(1000, -1000, 50));

  const Floats expected = CastWithEmbree(near).depth;
  const Floats depth = Shoot(Ok(CreateScene(session, far)), far.camera).depth;
  size_t wrong = 0;
  for (size_t i = 0; i < depth.size(); ++i)
    wrong += std::abs(depth[i] - expected[i]) <= 1e-3 ? 0 : 1;
  // Rays that graze an outline may fall on either side of it.
  CHECK(wrong <= depth.size() / 200);
}

}  // namespace
}  // namespace kiln::testing
