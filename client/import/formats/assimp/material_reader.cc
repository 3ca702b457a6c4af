#include "client/import/formats/assimp/material_reader.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <utility>

#include <assimp/GltfMaterial.h>
#include <assimp/ObjMaterial.h>
#include <assimp/material.h>

#include "client/import/reader/named_file.h"

namespace kiln {
namespace {

using Color = std::array<float, 3>;

constexpr Color kBlack = {0, 0, 0};
constexpr Color kWhite = {1, 1, 1};
// What Assimp gives a material that has no diffuse colour.
constexpr Color kAssimpGrey = {0.6F, 0.6F, 0.6F};
constexpr float kDefaultCutoff = 0.5;
constexpr int kGltfNearestFilter = 9728;

// Assimp restates glTF's transform for a V that points up and a turn about the image's middle.
// This undoes that. COLLADA's scales and offsets come out right too.
glm::dmat3x2 UvMatrixOf(const aiUVTransform& transform) {
  const double cosine = std::cos(-transform.mRotation);
  const double sine = std::sin(-transform.mRotation);
  const double across = transform.mScaling.x;
  const double down = transform.mScaling.y;
  return {glm::dvec2(cosine, -sine) * across, glm::dvec2(sine, cosine) * down,
          glm::dvec2(transform.mTranslation.x - (across * (1 + sine - cosine) / 2),
                     (down * (sine + cosine - 1) / 2) + 1 - down - transform.mTranslation.y)};
}

Sampler::Address WrapOf(std::optional<int> mode) {
  if (mode == aiTextureMapMode_Clamp) return Sampler::Address::kClamp;
  return mode == aiTextureMapMode_Mirror ? Sampler::Address::kMirror : Sampler::Address::kRepeat;
}

bool IsGrey(const Image& image) {
  return std::ranges::all_of(
      image.pixels, [](Rgba pixel) { return pixel[0] == pixel[1] && pixel[1] == pixel[2]; });
}

bool IsMatt(const MaterialData& material) {
  return material.options.shading == Shading::kBlinnPhong && material.options.specular == 0 &&
         material.options.emissive == kBlack && !material.base_color_map && !material.normal_map &&
         material.options.alpha_mode != AlphaMode::kBlend;
}

// Whether Assimp made the mesh's material up, for want of one in the file.
bool LacksMaterial(const AssimpScene& source, const aiMesh& mesh) {
  const aiScene& scene = *source.scene;
  if (!source.has_materials || mesh.mMaterialIndex >= scene.mNumMaterials) return true;
  if (source.format == FileFormat::kGltf) return mesh.mMaterialIndex == scene.mNumMaterials - 1;
  return scene.mMaterials[mesh.mMaterialIndex]->GetName() == aiString(AI_DEFAULT_MATERIAL_NAME);
}

class SurfaceReader {
 public:
  SurfaceReader(const AssimpScene& source, const aiMesh& mesh, ImageLibrary& images,
                LoadContext& context)
      : scene_(source),
        format_(source.format),
        source_(*source.scene->mMaterials[mesh.mMaterialIndex]),
        uv_sets_(mesh.GetNumUVChannels()),
        images_(images),
        context_(context) {
    options_.label = source_.GetName().C_Str();
  }

  absl::StatusOr<Surface> Read() && {
    if (format_ == FileFormat::kGltf) {
      ReadGltf();
    } else if (format_ == FileFormat::kCollada &&
               Get<int>(AI_MATKEY_SHADING_MODEL) == aiShadingMode_NoShading) {
      ReadConstant();
    } else {
      ReadPhong();
    }
    KILN_RETURN_IF_ERROR(status_);
    Surface surface = {.color = color_, .uvs = uvs_.value_or(UvSource())};
    if (!IsMatt(material_)) surface.material = std::move(material_);
    return surface;
  }

 private:
  void ReadGltf() {
    color_ = GetColor(AI_MATKEY_COLOR_DIFFUSE);
    material_.base_color_map = Map(aiTextureType_DIFFUSE);
    ReadGltfAlpha();
    if (Get<int>(AI_MATKEY_SHADING_MODEL) == aiShadingMode_Unlit) {
      options_.shading = Shading::kUnlit;
      return;
    }

    if (const auto glossiness = GetFraction(AI_MATKEY_GLOSSINESS_FACTOR)) {
      // KHR_materials_pbrSpecularGlossiness, as a dielectric.
      options_.roughness = 1 - *glossiness;
    } else {
      options_.metallic = GetFraction(AI_MATKEY_METALLIC_FACTOR).value_or(1);
      options_.roughness = GetFraction(AI_MATKEY_ROUGHNESS_FACTOR).value_or(1);
      material_.metallic_roughness_map = Map(aiTextureType_METALNESS);
      // A factor of 1 is there for the map to lower, and alone would make it all metal.
      if (!material_.metallic_roughness_map && Names(aiTextureType_METALNESS)) {
        options_.metallic = 0;
      }
    }
    ReadNormalMap(aiTextureType_NORMALS,
                  Get<float>(AI_MATKEY_GLTF_TEXTURE_SCALE(aiTextureType_NORMALS, 0)));
    ReadEmission();
    const float strength = Get<float>(AI_MATKEY_EMISSIVE_INTENSITY).value_or(1);
    for (float& channel : options_.emissive) channel *= strength;
    // Last, since it often has UVs of its own, and the first map that is read chooses them.
    material_.occlusion_map = Map(aiTextureType_LIGHTMAP);
    options_.occlusion_strength =
        GetFraction(AI_MATKEY_GLTF_TEXTURE_STRENGTH(aiTextureType_LIGHTMAP, 0)).value_or(1);
  }

  void ReadGltfAlpha() {
    const aiString mode = Get<aiString>(AI_MATKEY_GLTF_ALPHAMODE).value_or(aiString());
    if (mode == aiString("BLEND")) Blend();
    if (mode == aiString("MASK")) {
      options_.alpha_cutoff = GetFraction(AI_MATKEY_GLTF_ALPHACUTOFF).value_or(kDefaultCutoff);
    }
    // A mask whose cutoff is 0 leaves all of it, as OPAQUE does.
    if (options_.alpha_cutoff == 0) return;
    options_.base_color[3] = GetFraction(AI_MATKEY_OPACITY).value_or(1);
    options_.ignore_map_alpha = false;
  }

  void Blend() {
    options_.alpha_mode = AlphaMode::kBlend;
    options_.alpha_cutoff = kClearCutoff;
  }

  // COLLADA's <constant> shows its emission alone.
  void ReadConstant() {
    options_.shading = Shading::kUnlit;
    material_.base_color_map = Map(aiTextureType_EMISSIVE);
    if (!Names(aiTextureType_EMISSIVE)) color_ = GetColor(AI_MATKEY_COLOR_EMISSIVE);
    ReadOpacity();
  }

  void ReadPhong() {
    // PLY has its colours on its vertices.
    if (format_ != FileFormat::kPly) color_ = GetColor(AI_MATKEY_COLOR_DIFFUSE);
    // Beside a map, exporters write black for a colour that they do not use.
    if (Names(aiTextureType_DIFFUSE) && (color_ == kAssimpGrey || color_ == kBlack)) color_.reset();
    material_.base_color_map = Map(aiTextureType_DIFFUSE);
    ReadOpacity();
    // Blender writes an OBJ's normal map as its bump map.
    if (Names(aiTextureType_NORMALS)) {
      ReadNormalMap(aiTextureType_NORMALS, Get<float>(AI_MATKEY_OBJ_BUMPMULT_NORMALS(0)));
    } else {
      ReadNormalMap(aiTextureType_HEIGHT, Get<float>(AI_MATKEY_OBJ_BUMPMULT_HEIGHT(0)));
    }
    ReadEmission();
    if (material_.emissive_map && options_.emissive == kBlack) options_.emissive = kWhite;

    const std::optional<float> metallic = GetFraction(AI_MATKEY_METALLIC_FACTOR);
    const std::optional<float> roughness = GetFraction(AI_MATKEY_ROUGHNESS_FACTOR);
    if (metallic || roughness) {
      options_.metallic = metallic.value_or(0);
      options_.roughness = roughness.value_or(1);
      return;
    }
    options_.shading = Shading::kBlinnPhong;
    const float shininess = Get<float>(AI_MATKEY_SHININESS).value_or(0);
    const bool has_highlights = format_ == FileFormat::kObj
                                    ? Get<int>(AI_MATKEY_OBJ_ILLUM) >= 2
                                    : Get<int>(AI_MATKEY_SHADING_MODEL) != aiShadingMode_Gouraud;
    if (has_highlights && shininess > 0) {
      const auto [red, green, blue] = GetColor(AI_MATKEY_COLOR_SPECULAR).value_or(kBlack);
      options_.specular = (red + green + blue) / 3;
      options_.shininess = shininess;
    }
  }

  void ReadOpacity() {
    // Exporters disagree on whether 0 or 1 is opaque, so both count as that.
    const float opacity = GetFraction(AI_MATKEY_OPACITY).value_or(1);
    if (opacity > 0 && opacity < 1) {
      options_.base_color[3] = opacity;
      Blend();
    }
    std::optional<MapData> mask = Map(aiTextureType_OPACITY);
    if (!mask) return;
    std::optional<MapData>& map = material_.base_color_map;
    ImageLibrary::Shared image = images_.WithAlpha(map ? map->image : nullptr, mask->image);
    if (!map) map = std::move(mask);
    map->image = std::move(image);
    options_.ignore_map_alpha = false;
    Blend();
  }

  void ReadNormalMap(aiTextureType type, std::optional<float> scale) {
    std::optional<MapData> map = Map(type);
    if (!map) return;
    if (IsGrey(*map->image)) {
      Warn(Format("is drawn without '{}', which holds heights, not normals", map->image->name));
      return;
    }
    material_.normal_map = std::move(map);
    options_.normal_scale = scale.value_or(1);
  }

  void ReadEmission() {
    material_.emissive_map = Map(aiTextureType_EMISSIVE);
    // Without the map that says where, all of it would glow.
    if (!material_.emissive_map && Names(aiTextureType_EMISSIVE)) return;
    options_.emissive = GetColor(AI_MATKEY_COLOR_EMISSIVE).value_or(kBlack);
  }

  ImageLibrary::Shared FindImage(const std::string& name) {
    // These formats embed whole files, whose size Assimp gives as a width.
    const aiTexture* embedded = scene_.scene->GetEmbeddedTexture(name.c_str());
    const auto image =
        embedded != nullptr
            ? images_.Decode(name,
                             {reinterpret_cast<const char*>(embedded->pcData), embedded->mWidth})
            : images_.Find(scene_.folder, format_ == FileFormat::kGltf ? DecodeUri(name) : name);
    status_.Update(image.status());
    return image.value_or(nullptr);
  }

  bool Names(aiTextureType type) const { return source_.GetTextureCount(type) > 0; }

  // A mesh takes one set of UVs to the daemon, so the first map that is read chooses it.
  std::optional<MapData> Map(aiTextureType type) {
    const std::optional<aiString> name = Get<aiString>(AI_MATKEY_TEXTURE(type, 0));
    if (!name) return std::nullopt;
    if (uv_sets_ == 0) {
      Warn("is drawn without its textures on a mesh that has no UVs");
      return std::nullopt;
    }
    ImageLibrary::Shared image = FindImage(name->C_Str());
    if (image == nullptr) return std::nullopt;

    UvSource uvs = {.set = static_cast<uint32_t>(Get<int>(AI_MATKEY_UVWSRC(type, 0)).value_or(0))};
    // COLLADA's exporters number a mesh's only set as they please.
    if (uvs.set >= uv_sets_) uvs.set = 0;
    if (const auto transform = Get<aiUVTransform>(AI_MATKEY_UVTRANSFORM(type, 0))) {
      uvs.transform = UvMatrixOf(*transform);
    }
    if (uvs_ && uvs != *uvs_) {
      Warn(Format("is drawn without '{}', whose UVs or transform differ from its first map's",
                  image->name));
      return std::nullopt;
    }
    uvs_ = uvs;
    const bool is_nearest =
        Get<int>(AI_MATKEY_GLTF_MAPPINGFILTER_MAG(type, 0)) == kGltfNearestFilter;
    return MapData{std::move(image),
                   {.filter = is_nearest ? Sampler::Filter::kNearest : Sampler::Filter::kLinear,
                    .address = {WrapOf(Get<int>(AI_MATKEY_MAPPINGMODE_U(type, 0))),
                                WrapOf(Get<int>(AI_MATKEY_MAPPINGMODE_V(type, 0))),
                                Sampler::Address::kRepeat}}};
  }

  // Each of Assimp's AI_MATKEY macros gives all three arguments.
  template <typename Value>
  std::optional<Value> Get(const char* key, unsigned type, unsigned index) const {
    Value value{};
    if (source_.Get(key, type, index, value) != aiReturn_SUCCESS) return std::nullopt;
    return value;
  }

  std::optional<float> GetFraction(const char* key, unsigned type, unsigned index) const {
    return Get<float>(key, type, index).transform([](float value) {
      return std::clamp(value, 0.0F, 1.0F);
    });
  }

  std::optional<Color> GetColor(const char* key, unsigned type, unsigned index) const {
    return Get<aiColor3D>(key, type, index).transform([](const aiColor3D& color) {
      return Color{color.r, color.g, color.b};
    });
  }

  void Warn(std::string_view predicate) {
    const std::string& name = options_.label;
    context_.Warn(name.empty() ? Format("a material {}", predicate)
                               : Format("material '{}' {}", name, predicate));
  }

  const AssimpScene& scene_;
  absl::Status status_;
  FileFormat format_;
  const aiMaterial& source_;
  uint32_t uv_sets_;
  ImageLibrary& images_;
  LoadContext& context_;
  std::optional<Color> color_;
  MaterialData material_;
  MaterialOptions& options_ = material_.options;
  std::optional<UvSource> uvs_;
};

}  // namespace

absl::StatusOr<Surface> ReadSurface(const AssimpScene& source, const aiMesh& mesh,
                                    ImageLibrary& images, LoadContext& context) {
  if (LacksMaterial(source, mesh)) return Surface();
  return SurfaceReader(source, mesh, images, context).Read();
}

}  // namespace kiln
