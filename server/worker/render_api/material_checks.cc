#include "server/worker/render_api/material_checks.h"

#include <algorithm>
#include <array>
#include <concepts>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <absl/log/absl_check.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>
#include <glm/geometric.hpp>
#include <google/protobuf/reflection.h>

#include "base/text.h"
#include "server/runtime/texture.h"
#include "server/worker/render_api/value_checks.h"

namespace kiln::worker {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using render::Parameter;

// A request's enums are cast to the kernels'.
static_assert(std::to_underlying(render::Shading::kUnlit) == v1::Material::SHADING_UNLIT);
static_assert(std::to_underlying(render::AlphaMode::kBlend) == v1::Material::ALPHA_MODE_BLEND);
static_assert(std::to_underlying(render::LightKind::kSky) == v1::Light::KIND_SKY);
static_assert(sizeof(render::MapChannels) == render::kMapCount * sizeof(uint32_t));

const FieldDescriptor* FieldFor(const Parameter& parameter, const Message& message) {
  const FieldDescriptor* field = message.GetDescriptor()->FindFieldByName(parameter.name);
  ABSL_CHECK(field != nullptr) << message.GetTypeName() << " lacks " << parameter.name;
  return field;
}

// `value` is the parameter's default, which it keeps if the message does not give another.
template <typename Value>
void ReadParameter(const Message& message, const Parameter& parameter, Value& value,
                   ValueChecker& check) {
  const FieldDescriptor* field = FieldFor(parameter, message);
  const google::protobuf::Reflection& fields = *message.GetReflection();
  const Interval range = {parameter.least, parameter.most};
  if constexpr (std::same_as<Value, float>) {
    ABSL_CHECK(value == 0 || field->has_presence()) << parameter.name << " must be optional";
    if (!fields.HasField(message, field)) return;
    value = check.Number(parameter.name, fields.GetFloat(message, field), range);
  } else {
    const auto given = fields.GetRepeatedFieldRef<float>(message, field);
    value =
        check.Vector<Value::length()>(parameter.name, {given.begin(), given.end()}, range, value);
  }
}

// Such as 'blinn_phong'.
std::string ShadingName(int shading) {
  const std::string name = absl::AsciiStrToLower(v1::Material::Shading_Name(shading));
  return Format("'{}'", absl::StripPrefix(name, "shading_"));
}

// Refuses a parameter that was set, and would have no effect.
void CheckIsRead(const Parameter& parameter, render::Shading shading, ValueChecker& check) {
  const auto is_read_by = [&](uint32_t reader) { return (parameter.read_by >> reader & 1) != 0; };
  if (!check.status().ok() || is_read_by(std::to_underlying(shading))) return;
  std::vector<std::string> readers;
  for (int reader = 0; reader < v1::Material::Shading_ARRAYSIZE; ++reader) {
    if (is_read_by(reader)) readers.push_back(ShadingName(reader));
  }
  check.Fail(InvalidArgument("{} needs shading={}, but the material's is {}", parameter.name,
                             absl::StrJoin(readers, " or "),
                             ShadingName(static_cast<int>(shading))));
}

// What a map may be.
enum class MapShapes : uint8_t { kFlat, kFlatOrCube, kPanoramaOrCube };

absl::StatusOr<render::TextureMap> BindMap(const v1::TextureMap& map, uint32_t least_channels,
                                           MapShapes shapes, const Resolver& objects) {
  KILN_ASSIGN_OR_RETURN(auto texture, objects.Find<runtime::Texture>(map.texture()));
  v1::Type type;
  type.set_name("it");
  type.mutable_texture()->set_dimensions(2);
  type.mutable_texture()->set_scalar(v1::Type::SCALAR_FLOAT32);
  v1::ArgumentViews::Texture view;
  *view.mutable_sampler() = map.sampler();
  const auto [width, height, layers] = texture->image().size;
  const bool is_cube =
      shapes != MapShapes::kFlat && texture->image().shape != backends::ImageShape::k2d;
  if (is_cube && shapes == MapShapes::kFlatOrCube && layers == 1 && width == height) {
    // The renderer finds it on every face, which a kernel's TextureCube would not.
    type.mutable_texture()->set_array(true);
    view.mutable_sampler()->set_address_u(v1::Sampler::ADDRESS_CLAMP);
    view.mutable_sampler()->set_address_v(v1::Sampler::ADDRESS_CLAMP);
  } else {
    type.mutable_texture()->set_cube(is_cube);
  }
  // A panorama's poles are not each other's neighbours.
  if (shapes == MapShapes::kPanoramaOrCube)
    view.mutable_sampler()->set_address_v(v1::Sampler::ADDRESS_CLAMP);
  KILN_ASSIGN_OR_RETURN(const auto descriptor, runtime::BindTexture(type, *texture, view));
  if (const uint32_t channels = texture->image().channels; channels < least_channels) {
    return InvalidArgument(
        "{} has {} of the {} channels that this map reads, and the rest would be 0: make it with "
        "4 channels, repeating a grey value in the first three, or in Python give the image itself",
        texture->name(), channels, least_channels);
  }
  return render::TextureMap{descriptor, std::move(texture)};
}

render::TextureMap CheckMap(std::string_view name, const v1::TextureMap& map,
                            uint32_t least_channels, MapShapes shapes, const Resolver& objects,
                            ValueChecker& check) {
  if (map.texture() == 0) return {};
  absl::StatusOr<render::TextureMap> bound = BindMap(map, least_channels, shapes, objects);
  if (bound.ok()) return *std::move(bound);
  check.Fail(InContext(name, bound.status()));
  return {};
}

// Nothing if the map is sampled as most are.
std::optional<render::MapUvs> CheckUvs(std::string_view name, const v1::TextureMap& map,
                                       ValueChecker& check) {
  constexpr std::array<float, 6> kUnchanged = {1, 0, 0, 0, 1, 0};
  std::array m = kUnchanged;
  if (map.uv_transform_size() == std::ssize(m)) {
    check.Leading(Format("the uv_transform of {}", name), map.uv_transform(), kCoordinates, m);
  } else if (!map.uv_transform().empty()) {
    check.Fail(InvalidArgument("the uv_transform of {} takes {} numbers, not {}", name, m.size(),
                               map.uv_transform_size()));
  }
  if (map.uv_set() > 1) {
    check.Fail(InvalidArgument("the uv_set of {} is {}, and must be 0 or 1", name, map.uv_set()));
  }
  if (map.texture() == 0 || (map.uv_set() == 0 && m == kUnchanged)) return std::nullopt;
  return render::MapUvs{
      .to_u = {m[0], m[1], m[2]}, .uv_set = map.uv_set(), .to_v = {m[3], m[4], m[5]}};
}

void CheckMaps(const v1::Material& message, const Resolver& objects, render::Material& material,
               ValueChecker& check) {
  render::MapChannels channels;
  uint32_t index = 0;
  ForEachParameter(channels, [&](const Parameter& map, uint32_t /*unused*/) {
    const auto& given = google::protobuf::DownCastMessage<v1::TextureMap>(
        v1::Material::GetReflection()->GetMessage(message, FieldFor(map, message)));
    if (given.texture() != 0) {
      CheckIsRead(map, material.values.shading, check);
      material.values.maps |= 1U << index;
    }
    if (const auto uvs = CheckUvs(map.name, given, check)) {
      material.values.maps_with_uvs |= 1U << index;
      material.values.map_uvs[index] = *uvs;
    }
    const bool is_color = index == std::to_underlying(render::Map::kBaseColor);
    material.maps[index++] =
        CheckMap(map.name, given, static_cast<uint32_t>(map.least),
                 is_color ? MapShapes::kFlatOrCube : MapShapes::kFlat, objects, check);
  });
  if (material.maps.front().descriptor.image.shape != backends::ImageShape::k2d) {
    material.values.maps |= render::kCubeMapBit;
    if (CheckUvs("base_color_map", message.base_color_map(), check)) {
      check.Fail(
          InvalidArgument("base_color_map is a cube, which takes no uv_set or uv_transform"));
    }
  }
}

// The material has its parameters and its maps.
void CheckAlpha(const v1::Material& message, render::Material& material, ValueChecker& check) {
  if (!v1::Material::AlphaMode_IsValid(message.alpha_mode())) {
    check.Fail(InvalidArgument("{} is no alpha mode", std::to_underlying(message.alpha_mode())));
  }
  material.values.alpha_mode = static_cast<render::AlphaMode>(message.alpha_mode());
  const float cutoff = material.values.parameters.alpha_cutoff;
  if (cutoff > 0 && material.values.alpha_mode == render::AlphaMode::kOpaque) {
    check.Fail(InvalidArgument("alpha_cutoff is {}, but its alpha_mode is opaque", cutoff));
  }
  const render::TextureMap& map = material.maps.front();
  if (map.texture != nullptr && map.descriptor.image.channels == 4 &&
      (material.values.maps & render::kCubeMapBit) == 0 && !message.ignore_map_alpha()) {
    material.values.maps |= render::kMapAlphaBit;
  }
}

}  // namespace

absl::StatusOr<render::Material> CheckMaterial(const v1::CreateMaterialRequest& request,
                                               const Resolver& objects) {
  v1::Material message = request.material();
  if (message.base_color_size() == 3) message.add_base_color(1);
  ValueChecker check;
  if (!v1::Material::Shading_IsValid(message.shading())) {
    check.Fail(InvalidArgument("{} is no shading", std::to_underlying(message.shading())));
  }
  render::Material material;
  material.values.shading = static_cast<render::Shading>(
      std::max(message.shading(), v1::Material::SHADING_METALLIC_ROUGHNESS));
  ForEachParameter(material.values.parameters, [&](const Parameter& parameter, auto& value) {
    const auto by_default = value;
    ReadParameter(message, parameter, value, check);
    if (value != by_default) CheckIsRead(parameter, material.values.shading, check);
  });
  CheckMaps(message, objects, material, check);
  CheckAlpha(message, material, check);
  return check.Finish(ObjectName("material", request.label()), std::move(material));
}

absl::StatusOr<render::Light> CheckLight(const v1::Light& message,
                                         const render::Scene::Options& scene,
                                         const Resolver& objects) {
  ValueChecker check;
  if (message.kind() == v1::Light::KIND_UNSPECIFIED || !v1::Light::Kind_IsValid(message.kind())) {
    return InvalidArgument("a light needs a kind, and {} is none",
                           std::to_underlying(message.kind()));
  }
  const auto kind = static_cast<render::LightKind>(message.kind());
  render::Light light = {.values = {.kind = kind, .body = check.Body(message, scene)}};

  render::LightParameters& values = light.values.parameters;
  ForEachParameter(values, [&](const Parameter& parameter, auto& value) {
    ReadParameter(message, parameter, value, check);
  });
  if (message.specular_color().empty()) values.specular_color = values.color;
  if (glm::length(values.direction) < kPositive.least) {
    check.Fail(InvalidArgument("direction is zero, which points nowhere"));
  }
  if (values.attenuation == glm::vec3(0)) {
    check.Fail(
        InvalidArgument("attenuation is all zeros; for a light that does not fade, give 1, 0, 0"));
  }
  if (values.shadow > 0 && !render::CanCastShadows(kind)) {
    check.Fail(InvalidArgument(
        "shadow is {}, but only directional, point and spot lights cast shadows", values.shadow));
  }
  if (message.map().texture() != 0 && kind != render::LightKind::kSky) {
    check.Fail(InvalidArgument("it has a map, which only a sky takes"));
  }
  if (CheckUvs("map", message.map(), check)) {
    check.Fail(InvalidArgument("a sky's map takes no uv_set or uv_transform"));
  }
  light.map = CheckMap("map", message.map(), /*least_channels=*/3, MapShapes::kPanoramaOrCube,
                       objects, check);
  return check.Finish("", std::move(light));
}

}  // namespace kiln::worker
