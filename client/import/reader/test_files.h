// Small model files, written by the tests that read them.

#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <png.h>

#include "client/import/data/assemble.h"
#include "client/import/data/image.h"
#include "client/import/reader/named_file.h"
#include "client/import/reader/reader.h"

namespace kiln::testing {

inline std::filesystem::path WriteFile(std::string_view name, std::string_view bytes) {
  const auto path = std::filesystem::path(std::getenv("TEST_TMPDIR")) / name;
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

// What ReadModelFile gives, from one format's reader in this process. Errors do not name the file.
inline absl::StatusOr<ModelFile> ReadHere(Reader* read, const std::filesystem::path& path,
                                          const LoadOptions& options = {}) {
  LoadContext context(options);
  KILN_ASSIGN_OR_RETURN(const std::string bytes, ReadWholeFile(path, context));
  absl::StatusOr<SourceModel> source = read({path, bytes}, context);
  if (!source.ok()) return WithAdvice(source.status());
  KILN_ASSIGN_OR_RETURN(ModelFile model, Assemble(*std::move(source), context));
  model.warnings = context.Warnings(path.native());
  return model;
}

template <typename Value>
std::string BytesOf(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

inline std::string DataUri(std::string_view type, std::string_view bytes) {
  return absl::StrCat("data:", type, ";base64,", absl::Base64Escape(bytes));
}

// A PNG file of `pixels`, which are laid out as libpng's `format` says.
template <typename Pixel>
std::string Png(uint32_t width, const std::vector<Pixel>& pixels,
                uint32_t format = PNG_FORMAT_RGBA) {
  png_image image = {.version = PNG_IMAGE_VERSION,
                     .width = width,
                     .height = static_cast<uint32_t>(pixels.size() / width),
                     .format = format};
  size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels.data(), 0, nullptr);
  bytes.resize(size);
  return bytes;
}

inline constexpr Rgba kRed = {255, 0, 0, 255};
inline constexpr Rgba kGreen = {0, 255, 0, 255};
inline constexpr Rgba kBlue = {0, 0, 255, 255};
inline constexpr Rgba kGrey = {128, 128, 128, 255};

// Red and green, over blue and grey.
inline std::vector<Rgba> FourColors() { return {kRed, kGreen, kBlue, kGrey}; }

// The corners (1, 0, 0), (0, 2, 0) and (0, 0, 3).
inline std::string TriangleBytes() {
  return BytesOf(std::array<float, 9>{1, 0, 0, 0, 2, 0, 0, 0, 3});
}

// A glTF whose scene is the first of `nodes`. Mesh 0 is the triangle in orange, and mesh 1 is its
// corners as points. `uri` is the buffer's member of that name, with its comma.
inline std::string GltfWithUri(std::string_view nodes, std::string_view uri) {
  return absl::StrCat(R"({"asset": {"version": "2.0"}, "scene": 0, "scenes": [{"nodes": [0]}],
    "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "material": 0}]},
               {"primitives": [{"attributes": {"POSITION": 0}, "mode": 0}]}],
    "materials": [{"pbrMetallicRoughness": {"baseColorFactor": [1, 0.25, 0, 1],
                                            "metallicFactor": 0}}],
    "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}],
    "bufferViews": [{"buffer": 0, "byteLength": 36}],
    "buffers": [{)",
                      uri, R"("byteLength": 36}], "nodes": [)", nodes, "]}");
}

inline std::string Gltf(std::string_view nodes) {
  return GltfWithUri(
      nodes,
      absl::StrCat(R"("uri": ")", DataUri("application/octet-stream", TriangleBytes()), R"(",)"));
}

// The files below hold a square that faces Kiln's -Y, from -1 to 1 in X and Z, with an image
// upright on it. Its corners run from the bottom left.

struct GltfSquare {
  // The members of its material, which is called "paint".
  std::string material;
  // The URIs of textures 0, 1 and so on.
  std::vector<std::string> images;
  // The members of their sampler.
  std::string sampler;
  // More of its primitive's attributes, each after a comma. Accessor 2 holds normals that lean
  // towards +X, and accessor 3 a colour of 0.5, 0.25, 1.
  std::string attributes;
  std::string nodes = R"({"mesh": 0})";

  std::string Text() const {
    std::string data = BytesOf(std::array<float, 12>{-1, -1, 0, 1, -1, 0, 1, 1, 0, -1, 1, 0}) +
                       BytesOf(std::array<float, 8>{0, 1, 1, 1, 1, 0, 0, 0});
    for (const std::array<float, 3> value : {std::array{0.6F, 0.F, 0.8F}, {0.5, 0.25, 1}}) {
      data += BytesOf(std::array{value, value, value, value});
    }
    std::string textures;
    std::string sources;
    for (size_t index = 0; index < images.size(); ++index) {
      const std::string_view comma = index > 0 ? "," : "";
      absl::StrAppend(&textures, comma, R"({"sampler": 0, "source": )", index, "}");
      absl::StrAppend(&sources, comma, R"({"uri": ")", images[index], R"("})");
    }
    return absl::StrCat(
        R"({"asset": {"version": "2.0"}, "scene": 0, "scenes": [{"nodes": [0]}],
        "extensionsUsed": ["KHR_materials_unlit", "KHR_texture_transform",
                           "KHR_materials_emissive_strength"],
        "accessors": [
          {"bufferView": 0, "componentType": 5126, "count": 4, "type": "VEC3"},
          {"bufferView": 0, "componentType": 5126, "count": 4, "type": "VEC2", "byteOffset": 48},
          {"bufferView": 0, "componentType": 5126, "count": 4, "type": "VEC3", "byteOffset": 80},
          {"bufferView": 0, "componentType": 5126, "count": 4, "type": "VEC3", "byteOffset": 128}],
        "bufferViews": [{"buffer": 0, "byteLength": 176}],
        "buffers": [{"byteLength": 176, "uri": ")",
        DataUri("application/octet-stream", data), R"("}],
        "meshes": [{"primitives": [{"mode": 6, "material": 0,
                                    "attributes": {"POSITION": 0, "TEXCOORD_0": 1)",
        attributes, R"(}}]}], "materials": [{"name": "paint")", material.empty() ? "" : ",",
        material, R"(}], "samplers": [{)", sampler, R"(}], "textures": [)", textures,
        R"(], "images": [)", sources, R"(], "nodes": [)", nodes, "]}");
  }
};

// Writes FOLDER/square.obj, and its material "paint" with these statements.
inline std::filesystem::path WriteObjSquare(std::string_view folder, std::string_view material) {
  WriteFile(absl::StrCat(folder, "/paint.mtl"), absl::StrCat("newmtl paint\n", material, "\n"));
  return WriteFile(absl::StrCat(folder, "/square.obj"),
                   "mtllib paint.mtl\nv -1 0 -1\nv 1 0 -1\nv 1 0 1\nv -1 0 1\n"
                   "vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nusemtl paint\nf 1/1 2/2 3/3 4/4\n");
}

struct ColladaSquare {
  // Its effect's technique, in which the texture "picture" is `image`.
  std::string technique = "<lambert><diffuse><color>1 0.25 0 1</color></diffuse></lambert>";
  std::string image = "picture.png";
  std::string asset = "<up_axis>Z_UP</up_axis>";
  std::string positions = "-1 0 -1  1 0 -1  1 0 1  -1 0 1";

  std::string Text() const {
    return absl::StrCat(R"(<?xml version="1.0"?><COLLADA version="1.4.1"><asset>)", asset,
                        R"(</asset>
        <library_images><image id="picture"><init_from>)",
                        image, R"(</init_from></image></library_images>
        <library_effects><effect id="effect"><profile_COMMON><technique sid="common">)",
                        technique, R"(</technique></profile_COMMON></effect></library_effects>
        <library_materials><material id="paint"><instance_effect url="#effect"/></material>
        </library_materials>
        <library_geometries><geometry id="shape"><mesh>
          <source id="xyz"><float_array id="xyz-array" count="12">)",
                        positions, R"(</float_array>
            <technique_common><accessor source="#xyz-array" count="4" stride="3">
              <param name="X" type="float"/><param name="Y" type="float"/>
              <param name="Z" type="float"/></accessor></technique_common></source>
          <source id="uv"><float_array id="uv-array" count="8">0 0 1 0 1 1 0 1</float_array>
            <technique_common><accessor source="#uv-array" count="4" stride="2">
              <param name="S" type="float"/><param name="T" type="float"/>
            </accessor></technique_common></source>
          <vertices id="corners"><input semantic="POSITION" source="#xyz"/></vertices>
          <polylist count="1" material="slot">
            <input semantic="VERTEX" source="#corners" offset="0"/>
            <input semantic="TEXCOORD" source="#uv" offset="0" set="0"/>
            <vcount>4</vcount><p>0 1 2 3</p></polylist>
        </mesh></geometry></library_geometries>
        <library_visual_scenes><visual_scene id="scene"><node id="square">
          <instance_geometry url="#shape"><bind_material><technique_common>
            <instance_material symbol="slot" target="#paint"/>
          </technique_common></bind_material></instance_geometry>
        </node></visual_scene></library_visual_scenes>
        <scene><instance_visual_scene url="#scene"/></scene></COLLADA>)");
  }
};

inline constexpr std::string_view kColladaTextured =
    R"(<lambert><diffuse><texture texture="picture" texcoord="UVSET1"/></diffuse></lambert>)";

inline std::string PlySquare(std::string_view image) {
  return absl::StrCat("ply\nformat ascii 1.0\ncomment TextureFile ", image,
                      "\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\n"
                      "property float s\nproperty float t\nelement face 1\n"
                      "property list uchar int vertex_indices\nend_header\n"
                      "-1 0 -1 0 0\n1 0 -1 1 0\n1 0 1 1 1\n-1 0 1 0 1\n4 0 1 2 3\n");
}

}  // namespace kiln::testing
