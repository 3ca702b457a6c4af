#include "client/import/formats/gltf/document.h"

#include <algorithm>
#include <array>

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include "base/text.h"
#include "client/import/formats/gltf/meshopt.h"
#include "client/import/formats/parsing/byte_reader.h"
#include "client/import/reader/named_file.h"

namespace kiln::gltf {
namespace {

constexpr auto kKnownExtensions = std::to_array<std::string_view>({
    "EXT_mesh_gpu_instancing",
    "EXT_meshopt_compression",
    "EXT_texture_webp",
    "KHR_draco_mesh_compression",
    "KHR_materials_anisotropy",
    "KHR_materials_clearcoat",
    "KHR_materials_diffuse_transmission",
    "KHR_materials_dispersion",
    "KHR_materials_emissive_strength",
    "KHR_materials_ior",
    "KHR_materials_iridescence",
    "KHR_materials_pbrSpecularGlossiness",
    "KHR_materials_sheen",
    "KHR_materials_specular",
    "KHR_materials_transmission",
    "KHR_materials_unlit",
    "KHR_materials_volume",
    "KHR_mesh_quantization",
    "KHR_meshopt_compression",
    "KHR_node_visibility",
    "KHR_texture_basisu",
    "KHR_texture_transform",
    // These say nothing of the shapes and surfaces that a file starts with.
    "EXT_instance_features",
    "EXT_lights_image_based",
    "EXT_mesh_features",
    "EXT_mesh_manifold",
    "EXT_structural_metadata",
    "FB_ngon_encoding",
    "KHR_animation_pointer",
    "KHR_interactivity",
    "KHR_lights_punctual",
    "KHR_materials_variants",
    "KHR_node_hoverability",
    "KHR_node_selectability",
    "KHR_xmp",
    "KHR_xmp_json_ld",
    "MSFT_lod",
});

struct Chunks {
  std::string_view json;
  std::optional<std::string_view> binary;
};

absl::StatusOr<std::string_view> TakeChunk(ByteReader& reader) {
  const auto size_bytes = reader.Take<uint32_t>();
  reader.Take<uint32_t>();  // Its type.
  const std::string_view chunk = reader.TakeBytes(size_bytes);
  if (reader.is_cut_short()) {
    return InvalidArgument("it is cut short: a chunk of the GLB runs past its end");
  }
  return chunk;
}

absl::StatusOr<Chunks> SplitGlb(std::string_view bytes) {
  ByteReader reader(bytes);
  const auto [magic, version, size_bytes] = reader.Take<std::array<uint32_t, 3>>();
  if (!reader.is_cut_short() && version != 2) {
    return InvalidArgument("it is a GLB of version {}, and only glTF 2 is read", version);
  }
  KILN_ASSIGN_OR_RETURN(const std::string_view json, TakeChunk(reader));
  const std::string_view rest = reader.rest();
  // Some exporters pad the JSON with zeros, some leave the padding out of its length, and some do
  // not pad it.
  Chunks chunks = {.json = json.substr(0, json.find_last_not_of('\0') + 1)};
  for (const size_t padding : {size_t{0}, -json.size() % 4}) {
    if (rest.size() < padding + 8 || rest.substr(padding + 4, 3) != "BIN") continue;
    reader.TakeBytes(padding);
    KILN_ASSIGN_OR_RETURN(chunks.binary, TakeChunk(reader));
    break;
  }
  return chunks;
}

}  // namespace

absl::StatusOr<Document> Document::Open(const SourceFile& file, LoadContext& context) {
  Chunks chunks = {.json = file.bytes};
  if (file.bytes.starts_with("glTF")) {
    KILN_ASSIGN_OR_RETURN(chunks, SplitGlb(file.bytes));
  }
  Document document(file, context);
  document.binary_ = chunks.binary;
  KILN_ASSIGN_OR_RETURN(document.json_,
                        JsonTree::Parse(absl::StripPrefix(chunks.json, "\xEF\xBB\xBF")));

  const Json root = document.root();
  const std::string_view version = root["asset"]["version"].Text();
  if (!version.starts_with('2')) {
    return InvalidArgument("its asset.version is {}, and only glTF 2 is read", Quoted(version));
  }
  for (const Json required : root["extensionsRequired"].Elements()) {
    if (IsKnownExtension(required.Text())) continue;
    KILN_RETURN_IF_ERROR(context.Lose(
        Format("it requires the extension {}, which Kiln lacks", Quoted(required.Text()))));
  }
  for (const Json used : root["extensionsUsed"].Elements()) {
    if (IsKnownExtension(used.Text())) continue;
    context.Warn(Format("it is read without the extension {}", Quoted(used.Text())));
  }
  return document;
}

absl::StatusOr<std::string_view> Document::BytesOf(Json view) {
  Json packed = view.Extension("KHR_meshopt_compression");
  if (!packed) packed = view.Extension("EXT_meshopt_compression");
  if (!packed) return RangeOf(view);
  if (!decoded_.contains(view.identity())) {
    KILN_ASSIGN_OR_RETURN(const std::string_view bytes, RangeOf(packed));
    KILN_ASSIGN_OR_RETURN(decoded_[view.identity()], DecodeMeshopt(packed, bytes, *context_));
  }
  return decoded_[view.identity()];
}

std::string Document::FileNameOf(std::string_view uri) const {
  // Not every exporter escapes a % in a name.
  const std::string name = DecodeUri(uri);
  return name == uri || FindNamedFile(folder_, name) || !FindNamedFile(folder_, uri)
             ? name
             : std::string(uri);
}

absl::StatusOr<std::string_view> Document::ReadBuffer(Json buffer) {
  const Json uri = buffer["uri"];
  if (!uri) {
    if (binary_) return *binary_;
    return buffer.Fail("has no uri, and there is no binary chunk of a GLB");
  }
  if (IsDataUri(uri.Text())) {
    KILN_ASSIGN_OR_RETURN(decoded_[buffer.identity()], DecodeDataUri(uri));
    return decoded_[buffer.identity()];
  }
  const std::string name = FileNameOf(uri.Text());
  const std::optional<std::filesystem::path> path = FindNamedFile(folder_, name);
  if (!path) return buffer.Fail(Format("is in {}, and there is no such file", Quoted(name)));
  const auto [entry, is_new] = files_.try_emplace(*path);
  if (is_new) {
    absl::StatusOr<std::string> bytes = ReadWholeFile(*path, *context_);
    if (!bytes.ok()) return InContext(Quoted(name), bytes.status());
    if (const absl::Status status = CheckHasContents(*bytes); !status.ok()) {
      return InContext(Quoted(name), status);
    }
    entry->second = *std::move(bytes);
  }
  return entry->second;
}

absl::StatusOr<std::string_view> Document::RangeOf(Json view) {
  const Json buffer = Find("buffers", view["buffer"]);
  const uint64_t offset = view["byteOffset"].Count(0);
  const uint64_t size_bytes = view["byteLength"].Count();
  KILN_RETURN_IF_ERROR(view.status());
  if (!known_.contains(buffer.identity())) {
    KILN_ASSIGN_OR_RETURN(known_[buffer.identity()], ReadBuffer(buffer));
  }
  const std::string_view bytes = known_[buffer.identity()];
  if (offset + size_bytes <= bytes.size()) return bytes.substr(offset, size_bytes);
  return view.Fail(Format("ends at byte {} of a buffer of {}, which may be cut short",
                          offset + size_bytes, bytes.size()));
}

bool IsKnownExtension(std::string_view name) {
  return std::ranges::contains(kKnownExtensions, name);
}

bool IsDataUri(std::string_view uri) { return absl::StartsWithIgnoreCase(uri, "data:"); }

absl::StatusOr<std::string> DecodeDataUri(Json uri) {
  const std::string_view text = uri.Text();
  const size_t comma = text.find(',');
  if (comma == std::string_view::npos) return uri.Fail("is a data URI with no comma");
  const std::string_view data = text.substr(comma + 1);
  if (!absl::EndsWithIgnoreCase(text.substr(0, comma), ";base64")) return DecodeUri(data);
  std::string bytes;
  if (absl::Base64Unescape(data, &bytes) || absl::Base64Unescape(DecodeUri(data), &bytes)) {
    return bytes;
  }
  return uri.Fail("is not base64");
}

}  // namespace kiln::gltf
