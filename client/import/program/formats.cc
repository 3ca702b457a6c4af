#include "client/import/program/formats.h"

#include <algorithm>
#include <array>
#include <string>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include "base/text.h"
#include "client/import/data/assemble.h"
#include "client/import/formats/collada/collada.h"
#include "client/import/formats/gltf/gltf.h"
#include "client/import/formats/obj/obj.h"
#include "client/import/formats/ply/ply.h"
#include "client/import/formats/stl/stl.h"
#include "client/import/formats/urdf/urdf_reader.h"
#include "client/import/formats/usd/usd_reader.h"
#include "client/import/reader/named_file.h"
#include "client/import/reader/reader.h"

namespace kiln {
namespace {

struct ModelFormat {
  std::string_view extension;
  Reader* read;
  // Whether its files name other models. It cannot be a part itself, so parts cannot loop.
  bool has_parts = false;
};

constexpr auto kModelFormats = std::to_array<ModelFormat>({
    {".dae", ReadCollada},
    {".glb", ReadGltf},
    {".gltf", ReadGltf},
    {".obj", ReadObj},
    {".ply", ReadPly},
    {".stl", ReadStl},
    {".urdf", ReadUrdf, true},
    {".usd", ReadUsd},
    {".usda", ReadUsd},
    {".usdc", ReadUsd},
    {".usdz", ReadUsd},
    {".xacro", ReadUrdf, true},
    {".xml", ReadUrdf, true},
});

absl::StatusOr<SourceModel> ReadSource(const std::filesystem::path& path, bool is_part,
                                       LoadContext& context) {
  KILN_ASSIGN_OR_RETURN(const std::string bytes, ReadWholeFile(path, context));
  KILN_RETURN_IF_ERROR(CheckHasContents(bytes));
  const std::string extension = absl::AsciiStrToLower(path.extension().native());
  std::vector<std::string_view> known;
  for (const ModelFormat& format : kModelFormats) {
    if (is_part && format.has_parts) continue;
    known.push_back(format.extension);
    if (format.extension != extension) continue;
    const auto read_part = [&](const auto& part) { return ReadSource(part, true, context); };
    return format.read({path, bytes, read_part}, context);
  }
  return InvalidArgument("its extension {} is not one of {}", Quoted(extension),
                         absl::StrJoin(known, ", "));
}

}  // namespace

absl::StatusOr<ModelFile> ReadAnyModel(const std::filesystem::path& path, LoadContext& context) {
  absl::StatusOr<SourceModel> source = ReadSource(path, /*is_part=*/false, context);
  if (!source.ok()) return WithAdvice(source.status());
  KILN_ASSIGN_OR_RETURN(ModelFile model, Assemble(*std::move(source), context));
  model.warnings = context.Warnings(path.native());
  return model;
}

}  // namespace kiln
