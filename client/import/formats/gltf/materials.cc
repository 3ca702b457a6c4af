#include "client/import/formats/gltf/materials.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <string>

#include <glm/common.hpp>
#include <glm/exponential.hpp>
#include <glm/gtc/type_ptr.hpp>

#include "base/text.h"
#include "client/import/data/affine.h"
#include "client/import/data/tidy_material.h"

namespace kiln::gltf {
namespace {

constexpr std::string_view kSpecularGlossiness = "KHR_materials_pbrSpecularGlossiness";

// An input of an extension.
struct LayerInput {
  std::string_view extension;
  std::string_view factor;
  std::string_view texture;
  Signal Layers::* signal;
  // A colour has none.
  std::optional<ImageChannel> channel;
};

constexpr auto kLayerInputs = std::to_array<LayerInput>({
    {"KHR_materials_anisotropy", "anisotropyStrength", "anisotropyTexture", &Layers::anisotropy,
     ImageChannel::kBlue},
    {"KHR_materials_clearcoat", "clearcoatFactor", "clearcoatTexture", &Layers::clearcoat,
     ImageChannel::kRed},
    {"KHR_materials_clearcoat", "clearcoatRoughnessFactor", "clearcoatRoughnessTexture",
     &Layers::clearcoat_roughness, ImageChannel::kGreen},
    {"KHR_materials_sheen", "sheenColorFactor", "sheenColorTexture", &Layers::sheen_color},
    {"KHR_materials_sheen", "sheenRoughnessFactor", "sheenRoughnessTexture",
     &Layers::sheen_roughness, ImageChannel::kAlpha},
    {"KHR_materials_specular", "specularFactor", "specularTexture", &Layers::specular,
     ImageChannel::kAlpha},
    {"KHR_materials_specular", "specularColorFactor", "specularColorTexture",
     &Layers::specular_color},
    {"KHR_materials_transmission", "transmissionFactor", "transmissionTexture",
     &Layers::transmission, ImageChannel::kRed},
});

// Extensions that nothing in Kiln is near to, each with the factor that turns it on.
constexpr auto kLostExtensions = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"KHR_materials_diffuse_transmission", "diffuseTransmissionFactor"},
    {"KHR_materials_iridescence", "iridescenceFactor"},
});

// Of a sampler.
constexpr uint64_t kNearest = 9728;
constexpr uint64_t kClampToEdge = 33071;
constexpr uint64_t kMirroredRepeat = 33648;

glm::dvec3 ColorOf(Json json, double fallback) {
  return glm::clamp(glm::make_vec3(json.Numbers<3>({fallback, fallback, fallback}).data()), 0.0,
                    1.0);
}

Sampler SamplerOf(Json json) {
  const auto wrap = [&](std::string_view axis) {
    const uint64_t mode = json[axis].Count(0);
    if (mode == kClampToEdge) return Sampler::Address::kClamp;
    return mode == kMirroredRepeat ? Sampler::Address::kMirror : Sampler::Address::kRepeat;
  };
  const bool is_nearest = json["magFilter"].Count(0) == kNearest;
  return {.filter = is_nearest ? Sampler::Filter::kNearest : Sampler::Filter::kLinear,
          .address = {wrap("wrapS"), wrap("wrapT"), Sampler::Address::kRepeat}};
}

// Scales, then turns anticlockwise on the image, then moves.
UvTransform UvTransformOf(Json extension) {
  const auto [x, y] = extension["offset"].Numbers<2>({0, 0});
  const auto [across, down] = extension["scale"].Numbers<2>({1, 1});
  const double angle = extension["rotation"].Number(0);
  const glm::vec3 u(across * std::cos(angle), down * std::sin(angle), x);
  const glm::vec3 v(-across * std::sin(angle), down * std::cos(angle), y);
  return {u.x, u.y, u.z, v.x, v.y, v.z};
}

// Returns whether alpha shows at all. `color` is the base colour's factor.
bool ReadAlpha(Json json, Json color, MaterialOptions& options) {
  const std::string_view mode = json["alphaMode"].Text();
  if (mode == "BLEND") Blend(options);
  if (mode == "MASK") options.alpha_cutoff = json["alphaCutoff"].Number(0.5);
  // A mask whose cutoff is 0 leaves all of it, as OPAQUE does.
  if (!(options.alpha_cutoff > 0)) return false;
  if (color.size() > 3) options.base_color[3] = color.Numbers<4>({})[3];
  options.ignore_map_alpha = false;
  return true;
}

// What is left of white light that has crossed a volume. A blend knows nothing of the way through,
// so this stops at the colour that the file gives.
glm::vec3 AttenuationOf(Json volume) {
  const double distance = volume["attenuationDistance"].Number(INFINITY);
  const double depth = volume["thicknessFactor"].Number(0) / distance;
  return glm::pow(ColorOf(volume["attenuationColor"], 1),
                  glm::dvec3(depth > 0 ? std::min(depth, 1.0) : 0));
}

// White, with an alpha of U.
MapData AlphaRamp() {
  static const auto kRamp = [] {
    Image image = {.name = "vertex alpha", .width = 256, .height = 1};
    for (int alpha = 0; alpha < 256; ++alpha) {
      image.pixels.push_back({255, 255, 255, static_cast<uint8_t>(alpha)});
    }
    return std::make_shared<const Image>(std::move(image));
  }();
  constexpr auto kClamp = Sampler::Address::kClamp;
  return {.image = kRamp,
          .sampler = {.address = {kClamp, kClamp, kClamp}},
          .uv_transform = {255 / 256.0, 0, 0.5 / 256, 0, 1, 0}};
}

}  // namespace

absl::StatusOr<MeshData> Materials::Paint(Primitive primitive) {
  const Json attributes = primitive.json()["attributes"];
  const Json index = primitive.json()["material"];
  if (!index) {
    KILN_ASSIGN_OR_RETURN(Geometry geometry, std::move(primitive).Read({{0}}));
    return std::move(geometry.mesh);
  }
  const Json json = document_.Find("materials", index);
  if (!surfaces_.contains(json.identity())) {
    KILN_ASSIGN_OR_RETURN(surfaces_[json.identity()], ReadSurface(json));
  }
  Surface& surface = surfaces_[json.identity()];
  const auto name = [&] { return ObjectName("material", surface.material.options.label); };

  std::vector<uint64_t> uv_sets = surface.uv_sets;
  for (uint64_t& set : uv_sets) {
    if (attributes[Format("TEXCOORD_{}", set)] || !attributes["TEXCOORD_0"]) continue;
    document_.context().Warn(
        Format("{} takes TEXCOORD_0 on a mesh that has no TEXCOORD_{}", name(), set));
    set = 0;
  }
  if (uv_sets.empty()) uv_sets = {0};
  KILN_ASSIGN_OR_RETURN(Geometry geometry, std::move(primitive).Read(uv_sets));
  auto& [mesh, alphas] = geometry;

  // Vertices have no alpha in the renderer. The material takes it, or else the UVs do.
  std::optional<float> alpha = 1;
  if (surface.shows_alpha && !alphas.empty()) {
    if (std::ranges::adjacent_find(alphas, std::not_equal_to()) == alphas.end()) {
      alpha = alphas.front();
    } else if (!HasMaps(surface.material)) {
      alpha.reset();
      mesh.uvs.resize(alphas.size());
      std::ranges::transform(alphas, mesh.uvs.begin(), [](float each) { return Vec2{each, 0}; });
    } else {
      KILN_RETURN_IF_ERROR(document_.context().Lose(
          Format("vertices' alpha cannot be drawn with the textures of {}", name())));
    }
  }
  const auto [entry, is_new] = surface.indices.try_emplace(alpha, materials_.size());
  if (is_new) {
    MaterialData& material = materials_.emplace_back(surface.material);
    material.options.base_color[3] *= alpha.value_or(1);
    if (!alpha) material.base_color_map = AlphaRamp();
  }
  mesh.color = ToFloats(surface.color);
  mesh.material = entry->second;
  return std::move(mesh);
}

absl::StatusOr<Materials::Surface> Materials::ReadSurface(Json json) {
  Surface surface = {};
  MaterialOptions& options = surface.material.options;
  options.label = json["name"].Text();
  const bool is_unlit = static_cast<bool>(json.Extension("KHR_materials_unlit"));
  if (is_unlit) options.shading = Shading::kUnlit;
  Layers layers;
  if (const Json older = json.Extension(kSpecularGlossiness); older && !is_unlit) {
    surface.shows_alpha = ReadAlpha(json, older["diffuseFactor"], options);
    KILN_RETURN_IF_ERROR(ReadSpecularGlossiness(older, surface, layers));
  } else {
    const Json core = json["pbrMetallicRoughness"];
    surface.shows_alpha = ReadAlpha(json, core["baseColorFactor"], options);
    KILN_RETURN_IF_ERROR(ReadMetallicRoughness(core, surface));
  }
  if (is_unlit) return surface;
  KILN_RETURN_IF_ERROR(ReadDetail(json, surface));
  KILN_RETURN_IF_ERROR(LoseExtensions(json, surface));
  KILN_RETURN_IF_ERROR(ReadLayers(json, surface, layers));
  KILN_RETURN_IF_ERROR(
      Flatten(layers, surface.color, surface.material, derived_, document_.context()));
  return surface;
}

absl::Status Materials::ReadMetallicRoughness(Json json, Surface& surface) {
  MaterialData& material = surface.material;
  surface.color = ColorOf(json["baseColorFactor"], 1);
  KILN_ASSIGN_OR_RETURN(material.base_color_map,
                        ReadMap(json["baseColorTexture"], Transfer::kSrgb, surface));
  if (material.options.shading == Shading::kUnlit) return absl::OkStatus();
  const Json map = json["metallicRoughnessTexture"];
  KILN_ASSIGN_OR_RETURN(material.metallic_roughness_map, ReadMap(map, Transfer::kLinear, surface));
  material.options.roughness = json["roughnessFactor"].Number(1);
  // A factor of 1 is there for the map to lower, and alone would make it all metal.
  if (material.metallic_roughness_map || !map) {
    material.options.metallic = json["metallicFactor"].Number(1);
  }
  return absl::OkStatus();
}

absl::Status Materials::ReadSpecularGlossiness(Json json, Surface& surface, Layers& layers) {
  surface.color = ColorOf(json["diffuseFactor"], 1);
  KILN_ASSIGN_OR_RETURN(surface.material.base_color_map,
                        ReadMap(json["diffuseTexture"], Transfer::kSrgb, surface));
  const Json texture = json["specularGlossinessTexture"];
  KILN_ASSIGN_OR_RETURN(const std::optional<MapData> map,
                        ReadMap(texture, Transfer::kSrgb, surface));
  // Without the map that lowers them, the factors would make it all a mirror.
  if (texture && !map) {
    layers.roughness = Uniform(1);
    return absl::OkStatus();
  }
  layers.ior = 0;
  layers.specular_color = {.factor = {ColorOf(json["specularFactor"], 1), 1}, .map = map};
  layers.roughness = Uniform(-json["glossinessFactor"].Number(1)).From(map, ImageChannel::kAlpha);
  layers.roughness->bias = 1;
  return absl::OkStatus();
}

absl::Status Materials::ReadDetail(Json json, Surface& surface) {
  MaterialData& material = surface.material;
  MaterialOptions& options = material.options;
  KILN_ASSIGN_OR_RETURN(material.normal_map,
                        ReadMap(json["normalTexture"], Transfer::kLinear, surface));
  options.normal_scale = json["normalTexture"]["scale"].Number(1);

  KILN_ASSIGN_OR_RETURN(material.emissive_map,
                        ReadMap(json["emissiveTexture"], Transfer::kSrgb, surface));
  // Without the map that says where, all of it would glow.
  if (material.emissive_map || !json["emissiveTexture"]) {
    options.emissive =
        ToFloats(glm::make_vec3(json["emissiveFactor"].Numbers<3>({}).data()) *
                 json.Extension("KHR_materials_emissive_strength")["emissiveStrength"].Number(1));
  }
  // Last, since it is the least loss if there are too many sets of UVs.
  KILN_ASSIGN_OR_RETURN(material.occlusion_map,
                        ReadMap(json["occlusionTexture"], Transfer::kLinear, surface));
  options.occlusion_strength = json["occlusionTexture"]["strength"].Number(1);
  return absl::OkStatus();
}

absl::Status Materials::ReadLayers(Json json, Surface& surface, Layers& layers) {
  layers.ior = json.Extension("KHR_materials_ior")["ior"].Number(layers.ior);
  layers.attenuation_color.factor = {AttenuationOf(json.Extension("KHR_materials_volume")), 1};
  for (const auto& [name, factor, texture, member, channel] : kLayerInputs) {
    const Json extension = json.Extension(name);
    if (!extension) continue;
    const double absent = (layers.*member).factor.x;
    const glm::vec3 given =
        channel ? glm::dvec3(std::clamp(extension[factor].Number(absent), 0.0, 1.0))
                : glm::make_vec3(extension[factor].Numbers<3>({absent, absent, absent}).data());
    KILN_ASSIGN_OR_RETURN(layers.*member, ReadSignal(given, extension[texture], channel, surface));
  }
  return absl::OkStatus();
}

absl::Status Materials::LoseExtensions(Json json, const Surface& surface) {
  const auto lose = [&](std::string_view what) {
    return document_.context().Lose(Format("{} has {}, which cannot be drawn",
                                           ObjectName("material", surface.material.options.label),
                                           what));
  };
  for (const auto& [name, factor] : kLostExtensions) {
    if (json.Extension(name)[factor].Number(0) != 0) KILN_RETURN_IF_ERROR(lose(name));
  }
  for (const std::string_view name : json["extensions"].Keys()) {
    if (name.starts_with("KHR_materials_") && !IsKnownExtension(name)) {
      KILN_RETURN_IF_ERROR(lose(Quoted(name)));
    }
  }
  // The coat takes the normals of the surface below it.
  const Json coat = json.Extension("KHR_materials_clearcoat");
  const Json bumps = coat["clearcoatNormalTexture"];
  const auto source = [&](Json info) {
    return info ? document_.Find("textures", info["index"])["source"].Count(0) : UINT64_MAX;
  };
  if (bumps && coat["clearcoatFactor"].Number(0) != 0 && bumps["scale"].Number(1) != 0 &&
      source(bumps) != source(json["normalTexture"])) {
    return lose("a clearcoatNormalTexture of its own");
  }
  return absl::OkStatus();
}

absl::StatusOr<Signal> Materials::ReadSignal(const glm::vec3& factor, Json texture,
                                             std::optional<ImageChannel> channel,
                                             Surface& surface) {
  if (factor == glm::vec3(0)) return Uniform(0);
  KILN_ASSIGN_OR_RETURN(std::optional<MapData> map,
                        ReadMap(texture, channel ? Transfer::kLinear : Transfer::kSrgb, surface));
  return Signal{.factor = {factor, factor.x}, .map = std::move(map), .channel = channel};
}

absl::StatusOr<std::optional<MapData>> Materials::ReadMap(Json info, Transfer transfer,
                                                          Surface& surface) {
  if (!info) return std::nullopt;
  const Json texture = document_.Find("textures", info["index"]);
  KILN_RETURN_IF_ERROR(texture.status());
  const auto lose = [&](std::string_view predicate) -> absl::StatusOr<std::optional<MapData>> {
    KILN_RETURN_IF_ERROR(document_.context().Lose(
        Format("{} {}", ObjectName("material", surface.material.options.label), predicate)));
    return std::nullopt;
  };

  MapData map;
  bool has_source = false;
  // The last is there for readers that lack the others.
  for (const Json source : {texture.Extension("EXT_texture_webp")["source"],
                            texture.Extension("KHR_texture_basisu")["source"], texture["source"]}) {
    if (!source || map.image != nullptr) continue;
    has_source = true;
    KILN_ASSIGN_OR_RETURN(map.image, ReadImage(source, transfer));
  }
  if (const auto others = texture["extensions"].Keys(); !has_source && !others.empty()) {
    return lose(Format("has a texture that only the extension {} gives", Quoted(others.front())));
  }
  if (map.image == nullptr) return std::nullopt;
  const Json sampler = texture["sampler"];
  map.sampler = SamplerOf(sampler ? document_.Find("samplers", sampler) : sampler);

  const Json transform = info.Extension("KHR_texture_transform");
  map.uv_transform = UvTransformOf(transform);
  const uint64_t set = transform["texCoord"].Count(info["texCoord"].Count(0));
  map.uv_set = std::ranges::find(surface.uv_sets, set) - surface.uv_sets.begin();
  if (map.uv_set > 1)
    return lose(Format("needs TEXCOORD_{} as a third set of UVs, and the limit is 2", set));
  if (map.uv_set == surface.uv_sets.size()) surface.uv_sets.push_back(set);
  return map;
}

absl::StatusOr<ImageLibrary::Shared> Materials::ReadImage(Json index, Transfer transfer) {
  const Json json = document_.Find("images", index);
  const Json uri = json["uri"];
  const bool is_in_buffer = json["bufferView"] || !uri;
  if (!is_in_buffer && !IsDataUri(uri.Text())) {
    return images_.Find(document_.folder(), document_.FileNameOf(uri.Text()), transfer);
  }
  std::string name(json["name"].Text());
  if (name.empty()) name = Format("images[{}]", index.Count());
  return images_.Embedded(json.identity(), name, transfer, [&]() -> absl::StatusOr<std::string> {
    if (!is_in_buffer) return DecodeDataUri(uri);
    KILN_ASSIGN_OR_RETURN(const std::string_view bytes,
                          document_.BytesOf(document_.Find("bufferViews", json["bufferView"])));
    return std::string(bytes);
  });
}

}  // namespace kiln::gltf
