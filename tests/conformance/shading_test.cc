// Lights, shadows, materials and their maps, against formulas.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "tests/conformance/props.h"

namespace kiln::testing {
namespace {

constexpr Point kUp(0, 0, 1);

double Facing(const Point& normal, const Point& direction) {
  return std::max(glm::dot(normal, glm::normalize(direction)), 0.0);
}

// From appendix B of glTF 2.0, for a viewer above.
Point GltfBrdf(const Point& base, double metallic, double roughness, const Point& n,
               const Point& l) {
  const Point h = glm::normalize(l + kUp);
  const double aa = std::pow(roughness, 4);
  const double distribution =
      aa / (std::numbers::pi * std::pow((std::pow(glm::dot(n, h), 2) * (aa - 1)) + 1, 2));
  const auto masking = [&](double cosine) {
    return std::abs(cosine) + std::sqrt(aa + ((1 - aa) * cosine * cosine));
  };
  const double specular = distribution / (masking(glm::dot(n, l)) * masking(n.z));
  const double grazing = std::pow(1 - std::abs(h.z), 5);
  const Point metal = specular * (base + ((1.0 - base) * grazing));
  const Point dielectric =
      glm::mix(base / std::numbers::pi, Point(specular), 0.04 + (0.96 * grazing));
  return glm::mix(dielectric, metal, metallic);
}

// Checks a unit sphere from above. `formula` takes its normal.
void CheckBall(const Session& session, const MaterialOptions& material,
               const std::vector<LightOptions>& lights, const auto& formula,
               std::source_location caller = std::source_location::current()) {
  const Scene scene = Ok(session.CreateScene({}));
  Ok(scene.Add(Sphere{1}, {.material = Ok(session.CreateMaterial(material))}));
  for (const LightOptions& light : lights) Ok(scene.AddLight(light));
  const CameraOptions camera = Overhead(12, 12, 1.5);
  std::vector<Point> expected = PixelCentres(camera);
  for (Point& point : expected) {
    point = formula(Point(point.x, point.y, std::sqrt(1 - glm::dot(point, point))));
  }
  CheckColors(Shoot(scene, camera).color, expected, caller);
}

TEST_CASE("each kind of light follows its formula, and they add up") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Point albedo(1, 0.5, 0.25);
  const Scene scene = Ok(session.CreateScene({.bodies = 1}));
  Ok(scene.AddPlane({.color = ToVec3(albedo)}));
  // A quarter turn about Z.
  Ok(scene.poses().Write(std::array{Pose{{0, 0, 1}, {1, 0, 0, 1}}}));
  const CameraOptions camera = Overhead(9, 9, 4);
  const auto check = [&](const std::vector<LightOptions>& lights, const auto& formula,
                         std::source_location caller = std::source_location::current()) {
    std::vector<Light> added;
    added.reserve(lights.size());
    for (const LightOptions& light : lights) added.push_back(Ok(scene.AddLight(light)));
    std::vector<Point> expected = PixelCentres(camera);
    for (Point& point : expected) point = albedo * formula(point);
    CheckColors(Shoot(scene, camera).color, expected, caller);
    for (const Light& light : added) Ok(light.Remove());
  };

  check({{.color = {0.5, 1, 2}, .direction = {3, 0, -4}}},
        [](Point) { return 0.8 * Point(0.5, 1, 2); });
  check({{.direction = {0, 0, 1}}}, [](Point) { return 0.0; });
  check({{.kind = LightKind::kAmbient, .color = {0.1, 0.2, 0.3}},
         {.kind = LightKind::kHeadlight, .color = {0.5, 0.5, 0.5}}},
        [](Point) { return Point(0.6, 0.7, 0.8); });
  check({{.kind = LightKind::kPoint,
          .body = 0,
          .position = {1, 0, 0.5},
          .attenuation = {0.3, 0.2, 0.4}}},
        [](Point point) {
          const Point way = Point(0, 1, 1.5) - point;
          const double d = glm::length(way);
          return Facing(kUp, way) / (0.3 + (0.2 * d) + (0.4 * d * d));
        });
  for (const float inner : {15.0F, 40.0F}) {
    check({{.kind = LightKind::kSpot,
            .color = {4, 4, 4},
            .body = 0,
            .position = {0, 0, 1},
            .direction = {0.3, 0, -1},
            .inner_degrees = inner,
            .outer_degrees = 40,
            .exponent = 3}},
          [&](Point point) {
            const Point way = Point(0, 0, 2) - point;
            const double cosine = Facing(glm::normalize(Point(0, -0.3, 1)), way);
            const double least = std::cos(glm::radians(40.0));
            const double width = std::max(std::cos(glm::radians(double{inner})) - least, 1e-9);
            const double fade = std::clamp((cosine - least) / width, 0.0, 1.0);
            return 4 * fade * fade * std::pow(cosine, 3) * Facing(kUp, way) / glm::dot(way, way);
          });
  }
  // With the last light gone, the default ones are back.
  check({}, [](Point) { return 0.4 + (0.6 * Facing(kUp, {0.3, -0.4, 1})); });
}

TEST_CASE("a shadow takes its share of a light, from what lies between and not beyond") {
  ON_EVERY_ADAPTER(session);
  const Scene scene = Ok(session.CreateScene({}));
  Ok(scene.AddPlane({.color = {{1, 1, 1}}}));
  // Both are behind the camera. The first shades X from -1 to 0 from straight above.
  Ok(scene.AddBox({0.5, 9, 0.01}, {.position = {-0.5, 0, 11}}));
  const Instance roof = Ok(scene.AddPlane({.position = {0, 0, 30}}));
  const auto check = [&](const LightOptions& options, const std::vector<Point>& expected) {
    const Light light = Ok(scene.AddLight(options));
    CheckColors(Shoot(scene, Overhead(4, 1, 1)).color, expected);
    Ok(light.Remove());
  };
  for (const LightKind kind : {LightKind::kPoint, LightKind::kSpot}) {
    // From twice as high, the shadow is twice as wide.
    check({.kind = kind,
           .position = {0, 0, 22},
           .attenuation = {1, 0, 0},
           .inner_degrees = 40,
           .shadow = 0.75},
          {Point(0.25), Point(0.25), Point(1), Point(0.998)});
  }
  Ok(roof.Remove());
  check({.shadow = 1}, {Point(1), Point(0), Point(1), Point(1)});
  check({.shadow = 0}, std::vector(4, Point(1)));
}

TEST_CASE("shadows agree with Embree, with no acne") {
  ON_EVERY_ADAPTER(session);
  SceneData data = Clutter(1, 120, 0.6F);
  data.camera = {.width = 64,
                 .height = 64,
                 .fov_y_degrees = 30,
                 .position = {0, 0, 9},
                 .quat_wxyz = {{1, 0, 0, 0}},
                 .near = 0.001F,
                 .encoding = Encoding::kLinear};
  for (auto& [shape, options] : data.instances) options.color = {1, 1, 1};
  const Point sun = glm::normalize(Point(1, 0.5, 1));
  const Scene scene = Ok(CreateScene(session, data));
  Ok(scene.AddLight({.direction = ToVec3(-sun), .shadow = 1}));
  const Bytes color = Shoot(scene, data.camera).color;

  const Pictures seen = CastWithEmbree(data);
  const double slope = std::tan(glm::radians(15.0)) / 32;
  std::vector<Ray> to_sun(seen.depth.size());
  for (uint32_t pixel = 0; pixel < to_sun.size(); ++pixel) {
    const uint32_t row = pixel / 64;
    const Point ray((pixel % 64 - 31.5) * slope, (31.5 - row) * slope, -1);
    to_sun[pixel] = {ToVec3(ray * double{seen.depth[pixel]}), ToVec3(sun)};
  }
  const Labels blockers = CastWithEmbree(data, to_sun).label;
  size_t shaded = 0;
  size_t wrong = 0;
  for (size_t pixel = 0; pixel < blockers.size(); ++pixel) {
    const double lit = 255 * Facing(ToPoint(seen.normal[pixel]), sun);
    if (lit > 0 && blockers[pixel] != -1) ++shaded;
    if (std::abs(color[3 * pixel] - (blockers[pixel] == -1 ? lit : 0)) > 2) ++wrong;
  }
  REQUIRE(shaded > 300);
  CHECK(wrong <= 12);
}

TEST_CASE("metallic-roughness is glTF's") {
  ON_EVERY_ADAPTER(session);
  const Point base(0.9, 0.5, 0.2);
  const Point l = glm::normalize(Point(1, 0.5, 1));
  const std::vector<LightOptions> lights = {
      {.color = {0.6, 0.6, 0.6}, .direction = ToVec3(-l)},
      {.kind = LightKind::kAmbient, .color = {0.1, 0.1, 0.1}}};
  const auto formula = [&](double metallic, double roughness) {
    return [=](const Point& n) {
      return (0.6 * std::numbers::pi * Facing(n, l) * GltfBrdf(base, metallic, roughness, n, l)) +
             (0.1 * base);
    };
  };
  for (const auto [metallic, roughness] : std::array<Vec2, 3>{{{0, 1}, {0, 0.4}, {1, 0.6}}}) {
    CAPTURE(metallic, roughness);
    CheckBall(session,
              {.base_color = {0.9, 0.5, 0.2, 1}, .metallic = metallic, .roughness = roughness},
              lights, formula(metallic, roughness));
  }
  CheckBall(session,
            {.base_color = {0.9, 0.5, 0.2, 1},
             .metallic = 0.8F,
             .roughness = 0.9F,
             .metallic_roughness_map = Texels(session, 1, {{0, 0.6, 0.5, 1}})},
            lights, formula(0.4, 0.54));
}

TEST_CASE("Blinn-Phong, glow, emission and unlit surfaces") {
  ON_EVERY_ADAPTER(session);
  const Point base(0.5, 0.3, 0.1);
  const Point l = glm::normalize(Point(-1, 0.2, 0.4));
  const LightOptions light = {.specular_color = {{0.2, 0.6, 1}}, .direction = ToVec3(-l)};
  CheckBall(session,
            {.shading = Shading::kBlinnPhong,
             .base_color = {0.5, 0.3, 0.1, 1},
             .emissive = {0, 0.2, 0.4},
             .glow = 0.25,
             .specular = 2,
             .shininess = 12,
             .metallic_roughness_map = Texels(session, 1, {{0, 0.5, 0.25, 1}}),
             .emissive_map = Texels(session, 1, {{1, 1, 0.5, 1}})},
            {light}, [&](const Point& n) {
              const double highlight = Facing(n, l) > 0 ? std::pow(Facing(n, l + kUp), 6) : 0;
              return (base * (Facing(n, l) + 0.25)) + (0.5 * highlight * Point(0.2, 0.6, 1)) +
                     Point(0, 0.2, 0.2);
            });
  CheckBall(session, {.shading = Shading::kUnlit, .base_color = {0.5, 0.3, 0.1, 1}}, {light},
            [&](const Point&) { return base; });
}

TEST_CASE("an occlusion map's red darkens ambient light alone, by its strength") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Point base(0.8, 0.6, 0.4);
  const Point ambient(0.7, 0.6, 0.9);
  const Point direct(0.2, 0.3, 0.1);
  const Point emitted(0, 0.1, 0.2);
  const Scene scene = Ok(session.CreateScene({}));
  Ok(scene.AddLight({.kind = LightKind::kAmbient, .color = ToVec3(ambient)}));
  Ok(scene.AddLight({.color = ToVec3(direct)}));
  MaterialOptions material = {
      .shading = Shading::kBlinnPhong,
      .base_color = {0.8, 0.6, 0.4, 1},
      .emissive = ToVec3(emitted),
      .occlusion_map =
          Texels(session, 2, {{0, 1, 1, 1}, {0.25, 0, 1, 0}, {0.5, 1, 0, 1}, {1, 0, 0, 0}})};
  CameraOptions options = Overhead(2, 2, 2);
  options.outputs = kCameraOutputs;
  const Camera camera = Ok(scene.AddCamera(options));
  const auto check = [&](const std::array<double, 4>& shares) {
    const Instance plane =
        Ok(scene.Add(Plane{{{1, 1}}}, {.material = Ok(session.CreateMaterial(material))}));
    std::vector<Point> expected;
    expected.reserve(shares.size());
    for (const double share : shares) {
      expected.push_back(emitted + (base * (direct + (ambient * share))));
    }
    const auto picture = Shoot(camera);
    CheckColors(picture.color, expected);
    CheckColors(picture.albedo, std::vector(4, base));
    Ok(plane.Remove());
  };
  // glTF 2.0's 1 + strength * (red - 1), at its default strength of 1 and at two others.
  check({0, 0.25, 0.5, 1});
  material.occlusion_strength = 0.6;
  check({0.4, 0.55, 0.7, 1});
  material.occlusion_strength = 0;
  check({1, 1, 1, 1});
}

TEST_CASE("a map is upright, multiplies the other colours, and shows later writes") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  TextureMap map = Texels(session, 2, {{1, 0, 0, 1}, {0, 1, 0, 1}, {0, 0, 1, 1}, {1, 1, 1, 1}});
  const auto camera_on = [&](MaterialOptions material) {
    material.base_color = {1, 0.5, 1, 1};
    material.base_color_map = map;
    const Scene scene = Ok(session.CreateScene({}));
    Ok(scene.Add(Plane{{{1, 1}}},
                 {.color = {{1, 1, 0.4}}, .material = Ok(session.CreateMaterial(material))}));
    CameraOptions options = Overhead(2, 2, 2);
    options.outputs = kCameraOutputs;
    return Ok(scene.AddCamera(options));
  };
  const Point red(1, 0, 0);
  const Point green(0, 0.5, 0);
  const Point blue(0, 0, 0.4);
  const Point white = red + green + blue;
  const Camera plain = camera_on({});
  CheckColors(Shoot(plain).albedo, {red, green, blue, white});
  const MaterialOptions shifted = {.uv_scale = {1, -1}, .uv_offset = {0.5, 1}};
  CheckColors(Shoot(camera_on(shifted)).albedo, {white, blue, green, red});
  map.sampler.address[0] = Sampler::Address::kClamp;
  CheckColors(Shoot(camera_on(shifted)).albedo, {white, white, green, green});

  Ok(map.texture.Write(std::vector(4, Vec4{1, 0, 0, 1})));
  CheckColors(Shoot(plain).albedo, std::vector(4, red));
}

TEST_CASE("a normal map's X is along u, and its Y up the image") {
  ON_EVERY_ADAPTER(session);
  const Material bumpy =
      Ok(session.CreateMaterial({.shading = Shading::kBlinnPhong,
                                 .normal_scale = 0.5,
                                 .normal_map = Texels(session, 1, {{0.74, 0.8, 0.82, 1}})}));
  const Point bent = glm::normalize(Point(0.24, 0.3, 0.64));
  const std::vector<Vec3> corners = {{-9, -9, 0}, {9, -9, 0}, {0, 9, 0}};
  // The image lies on its side: u runs along Y, and up is -X.
  const std::vector<Vec2> uvs = {{0, 0}, {0, 1}, {1, 0.5}};
  const Mesh turned =
      Ok(session.CreateMesh({.vertices = corners, .triangles = {{Triangle{0, 1, 2}}}, .uvs = uvs}));
  for (const auto& [shape, normal] : std::vector<std::pair<Shape, Point>>{
           {Plane{}, bent}, {turned, Point(-bent.y, bent.x, bent.z)}}) {
    const Scene scene = Ok(session.CreateScene({}));
    Ok(scene.Add(shape, {.material = bumpy}));
    Ok(scene.AddLight({.color = {1, 0, 0}, .direction = {-1, 0, -1}}));
    Ok(scene.AddLight({.color = {0, 1, 0}, .direction = {0, -1, -1}}));
    CheckColors(Shoot(Probe(scene)).color,
                {{Facing(normal, {1, 0, 1}), Facing(normal, {0, 1, 1}), 0}});
  }
}

TEST_CASE("cameras, lidars and light all pass through a cut-out") {
  ON_EVERY_ADAPTER(session);
  const Material fence = Ok(session.CreateMaterial(
      {.base_color = {1, 1, 1, 0.8},
       .alpha_cutoff = 0.5,
       .base_color_map = Texels(session, 2, {{1, 1, 1, 0.6}, {1, 1, 1, 0.7}})}));
  // Each has its hole where X is negative. Behind the mesh's is another of its triangles.
  const std::vector<Vec3> corners = {{-1, -1, 0},  {1, -1, 0},  {0, 9, 0},
                                     {-1, -1, -1}, {1, -1, -1}, {0, 9, -1}};
  const std::vector<Vec2> uvs = {{0, 0}, {1, 0}, {0.5, 1}, {0, 0}, {1, 0}, {0.5, 1}};
  const Mesh mesh = Ok(
      session.CreateMesh({.vertices = corners, .triangles = {{{0, 1, 2}, {3, 4, 5}}}, .uvs = uvs}));
  for (const Shape& shape : std::vector<Shape>{Plane{{{1, 1}}}, mesh}) {
    CAPTURE(shape.index());
    const Scene scene = Ok(session.CreateScene({}));
    Ok(scene.AddPlane({.color = {{1, 1, 1}}, .label = 1}));
    Ok(scene.Add(shape, {.position = {0, 0, 5}, .label = 2, .material = fence}));
    Ok(scene.AddLight({.shadow = 1}));
    CameraOptions camera = Overhead(2, 1, 1);
    CheckNear(Shoot(scene, camera).depth, {10, 5}, 1e-5);
    camera.position[2] = 2;
    CheckColors(Shoot(scene, camera).color, {Point(1), Point(0)});
    const std::vector<Vec3> down = {{-0.1, 0, -1}, {0.1, 0, -1}};
    CHECK(Seen(Ok(scene.AddLidar(
              {.pattern = RayTable{down}, .position = {0, 0, 10}, .outputs = kLidarOutputs}))) ==
          Labels{1, 2});
  }
}

TEST_CASE("a texture's level follows the ray's footprint") {
  ON_EVERY_ADAPTER(session);
  // Each level's texels are a tenth of its number.
  const Texture texture = Ok(session.CreateTexture({.width = 64,
                                                    .height = 64,
                                                    .levels = TextureOptions::kAllLevels,
                                                    .channel_type = ChannelType::kFloat32}));
  for (uint32_t level = 0; level < texture.options().levels; ++level) {
    Ok(texture.Write(Floats(4 * (4096 >> (2 * level)), static_cast<float>(level) / 10), {level}));
  }
  const Scene scene = Ok(session.CreateScene({}));
  Ok(scene.AddPlane(
      {.material = Ok(session.CreateMaterial({.base_color_map = TextureMap{texture}}))}));
  const auto level_of = [&](const CameraOptions& options) {
    return Shoot(scene, options).albedo[0] / 25.5;
  };
  // A pixel is 1/64 m wide for each metre of distance.
  CameraOptions pinhole = {
      .width = 1, .height = 1, .intrinsics = {{64, 64, 0, 0}}, .encoding = Encoding::kLinear};
  for (const int level : {0, 2, 5}) {
    CAPTURE(level);
    pinhole.position[2] = std::ldexp(1.0F, level);
    CHECK(std::abs(level_of(pinhole) - level) < 0.25);
    CHECK(std::abs(level_of(Overhead(1, 1, std::ldexp(1.0F, level - 6))) - level) < 0.25);
  }
  pinhole.mipmaps = false;
  CHECK(level_of(pinhole) == 0);
}

TEST_CASE("the sky is a colour, a panorama or a cube, and is no surface") {
  ON_EVERY_ADAPTER(session);
  const Scene scene = Ok(session.CreateScene({}));
  // Which eighth of full red is seen that way.
  const auto eighth = [&](Vec3 way) {
    const Shot shot = Shoot(scene, {.width = 1,
                                    .height = 1,
                                    .fov_y_degrees = 1,
                                    .look_at = way,
                                    .encoding = Encoding::kLinear});
    CHECK((shot.depth[0] == 0 && shot.label[0] == -1));
    return std::lround(shot.color[0] / 255.0 * 8);
  };
  std::vector<Vec4> numbered(8);
  for (size_t i = 0; i < numbered.size(); ++i) numbered[i] = {static_cast<float>(i) / 4, 0, 0, 1};

  Ok(scene.AddLight({.kind = LightKind::kSky, .color = {0.5, 0, 0}}));
  CHECK(eighth({1, 2, 3}) == 4);
  Ok(scene.AddLight(
      {.kind = LightKind::kSky, .color = {0.5, 0, 0}, .map = Texels(session, 4, numbered)}));
  CHECK(eighth({1, 1, 1}) == 1);
  CHECK(eighth({1, -1, 1}) == 2);
  CHECK(eighth({-1, 1, -1}) == 4);
  CHECK(eighth({-1, -1, -1}) == 7);

  const Texture cube = Ok(session.CreateTexture(
      {.width = 1, .height = 1, .layers = 6, .channel_type = ChannelType::kFloat32}));
  Ok(cube.Write(std::span(numbered).first(6)));
  Ok(scene.AddLight({.kind = LightKind::kSky, .color = {0.5, 0, 0}, .map = TextureMap{cube}}));
  const std::array<Vec3, 6> faces = {
      {{1, 0, 0}, {-1, 0, 0}, {0, 0, 1}, {0, 0, -1}, {0, -1, 0}, {0, 1, 0}}};
  for (int face = 0; face < 6; ++face) CHECK(eighth(faces[face]) == face);
}

TEST_CASE("a sky's cube is filtered across its edges and corners") {
  ON_EVERY_ADAPTER(session);
  // Each face shows its own direction, taken from [-1, 1] to a colour.
  const std::array<Vec4, 6> faces = {{{1, 0.5, 0.5, 1},
                                      {0, 0.5, 0.5, 1},
                                      {0.5, 0.5, 1, 1},
                                      {0.5, 0.5, 0, 1},
                                      {0.5, 0, 0.5, 1},
                                      {0.5, 1, 0.5, 1}}};
  std::vector<Vec4> texels;
  for (const Vec4& face : faces) texels.insert(texels.end(), 16, face);
  const Texture cube = Ok(session.CreateTexture(
      {.width = 4, .height = 4, .layers = 6, .channel_type = ChannelType::kFloat32}));
  Ok(cube.Write(texels));
  const Scene scene = Ok(session.CreateScene({}));
  Ok(scene.AddLight({.kind = LightKind::kSky, .map = TextureMap{cube}}));

  // Towards the middle of each face and edge, and each corner: the mean of the faces that meet
  // there.
  for (int i = 0; i < 27; ++i) {
    const Point way = glm::ivec3(i % 3, i / 3 % 3, i / 9) - 1;
    if (way == Point(0)) continue;
    CAPTURE(way.x, way.y, way.z);
    const CameraOptions camera = {
        .width = 1, .height = 1, .look_at = ToVec3(way), .encoding = Encoding::kLinear};
    CheckColors(Shoot(scene, camera).color, {0.5 + (0.5 * way / glm::dot(way, way))});
  }
}

}  // namespace
}  // namespace kiln::testing
