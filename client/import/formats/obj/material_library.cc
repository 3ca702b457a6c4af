#include "client/import/formats/obj/material_library.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include <absl/strings/str_split.h>
#include <glm/ext/vector_float1.hpp>

#include "base/text.h"
#include "client/import/formats/obj/map_statement.h"
#include "client/import/formats/obj/statements.h"
#include "client/import/formats/parsing/words.h"
#include "client/import/reader/named_file.h"

namespace kiln::obj {
namespace {

using Statements = std::map<std::string, std::string, std::less<>>;

struct MapKeyword {
  std::string_view keyword;
  std::optional<PhongMap> PhongMaterial::* map;
  Transfer transfer = Transfer::kLinear;
  // Where Blender means another.
  std::optional<PhongMap> PhongMaterial::* blenders_map = nullptr;

  // Null if Kiln has no such map.
  auto MapIn(bool is_from_blender) const {
    return is_from_blender && blenders_map != nullptr ? blenders_map : map;
  }
};

// Of those for one map, the first that a material has counts.
constexpr auto kMapKeywords = std::to_array<MapKeyword>({
    {"map_kd", &PhongMaterial::diffuse_map, Transfer::kSrgb},
    {"map_ke", &PhongMaterial::emission_map, Transfer::kSrgb},
    {"map_emissive", &PhongMaterial::emission_map, Transfer::kSrgb},
    {"map_ks", &PhongMaterial::specular_map},
    {"map_d", &PhongMaterial::opacity_map},
    {"map_opacity", &PhongMaterial::opacity_map},
    {"norm", &PhongMaterial::bump_map},
    {"map_kn", &PhongMaterial::bump_map},
    {"map_bump", &PhongMaterial::bump_map},
    {"bump", &PhongMaterial::bump_map},
    {"disp", &PhongMaterial::bump_map},
    {"map_disp", &PhongMaterial::bump_map},
    {"map_pm", &PhongMaterial::metallic_map},
    {"map_pr", &PhongMaterial::roughness_map},
    {"map_ns", &PhongMaterial::shininess_map, Transfer::kLinear, &PhongMaterial::roughness_map},
    {"map_refl", nullptr, Transfer::kLinear, &PhongMaterial::metallic_map},
    {"refl", nullptr, Transfer::kLinear, &PhongMaterial::metallic_map},
    {"map_ao", &PhongMaterial::ambient_map},
    {"map_ka", &PhongMaterial::ambient_map, Transfer::kSrgb},
    {"decal", nullptr},
});

// The first `kCount` numbers of a statement, if the material has it. One stands for them all.
template <int kCount>
absl::StatusOr<std::optional<glm::vec<kCount, float>>> NumbersOf(const Statements& statements,
                                                                 std::string_view keyword) {
  const auto statement = statements.find(keyword);
  if (statement == statements.end()) return std::nullopt;
  std::string_view rest = WithoutComment(statement->second);
  if (rest.empty()) return std::nullopt;
  glm::vec<kCount, float> numbers;
  for (int index = 0; index < kCount; ++index) {
    const absl::StatusOr<double> number = index > 0 && rest.empty() ? numbers[0] : TakeNumber(rest);
    if (!number.ok()) return InContext(Quoted(keyword), number.status());
    numbers[index] = *number;
  }
  return numbers;
}

absl::StatusOr<std::optional<float>> NumberOf(const Statements& statements,
                                              std::string_view keyword) {
  KILN_ASSIGN_OR_RETURN(const auto numbers, NumbersOf<1>(statements, keyword));
  return numbers.transform([](const auto& one) { return one.x; });
}

absl::StatusOr<std::optional<float>> MeanOf(const Statements& statements,
                                            std::string_view keyword) {
  KILN_ASSIGN_OR_RETURN(const auto color, NumbersOf<3>(statements, keyword));
  return color.transform([](const glm::vec3& each) { return (each.r + each.g + each.b) / 3; });
}

absl::Status ReadHighlight(const Statements& statements, PhongMaterial& material) {
  KILN_ASSIGN_OR_RETURN(const auto specular, NumbersOf<3>(statements, "ks"));
  KILN_ASSIGN_OR_RETURN(const auto given, NumberOf(statements, "ns"));
  KILN_ASSIGN_OR_RETURN(const auto illumination, NumberOf(statements, "illum"));
  material.specular = specular.value_or(glm::vec3(0));
  const bool has_map = statements.contains("map_ns") || statements.contains("map_ks");
  const float shininess = given.value_or(has_map ? 128 : 0);
  // Those that write no `illum` fill in an exponent of 1 where they mean no highlight.
  if (illumination ? illumination >= 2 : shininess > 1) material.shininess = shininess;
  return absl::OkStatus();
}

absl::Status ReadOpacity(const Statements& statements, PhongMaterial& material) {
  KILN_ASSIGN_OR_RETURN(auto opacity, NumberOf(statements, "d"));
  KILN_ASSIGN_OR_RETURN(const auto transparency, NumberOf(statements, "tr"));
  if (!opacity && transparency) opacity = 1 - *transparency;
  if (!opacity && !statements.contains("map_d")) {  // Maya writes it here alone.
    KILN_ASSIGN_OR_RETURN(opacity, MeanOf(statements, "tf"));
  }
  material.opacity = opacity.value_or(1);
  return absl::OkStatus();
}

absl::Status ReadLayers(const Statements& statements, PhongMaterial& material) {
  KILN_ASSIGN_OR_RETURN(material.metallic, NumberOf(statements, "pm"));
  KILN_ASSIGN_OR_RETURN(material.roughness, NumberOf(statements, "pr"));
  Layers& layers = material.layers;
  for (const auto& [keyword, signal] : {std::pair("pc", &layers.clearcoat),
                                        {"pcr", &layers.clearcoat_roughness},
                                        {"ps", &layers.sheen_color},
                                        {"aniso", &layers.anisotropy}}) {
    KILN_ASSIGN_OR_RETURN(const auto number, NumberOf(statements, keyword));
    *signal = Uniform(std::clamp(number.value_or(0), 0.0F, 1.0F));
    if (number > 0 && !material.metallic) material.metallic = 0;
  }
  layers.sheen_roughness = Uniform(0.5);  // The format has none, and this is Blender's default.
  return absl::OkStatus();
}

// Blender writes its metallic-roughness in Phong's statements, and reads it back from them. That
// counts where Phong's meaning would lose a metal or a map.
absl::Status ReadAsBlender(const Statements& statements, PhongMaterial& material) {
  KILN_ASSIGN_OR_RETURN(const auto illumination, NumberOf(statements, "illum"));
  if ((illumination == 3 || illumination == 6) && !material.metallic) {
    KILN_ASSIGN_OR_RETURN(material.metallic, MeanOf(statements, "ka"));
  }
  if (!material.is_metallic_roughness()) return absl::OkStatus();
  KILN_ASSIGN_OR_RETURN(const auto shininess, NumberOf(statements, "ns"));
  if (!material.roughness) {
    material.roughness = 1 - std::sqrt(std::clamp(shininess.value_or(250) / 1000, 0.0F, 1.0F));
  }
  material.has_specular_level = statements.contains("ks") || material.specular_map;
  // With `Pr` it writes `Tf` for transmission, and only where there is some.
  if (statements.contains("pr") || statements.contains("map_pr")) {
    KILN_ASSIGN_OR_RETURN(const auto transmission, MeanOf(statements, "tf"));
    material.layers.transmission = Uniform(std::clamp(transmission.value_or(0), 0.0F, 1.0F));
  }
  return absl::OkStatus();
}

// Its maps have been read.
absl::Status ReadNumbers(const Statements& statements, bool is_from_blender,
                         PhongMaterial& material) {
  KILN_ASSIGN_OR_RETURN(material.diffuse, NumbersOf<3>(statements, "kd"));
  KILN_ASSIGN_OR_RETURN(const auto emission, NumbersOf<3>(statements, "ke"));
  material.emission = emission.value_or(glm::vec3(0));
  KILN_RETURN_IF_ERROR(ReadHighlight(statements, material));
  KILN_RETURN_IF_ERROR(ReadOpacity(statements, material));
  KILN_RETURN_IF_ERROR(ReadLayers(statements, material));
  return is_from_blender ? ReadAsBlender(statements, material) : absl::OkStatus();
}

// Blender writes "." for a texture that has no image.
bool NamesFile(const MapStatement& statement) {
  return !statement.file.empty() && statement.file != ".";
}

}  // namespace

absl::Status MaterialLibrary::Open(std::string_view names) {
  const auto find = [&](std::string_view name) {
    return FindNamedFile(model_.parent_path(), name);
  };
  // The format puts spaces between names, and exporters put them within one.
  if (const auto whole = find(names)) return Read(*whole);
  names = WithoutComment(names);
  std::vector<std::string_view> each =
      absl::StrSplit(names, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  if (find(names) ||
      std::ranges::none_of(each, [&](auto name) { return find(name).has_value(); })) {
    each = {names};
  }
  for (const std::string_view name : each) {
    std::optional<std::filesystem::path> file = find(name);
    if (!file) {
      // People rename a model and its library together.
      file = find(model_.filename().replace_extension(".mtl").native());
      context_.Warn(Format("cannot find the material library {}, so {}", Quoted(name),
                           file ? Quoted(file->filename().native()) + " is read in its place"
                                : "its colours are lost"));
    }
    if (file) KILN_RETURN_IF_ERROR(Read(*file));
  }
  return absl::OkStatus();
}

absl::Status MaterialLibrary::Read(const std::filesystem::path& file) {
  if (!read_.insert(file).second) return absl::OkStatus();
  const absl::StatusOr<std::string> bytes = ReadWholeFile(file, context_);
  if (!bytes.ok()) return InContext(Quoted(file.filename().native()), bytes.status());
  // Exporters write an empty one for a model that has no materials.
  if (const absl::Status status = CheckHasContents(*bytes); !status.ok() && !bytes->empty()) {
    return context_.Lose(
        Format("{} cannot be read: {}", Quoted(file.filename().native()), status.message()));
  }
  Definition* current = nullptr;
  bool is_from_blender = false;
  return ForEachStatement(*bytes, [&](std::string_view keyword, std::string_view rest) {
    if (keyword == "#") {
      is_from_blender |= rest.starts_with("Blender");
    } else if (keyword == "newmtl") {
      current =
          &(definitions_[std::string(rest)] = {.file = file, .is_from_blender = is_from_blender});
    } else if (current != nullptr) {
      current->statements[std::string(keyword)] = rest;
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<PhongMaterial> MaterialLibrary::Find(std::string_view name) {
  auto found = definitions_.find(name);
  if (found == definitions_.end()) found = definitions_.find(WithoutComment(name));
  if (found == definitions_.end()) {
    // Blender writes these for a face that has no material.
    if (!read_.empty() && !name.empty() && name != "(null)" && name != "None") {
      context_.Warn(Format("no material library has {}", Quoted(name)));
    }
    return PhongMaterial();
  }
  const Definition& definition = found->second;
  const std::string where =
      Format("material {} of {}", Quoted(name), Quoted(definition.file.filename().native()));
  PhongMaterial material = {.name = found->first};
  absl::Status status = ReadMaps(definition, material);
  if (status.ok()) status = LoseMaps(definition);
  if (!status.ok()) return InContext(where, status);
  status = ReadNumbers(definition.statements, definition.is_from_blender, material);
  if (!status.ok()) {
    KILN_RETURN_IF_ERROR(context_.Lose(Format("{} cannot be read: {}", where, status.message())));
  }
  return material;
}

absl::Status MaterialLibrary::ReadMaps(const Definition& definition, PhongMaterial& material) {
  std::string_view bump_file;
  for (const MapKeyword& known : kMapKeywords) {
    const auto member = known.MapIn(definition.is_from_blender);
    const auto found = definition.statements.find(known.keyword);
    if (found == definition.statements.end() || member == nullptr) continue;
    KILN_ASSIGN_OR_RETURN(MapStatement statement, ParseMapStatement(found->second));
    if (!NamesFile(statement)) continue;
    const bool is_bump = member == &PhongMaterial::bump_map;
    if (material.*member) {
      if (is_bump && statement.file != bump_file) {
        context_.Warn(Format("the relief is that of {}, and not also of {}", Quoted(bump_file),
                             Quoted(statement.file)));
      }
      continue;
    }
    if (!statement.lost_option.empty()) {
      KILN_RETURN_IF_ERROR(context_.Lose(Format("the option {} of {} cannot be applied",
                                                statement.lost_option, Quoted(statement.file))));
    }
    const auto [folder, name] = Locate(definition, statement.file);
    KILN_ASSIGN_OR_RETURN(statement.map.data.image, images_.Find(folder, name, known.transfer));
    material.*member = std::move(statement.map);
    if (is_bump)
      std::tie(bump_file, material.bump_scale) = std::tie(statement.file, statement.bump_scale);
  }
  return absl::OkStatus();
}

absl::Status MaterialLibrary::LoseMaps(const Definition& definition) {
  for (const auto& [keyword, rest] : definition.statements) {
    const auto* known = std::ranges::find(kMapKeywords, keyword, &MapKeyword::keyword);
    // map_aat names no map: it turns on filtering.
    const bool is_lost = known != kMapKeywords.end()
                             ? known->MapIn(definition.is_from_blender) == nullptr
                             : keyword.starts_with("map_") && keyword != "map_aat";
    if (!is_lost) continue;
    KILN_ASSIGN_OR_RETURN(const MapStatement statement, ParseMapStatement(rest));
    if (!NamesFile(statement)) continue;
    const std::string map = Format("the {} map {}", Quoted(keyword), Quoted(statement.file));
    if (const auto [folder, name] = Locate(definition, statement.file);
        FindNamedFile(folder, name)) {
      KILN_RETURN_IF_ERROR(context_.Lose(Format("{} cannot be drawn", map)));
    } else {
      context_.Warn(Format("{} is left out: there is no such file", map));
    }
  }
  return absl::OkStatus();
}

std::pair<std::filesystem::path, std::string_view> MaterialLibrary::Locate(
    const Definition& definition, std::string_view name) const {
  // Exporters write a texture's path from the library, or from the model.
  std::filesystem::path folder = definition.file.parent_path();
  if (!FindNamedFile(folder, name)) folder = model_.parent_path();
  if (!FindNamedFile(folder, name) && name.contains('#')) name = WithoutComment(name);
  return {folder, name};
}

}  // namespace kiln::obj
