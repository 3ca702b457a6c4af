#include "client/import/formats/obj/material_library.h"

#include <algorithm>
#include <array>
#include <cmath>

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

absl::Status ReadNumbers(const Statements& statements, PhongMaterial& material) {
  const auto number = [&](std::string_view keyword) -> absl::StatusOr<std::optional<float>> {
    KILN_ASSIGN_OR_RETURN(const auto numbers, NumbersOf<1>(statements, keyword));
    return numbers.transform([](const auto& one) { return one.x; });
  };
  KILN_ASSIGN_OR_RETURN(material.diffuse, NumbersOf<3>(statements, "kd"));
  KILN_ASSIGN_OR_RETURN(material.metallic, number("pm"));
  KILN_ASSIGN_OR_RETURN(material.roughness, number("pr"));
  KILN_ASSIGN_OR_RETURN(const auto emission, NumbersOf<3>(statements, "ke"));
  KILN_ASSIGN_OR_RETURN(const auto specular, NumbersOf<3>(statements, "ks"));
  KILN_ASSIGN_OR_RETURN(const auto shininess, number("ns"));
  KILN_ASSIGN_OR_RETURN(const auto illumination, number("illum"));
  KILN_ASSIGN_OR_RETURN(const auto dissolve, number("d"));
  KILN_ASSIGN_OR_RETURN(const auto transparency, number("tr"));
  material.emission = emission.value_or(glm::vec3(0));
  material.specular = specular.value_or(glm::vec3(0));
  if (illumination >= 2) material.shininess = shininess.value_or(0);
  material.opacity = dissolve.value_or(1 - transparency.value_or(0));
  return absl::OkStatus();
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
  Definition* current = nullptr;
  return ForEachStatement(*bytes, [&](std::string_view keyword, std::string_view rest) {
    if (keyword == "newmtl") {
      current = &(definitions_[std::string(rest)] = {.file = file});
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
  if (const absl::Status status = ReadNumbers(definition.statements, material); !status.ok()) {
    KILN_RETURN_IF_ERROR(context_.Lose(Format("{} cannot be read: {}", where, status.message())));
  }
  if (const absl::Status status = ReadMaps(definition, material); !status.ok()) {
    return InContext(where, status);
  }
  return material;
}

absl::Status MaterialLibrary::ReadMaps(const Definition& definition, PhongMaterial& material) {
  if (definition.statements.contains("decal")) {
    KILN_RETURN_IF_ERROR(context_.Lose("a 'decal' map cannot be drawn"));
  }
  for (const auto& [keyword, member, transfer] : kMapKeywords) {
    const auto found = definition.statements.find(keyword);
    if (found == definition.statements.end() || material.*member) continue;
    if (member == &PhongMaterial::specular_map && material.shininess <= 0) continue;
    KILN_ASSIGN_OR_RETURN(MapStatement statement, ParseMapStatement(found->second));
    // Blender writes "." for a texture that has no image.
    if (statement.file.empty() || statement.file == ".") continue;
    if (!statement.lost_option.empty()) {
      KILN_RETURN_IF_ERROR(context_.Lose(Format("the option {} of {} cannot be applied",
                                                statement.lost_option, Quoted(statement.file))));
    }
    // Exporters write a texture's path from the library, or from the model.
    std::filesystem::path folder = definition.file.parent_path();
    std::string_view name = statement.file;
    if (!FindNamedFile(folder, name)) folder = model_.parent_path();
    if (!FindNamedFile(folder, name) && name.contains('#')) name = WithoutComment(name);
    KILN_ASSIGN_OR_RETURN(statement.map.data.image, images_.Find(folder, name, transfer));
    material.*member = std::move(statement.map);
    if (member == &PhongMaterial::bump_map) material.bump_scale = statement.bump_scale;
  }
  return absl::OkStatus();
}

}  // namespace kiln::obj
