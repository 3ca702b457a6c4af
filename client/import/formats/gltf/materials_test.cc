#include <cmath>
#include <numbers>

#include <catch2/catch_approx.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "client/import/formats/gltf/test_gltf.h"

namespace kiln::testing {
namespace {

// With three sets of UVs, whose first corners are 1, 2; 3, 4; and 5, 6.
TestGltf Unwrapped() {
  TestGltf gltf;
  for (int set = 0; set < 3; ++set) {
    gltf.attributes()[absl::StrCat("TEXCOORD_", set)] =
        gltf.Add<float>("VEC2", {(2.0F * set) + 1, (2.0F * set) + 2, 0, 0, 0, 1});
  }
  return gltf;
}

TEST_CASE("a glTF material keeps its factors, maps and sampler") {
  TestGltf gltf = Unwrapped();
  nlohmann::json& json = gltf.material() = nlohmann::json::parse(R"({"name": "paint",
      "pbrMetallicRoughness": {"baseColorFactor": [1, 0.5, 0, 0.25], "roughnessFactor": 0.75},
      "emissiveFactor": [0, 0.5, 1],
      "extensions": {"KHR_materials_emissive_strength": {"emissiveStrength": 4}}})");
  json["pbrMetallicRoughness"]["baseColorTexture"] = gltf.Texture({kRed});
  json["pbrMetallicRoughness"]["metallicRoughnessTexture"] = gltf.Texture({kGreen});
  json["normalTexture"] = gltf.Texture({kBlue});
  json["normalTexture"]["scale"] = 2;
  json["emissiveTexture"] = json["occlusionTexture"] = gltf.Texture({kGrey});
  json["occlusionTexture"]["strength"] = 0.5;
  gltf.json["textures"][0]["sampler"] =
      gltf.Append("samplers", {{"magFilter", 9728}, {"wrapS", 33071}, {"wrapT", 33648}});

  const ModelFile model = Ok(gltf.Read());
  CHECK(model.meshes.at(0).color == Vec3{1, 0.5, 0});
  const MaterialData& material = model.materials.at(0);
  const MaterialOptions& options = material.options;
  CHECK(options.label == "paint");
  CHECK(options.emissive == Vec3{0, 2, 4});
  CHECK(Vec4{options.metallic, options.roughness, options.normal_scale,
             options.occlusion_strength} == Vec4{1, 0.75, 2, 0.5});
  CHECK(material.base_color_map->image->pixels == std::vector{kRed});
  CHECK(material.metallic_roughness_map->image->pixels == std::vector{kGreen});
  CHECK(material.normal_map->image->pixels == std::vector{kBlue});
  CHECK(material.emissive_map->image == material.occlusion_map->image);
  const Sampler& sampler = material.base_color_map->sampler;
  CHECK(sampler.filter == Sampler::Filter::kNearest);
  CHECK(sampler.address[0] == Sampler::Address::kClamp);
  CHECK(sampler.address[1] == Sampler::Address::kMirror);
}

TEST_CASE("glTF's alpha counts only where its mode says so") {
  const auto [mode, alpha, cutoff] = GENERATE(table<std::string, float, float>(
      {{"OPAQUE", 1, 0}, {"MASK", 0.125, 0.5}, {"BLEND", 0.125, kClearCutoff}}));
  TestGltf gltf;
  gltf.material() = {{"alphaMode", mode},
                     {"pbrMetallicRoughness", {{"baseColorFactor", {1, 1, 1, 0.25}}}}};
  gltf.attributes()["COLOR_0"] =
      gltf.Add<float>("VEC4", {1, 0, 0, 0.5, 0, 1, 0, 0.5, 0, 0, 1, 0.5});
  const MaterialOptions options = Ok(gltf.Read()).materials.at(0).options;
  CHECK(options.base_color[3] == alpha);
  CHECK(options.alpha_cutoff == cutoff);
  CHECK(options.ignore_map_alpha == (mode == "OPAQUE"));
}

TEST_CASE("an alpha that varies between vertices is looked up in a ramp") {
  TestGltf gltf = Unwrapped();
  gltf.material()["alphaMode"] = "BLEND";
  gltf.attributes()["COLOR_0"] =
      gltf.Add<uint8_t>("VEC4", {9, 9, 9, 0, 9, 9, 9, 100, 9, 9, 9, 255}, true);
  const ModelFile model = Ok(gltf.Read());
  const Image& ramp = *model.materials.at(0).base_color_map->image;
  std::vector<int> alphas;
  for (const Vec2& uv : model.meshes.at(0).uvs) {
    alphas.push_back(ramp.pixels.at(static_cast<size_t>(uv[0] * ramp.width))[3]);
  }
  CHECK(alphas == std::vector{0, 100, 255});
  gltf.material()["normalTexture"] = gltf.Texture({kBlue});
  CheckFails(gltf.Read(), absl::StatusCode::kInvalidArgument, {"vertices' alpha"});
}

TEST_CASE("each of glTF's maps has its own set of UVs, and its own transform") {
  TestGltf gltf = Unwrapped();
  nlohmann::json& json = gltf.material();
  json["normalTexture"] = gltf.Texture({kBlue});
  json["normalTexture"]["extensions"]["KHR_texture_transform"] = {
      {"texCoord", 2}, {"offset", {10, 20}}, {"rotation", std::numbers::pi / 2}, {"scale", {2, 3}}};
  // 5, 6 is scaled to 10, 18, and turned to 18, -10.
  const MeshData baked = Ok(gltf.Read()).meshes.at(0);
  CHECK(baked.uvs.at(0) == Vec2{28, 10});
  CHECK(baked.second_uvs.empty());

  json["occlusionTexture"] = gltf.Texture({kGrey});
  json["occlusionTexture"]["texCoord"] = 1;
  const ModelFile model = Ok(gltf.Read());
  CHECK(model.meshes.at(0).uvs.at(0) == Vec2{5, 6});
  CHECK(model.meshes[0].second_uvs.at(0) == Vec2{3, 4});
  const MaterialData& material = model.materials.at(0);
  CHECK(material.normal_map->uv_set == 0);
  CHECK_THAT(std::vector(std::from_range, material.normal_map->uv_transform),
             Catch::Matchers::Approx<float>({0, 3, 10, -2, 0, 20}).margin(1e-6));
  CHECK(material.occlusion_map->uv_set == 1);
  CHECK(material.occlusion_map->uv_transform == kSameUvs);

  json["emissiveTexture"] = gltf.Texture({kRed});
  CheckFails(gltf.Read(), absl::StatusCode::kInvalidArgument, {"TEXCOORD_1 as a third set"});
}

TEST_CASE("an absent texture is a warning, and a damaged one a loss") {
  TestGltf gltf = Unwrapped();
  gltf.material() = {{"emissiveFactor", {1, 1, 1}}, {"emissiveTexture", gltf.Texture({kRed})}};
  gltf.json["images"][0] = {{"uri", "gone%20away.png"}};
  const ModelFile model = Ok(gltf.Read());
  CHECK(model.warnings.at(0).contains("'gone away.png'"));
  CHECK(model.materials.at(0).options.emissive == Vec3{});

  gltf.json["images"][0] = {{"name", "torn"}, {"uri", DataUri("image/png", "\x89PNG")}};
  CheckFails(gltf.Read(), absl::StatusCode::kInvalidArgument, {"'torn'", "allow_losses"});
  CHECK(Ok(gltf.Read({.allow_losses = true})).warnings.at(0).contains("'torn'"));

  gltf.Texture({kGreen});
  gltf.json["textures"][0]["extensions"][GENERATE("EXT_texture_webp", "KHR_texture_basisu")]
           ["source"] = 1;
  CHECK(Ok(gltf.Read()).materials.at(0).emissive_map->image->pixels == std::vector{kGreen});
}

TEST_CASE("specular-glossiness gives back the metallic-roughness that it was made from") {
  const double metallic = GENERATE(0.0, 0.4, 1.0);
  const glm::dvec3 base(0.9, 0.6, 0.1);
  const glm::dvec3 specular = (0.04 * (1 - metallic)) + (base * metallic);
  const glm::dvec3 diffuse = base * (1 - metallic) * 0.96 / (1 - specular.r);
  TestGltf gltf = Unwrapped();
  nlohmann::json& json = gltf.material()["extensions"]["KHR_materials_pbrSpecularGlossiness"] = {
      {"diffuseFactor", ToFloats(diffuse)},
      {"specularFactor", ToFloats(specular)},
      {"glossinessFactor", 0.8}};
  const ModelFile plain = Ok(gltf.Read());
  CHECK(glm::distance(ToVector(*plain.meshes.at(0).color), base) < 1e-4);
  CHECK(plain.materials.at(0).options.metallic == Catch::Approx(metallic).margin(1e-4));
  CHECK(plain.materials[0].options.roughness == Catch::Approx(0.2));

  json["specularGlossinessTexture"] = gltf.Texture({{255, 255, 255, 255}, {0, 0, 0, 0}});
  const MaterialData mapped = Ok(gltf.Read()).materials.at(0);
  // What is nowhere metal keeps its diffuse colour, and needs no new map of it.
  REQUIRE(mapped.base_color_map.has_value() == (metallic > 0));
  if (metallic > 0) CHECK(mapped.base_color_map->image->pixels.at(0) == Rgba{243, 203, 89, 255});
  CHECK(
      mapped.metallic_roughness_map->image->pixels ==
      std::vector<Rgba>{{255, 51, static_cast<uint8_t>(metallic * 255), 255}, {255, 255, 0, 255}});
}

TEST_CASE("a strong grey highlight leaves paint its colour") {
  TestGltf gltf = Unwrapped();
  nlohmann::json& json = gltf.material()["extensions"]["KHR_materials_pbrSpecularGlossiness"] = {
      {"diffuseFactor", {0, 0.5, 0.25, 1}}, {"specularFactor", {0.8, 0.8, 0.8}}};
  const ModelFile plain = Ok(gltf.Read());
  CHECK(plain.meshes.at(0).color == Vec3{0, 0.5, 0.25});
  CHECK(plain.materials.at(0).options.metallic == 0);

  // Where there is no paint, it is chrome.
  json = {{"diffuseTexture", gltf.Texture({kRed, {0, 0, 0, 255}})},
          {"specularGlossinessTexture", gltf.Texture({{200, 200, 200, 255}})}};
  const MaterialData mapped = Ok(gltf.Read()).materials.at(0);
  CHECK(mapped.base_color_map->image->pixels == std::vector<Rgba>{kRed, {200, 200, 200, 255}});
  CHECK(mapped.metallic_roughness_map->image->pixels.at(0)[2] == 0);
  CHECK(mapped.metallic_roughness_map->image->pixels.at(1)[2] == 255);
}

// Half grey, of roughness 0.5, with these members of `extensions`.
TestGltf Layered(std::string_view extensions) {
  TestGltf gltf = Unwrapped();
  gltf.material() = {
      {"name", "paint"},
      {"pbrMetallicRoughness",
       {{"baseColorFactor", {0.5, 0.5, 0.5, 1}}, {"metallicFactor", 0}, {"roughnessFactor", 0.5}}},
      {"extensions", nlohmann::json::parse(absl::StrCat("{", extensions, "}"))}};
  return gltf;
}

TEST_CASE("layers that are turned off change nothing") {
  const ModelFile model = Ok(Layered(R"(
      "KHR_materials_anisotropy": {"anisotropyRotation": 1}, "KHR_materials_ior": {"ior": 1.5},
      "KHR_materials_clearcoat": {"clearcoatRoughnessFactor": 0.03}, "KHR_materials_specular": {},
      "KHR_materials_sheen": {"sheenRoughnessFactor": 0.5}, "KHR_materials_iridescence": {},
      "KHR_materials_transmission": {}, "KHR_materials_volume": {"thicknessFactor": 1})")
                                 .Read());
  CHECK(model.warnings.empty());
  CHECK(model.meshes.at(0).color == Vec3{0.5, 0.5, 0.5});
  const MaterialOptions& options = model.materials.at(0).options;
  CHECK(Vec3{options.metallic, options.roughness, options.base_color[3]} == Vec3{0, 0.5, 1});
}

TEST_CASE("a highlight keeps the peak that its extensions give it") {
  // In the standard's BRDF it is the reflectance over the product of the two alphas.
  const auto [extensions, peak] = GENERATE(table<std::string, double>({
      {R"("KHR_materials_ior": {"ior": 2})", (1 / 9.0) / (0.25 * 0.25)},
      {R"("KHR_materials_specular": {"specularFactor": 0.5})", 0.02 / (0.25 * 0.25)},
      {R"("KHR_materials_anisotropy": {"anisotropyStrength": 1})", 0.04 / (0.25 * 1)},
      {R"("KHR_materials_clearcoat": {"clearcoatFactor": 1, "clearcoatRoughnessFactor": 0.5})",
       2 * 0.04 / (0.25 * 0.25)},
  }));
  const float roughness = Ok(Layered(extensions).Read()).materials.at(0).options.roughness;
  CHECK(0.04 / std::pow(roughness, 4) == Catch::Approx(peak).epsilon(1e-4));
}

TEST_CASE("sheen adds the light that it reflects") {
  const ModelFile model = Ok(Layered(R"("KHR_materials_sheen":
      {"sheenColorFactor": [1, 0, 0], "sheenRoughnessFactor": 0.5})")
                                 .Read());
  // Integrating the standard's lobe over lights and views gives 0.17.
  CHECK(glm::distance(ToVector(*model.meshes.at(0).color), {0.585, 0.415, 0.415}) < 5e-3);
  CHECK(model.warnings.at(0).contains("sheen"));
}

TEST_CASE("glass blends, where its map says and with its volume's colour") {
  TestGltf gltf = Layered(R"("KHR_materials_transmission": {"transmissionFactor": 1},
      "KHR_materials_volume": {"thicknessFactor": 1, "attenuationDistance": 2,
                               "attenuationColor": [1, 0.25, 1]})");
  const ModelFile model = Ok(gltf.Read());
  CHECK(model.warnings.at(0).contains("transmission"));
  CHECK(model.meshes.at(0).color == Vec3{0.5, 0.25, 0.5});
  CHECK(model.materials.at(0).options.base_color[3] == 0.25);

  nlohmann::json& json = gltf.material();
  json["extensions"].erase("KHR_materials_volume");
  json["extensions"]["KHR_materials_transmission"]["transmissionTexture"] =
      gltf.Texture({kGreen, kRed, kRed});
  json["pbrMetallicRoughness"]["baseColorTexture"] = gltf.Texture({kRed, kRed, {255, 0, 0, 9}});
  for (const auto& [mode, last] :
       {std::pair<std::string, uint8_t>("OPAQUE", 64), {"MASK", 0}, {"BLEND", 2}}) {
    json["alphaMode"] = mode;
    const MaterialData mapped = Ok(gltf.Read()).materials.at(0);
    CHECK(mapped.base_color_map->image->pixels ==
          std::vector<Rgba>{{188, 0, 0, 255}, {188, 0, 0, 64}, {188, 0, 0, last}});
    CHECK((mapped.options.alpha_mode == AlphaMode::kBlend && !mapped.options.ignore_map_alpha));
  }
  json["pbrMetallicRoughness"]["baseColorTexture"]["texCoord"] = 1;
  CheckFails(gltf.Read(), absl::StatusCode::kInvalidArgument, {"cannot be placed otherwise"});
}

TEST_CASE("a layer that nothing in Kiln is near to is a loss") {
  const auto [extensions, name] = GENERATE(table<std::string, std::string>({
      {R"("KHR_materials_iridescence": {"iridescenceFactor": 1})", "iridescence"},
      {R"("KHR_materials_diffuse_transmission": {"diffuseTransmissionFactor": 1})", "diffuse_tr"},
      {R"("KHR_materials_clearcoat": {"clearcoatFactor": 1, "clearcoatNormalTexture": {"index": 0}})",
       "clearcoatNormalTexture"},
      {R"("KHR_materials_fur": {})", "fur"},
  }));
  TestGltf gltf = Layered(extensions);
  gltf.Texture({kBlue});
  CheckFails(gltf.Read(), absl::StatusCode::kInvalidArgument, {"'paint'", name, "allow_losses"});
  CHECK(Ok(gltf.Read({.allow_losses = true})).meshes.at(0).color == Vec3{0.5, 0.5, 0.5});
}

TEST_CASE("a member that is null is absent") {
  TestGltf gltf = Layered(R"("KHR_materials_sheen": null, "KHR_materials_unlit": null)");
  for (const char* member : {"normalTexture", "alphaMode", "emissiveFactor"}) {
    gltf.material()[member] = nullptr;
  }
  for (const char* member : {"matrix", "children", "skin", "name"}) gltf.node()[member] = nullptr;
  gltf.primitive()["indices"] = gltf.attributes()["NORMAL"] = nullptr;
  gltf.json["scene"] = gltf.json["extensionsUsed"] = nullptr;
  const ModelFile model = Ok(gltf.Read());
  CheckGltfCorners(model, {1, 0, 0, 0, 2, 0, 0, 0, 3});
  CHECK(model.materials.at(0).options.shading == Shading::kMetallicRoughness);
}

TEST_CASE("an image of floats is encoded as each map needs") {
  TestGltf gltf = Unwrapped();
  // One pixel, of 0.5 in each channel.
  const std::string hdr = "#?RADIANCE\n\n-Y 1 +X 1\n\x80\x80\x80\x80";
  WriteFile("half.hdr", hdr);
  gltf.material()["emissiveTexture"] = gltf.material()["occlusionTexture"] = gltf.Texture({kRed});
  gltf.json["images"][0] = {{"uri", GENERATE_REF(DataUri("", hdr), std::string("half.hdr"))}};
  const MaterialData material = Ok(gltf.Read()).materials.at(0);
  CHECK(material.emissive_map->image->pixels.at(0)[0] == 188);
  CHECK(material.occlusion_map->image->pixels.at(0)[0] == 128);
}

}  // namespace
}  // namespace kiln::testing
