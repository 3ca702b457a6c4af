// Materials and their images, through ReadModelFile.

#include <absl/strings/str_replace.h>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <catch2/matchers/catch_matchers_vector.hpp>

#include "client/import/formats/assimp/scene_reader.h"
#include "client/import/reader/test_files.h"
#include "tests/status_matchers.h"

namespace kiln {
namespace {

using testing::ColladaSquare;
using testing::FourColors;
using testing::GltfSquare;
using testing::Ok;
using testing::Png;
using testing::WriteFile;

using Color = std::array<float, 3>;

std::string Embedded(const Rgba& color) {
  return testing::DataUri("image/png", Png<Rgba>(1, {color}));
}

ModelFile ReadSquare(const GltfSquare& square) {
  return Ok(testing::ReadHere(ReadThroughAssimp, WriteFile("gltf square/a.gltf", square.Text())));
}

ModelFile ReadSquare(const ColladaSquare& square) {
  return Ok(testing::ReadHere(ReadThroughAssimp, WriteFile("dae square/a.dae", square.Text())));
}

ModelFile ReadObjSquare(std::string_view material) {
  return Ok(testing::ReadHere(ReadThroughAssimp, testing::WriteObjSquare("obj square", material)));
}

const MaterialData& MaterialOf(const ModelFile& model) {
  return model.materials.at(model.meshes.at(0).material.value());
}

void CheckWarns(const ModelFile& model, const std::string& text) {
  REQUIRE(model.warnings.size() == 1);
  CHECK_THAT(model.warnings[0], Catch::Matchers::ContainsSubstring(text));
}

TEST_CASE("a glTF material keeps its factors, maps and sampler") {
  const ModelFile model = ReadSquare(GltfSquare{
      .material = R"("pbrMetallicRoughness": {
            "baseColorFactor": [1, 0.5, 0, 0.75], "metallicFactor": 0.25, "roughnessFactor": 0.5,
            "baseColorTexture": {"index": 0}, "metallicRoughnessTexture": {"index": 1}},
          "normalTexture": {"index": 2, "scale": 2}, "emissiveTexture": {"index": 0},
          "emissiveFactor": [0, 0.5, 1], "alphaMode": "MASK", "alphaCutoff": 0.125,
          "extensions": {"KHR_materials_emissive_strength": {"emissiveStrength": 4}})",
      .images = {Embedded(testing::kRed), Embedded(testing::kGreen), Embedded(testing::kBlue)},
      .sampler = R"("wrapS": 33071, "wrapT": 33648, "magFilter": 9728)"});
  CHECK(model.warnings.empty());
  CHECK(model.meshes[0].color == Color{1, 0.5, 0});
  const MaterialData& material = MaterialOf(model);
  CHECK(material.options.shading == Shading::kMetallicRoughness);
  CHECK(std::array{material.options.metallic, material.options.roughness,
                   material.options.base_color[3], material.options.alpha_cutoff,
                   material.options.normal_scale} ==
        std::array<float, 5>{0.25, 0.5, 0.75, 0.125, 2});
  CHECK(material.options.emissive == Color{0, 2, 4});
  const MapData& base = material.base_color_map.value();
  CHECK(base.image->pixels[0] == testing::kRed);
  CHECK(base.sampler.address ==
        std::array{Sampler::Address::kClamp, Sampler::Address::kMirror, Sampler::Address::kRepeat});
  CHECK(base.sampler.filter == Sampler::Filter::kNearest);
  CHECK(material.metallic_roughness_map.value().image->pixels[0] == testing::kGreen);
  CHECK(material.normal_map.value().image->pixels[0] == testing::kBlue);
  CHECK(material.emissive_map.value().image == base.image);
}

TEST_CASE("glTF's alpha counts only where its mode says so") {
  const std::string faint = R"("pbrMetallicRoughness": {"baseColorFactor": [1, 1, 1, 0.25]})";
  CHECK(MaterialOf(ReadSquare(GltfSquare{.material = faint})).options.alpha_cutoff == 0);
  const ModelFile blended = ReadSquare(GltfSquare{.material = faint + R"(,"alphaMode": "BLEND")"});
  CHECK(MaterialOf(blended).options.base_color[3] == 0.25);
  CHECK(MaterialOf(blended).options.alpha_mode == AlphaMode::kBlend);
  CHECK(blended.warnings.empty());
}

TEST_CASE("a texture transform goes into the UVs") {
  const ModelFile model = ReadSquare(GltfSquare{
      .material = R"("pbrMetallicRoughness": {"baseColorTexture": {"index": 0, "extensions": {
            "KHR_texture_transform": {"offset": [0.25, 1], "rotation": 0.6435011, "scale": [5, 10]}
          }}}, "normalTexture": {"index": 1})",
      .images = {Embedded(testing::kRed), Embedded(testing::kBlue)}});
  // The angle's cosine is 0.8 and its sine 0.6, so U goes to 4, -3 and V to 6, 8.
  CHECK_THAT(std::vector(std::from_range, model.meshes.at(0).uvs | std::views::join),
             Catch::Matchers::Approx<float>({6.25, 9, 10.25, 6, 4.25, -2, 0.25, 1}).margin(1e-5));
  CHECK_FALSE(MaterialOf(model).normal_map);
  CheckWarns(model, "UVs or transform differ");
}

TEST_CASE("a texture is found however its name was written") {
  const std::filesystem::path path = WriteFile("obj square/Maps/bois é.png", Png(2, FourColors()));
  const std::string name = GENERATE_REF(
      std::string("Maps/bois é.png"), "Maps\\bois é.png", ".\\maps\\BOIS é.PNG",
      "\"Maps/bois é.png\"", "Maps/bois é.png \r", "C:\\Users\\Zoë\\Maps\\bois é.png",
      "/home/zoe/model/Maps/bois é.png", "../obj square/Maps/bois é.png", path.string());
  CAPTURE(name);
  const ModelFile model = ReadObjSquare("map_Kd " + name + "\nmap_Ke Maps/bois é.png");
  CHECK(model.warnings.empty());
  const MaterialData& material = MaterialOf(model);
  CHECK(material.base_color_map.value().image->pixels == FourColors());
  CHECK(material.base_color_map.value().image == material.emissive_map.value().image);
  CHECK(material.options.emissive == Color{1, 1, 1});
}

TEST_CASE("glTF and COLLADA name their textures by URI") {
  for (const std::string folder : {"gltf square", "dae square"}) {
    WriteFile(folder + "/bois é.png", Png(2, FourColors()));
  }
  const std::string uri = "bois%20%C3%A9.png";
  CHECK(MaterialOf(ReadSquare(GltfSquare{.material = R"("emissiveTexture": {"index": 0})",
                                         .images = {uri}}))
            .emissive_map);
  CHECK(MaterialOf(ReadSquare(ColladaSquare{.technique = std::string(testing::kColladaTextured),
                                            .image = "file:///C:/art/" + uri}))
            .base_color_map);
}

TEST_CASE("a texture that cannot be read is a warning, and the colour stays") {
  WriteFile("obj square/old.tga", "not an image");
  const auto [name, cause] = GENERATE(table<std::string, std::string>({
      {"gone.png", "'gone.png' is left out: there is no such file"},
      {"old.tga", "'old.tga' is left out: it is neither PNG nor JPEG"},
  }));
  const ModelFile model =
      ReadObjSquare(absl::StrCat("Kd 1 0 0\nKe 1 1 1\nmap_Kd ", name, "\nmap_Ke ", name));
  CheckWarns(model, cause);
  CHECK(model.meshes.at(0).color == Color{1, 0, 0});
  CHECK_FALSE(model.meshes[0].material);
}

TEST_CASE("a mesh without UVs does without its textures") {
  WriteFile("obj square/four.png", Png(2, FourColors()));
  testing::WriteObjSquare("obj square", "map_Kd four.png");
  const ModelFile model = Ok(testing::ReadHere(
      ReadThroughAssimp,
      WriteFile("obj square/bare.obj",
                "mtllib PAINT.MTL \nusemtl paint\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")));
  CheckWarns(model, "no UVs");
  CHECK(model.materials.empty());
}

TEST_CASE("an OBJ's Kd tints its map, unless it is absent or black") {
  WriteFile("obj square/four.png", Png(2, FourColors()));
  CHECK(ReadObjSquare("Kd 1 0.5 0\nmap_Kd four.png").meshes.at(0).color == Color{1, 0.5, 0});
  CHECK_FALSE(ReadObjSquare("map_Kd four.png").meshes.at(0).color);
  CHECK_FALSE(ReadObjSquare("Kd 0 0 0\nmap_Kd four.png").meshes.at(0).color);
  CheckWarns(ReadObjSquare("map_Kd -s 2 2 1 four.png"), "-s and -o in 'paint.mtl'");
}

TEST_CASE("an OBJ's shading follows its statements") {
  const std::string shiny = "Ks 0.5 0.5 0.5\nNs 50\n";
  CHECK(ReadObjSquare(shiny + "illum 1").materials.empty());
  const MaterialData phong = MaterialOf(ReadObjSquare(shiny + "illum 2"));
  CHECK(std::tuple(phong.options.shading, phong.options.specular, phong.options.shininess) ==
        std::tuple(Shading::kBlinnPhong, 0.5F, 50.0F));
  const MaterialData metal = MaterialOf(ReadObjSquare(shiny + "Pm 1\nPr 0.25"));
  CHECK(std::tuple(metal.options.shading, metal.options.metallic, metal.options.roughness) ==
        std::tuple(Shading::kMetallicRoughness, 1.0F, 0.25F));
}

TEST_CASE("an OBJ's bump map is taken if it holds normals") {
  WriteFile("obj square/normals.png", Png<Rgba>(1, {{128, 128, 255, 255}}));
  WriteFile("obj square/heights.png", Png<Rgba>(1, {testing::kGrey}));
  CHECK(MaterialOf(ReadObjSquare("norm normals.png")).normal_map);
  CHECK(MaterialOf(ReadObjSquare("map_Bump -bm 0.5 normals.png")).options.normal_scale == 0.5);
  CheckWarns(ReadObjSquare("map_Bump heights.png"), "'heights.png', which holds heights");
}

TEST_CASE("an alpha map becomes the alpha of the base colour map") {
  WriteFile("obj square/four.png", Png(2, FourColors()));
  WriteFile("obj square/grey.png", Png<uint8_t>(2, {0, 200}, PNG_FORMAT_GRAY));
  WriteFile("obj square/alpha.png", Png<Rgba>(2, {{9, 9, 9, 0}, {9, 9, 9, 200}}));
  const auto [statements, pixels] = GENERATE(table<std::string, std::vector<Rgba>>({
      {"map_Kd four.png\nmap_d grey.png",
       {{255, 0, 0, 0}, {0, 255, 0, 200}, {0, 0, 255, 0}, {128, 128, 128, 200}}},
      {"map_Kd four.png\nmap_d four.png", FourColors()},
      {"map_d alpha.png", {{255, 255, 255, 0}, {255, 255, 255, 200}}},
  }));
  const MaterialData material = MaterialOf(ReadObjSquare(statements));
  CHECK(material.base_color_map.value().image->pixels == pixels);
  CHECK((material.options.alpha_mode == AlphaMode::kBlend && !material.options.ignore_map_alpha));
}

TEST_CASE("a COLLADA effect gives its maps, or is unlit") {
  WriteFile("dae square/picture.png", Png(2, FourColors()));
  const ModelFile mapped = ReadSquare(ColladaSquare{
      .technique = absl::StrReplaceAll(
          R"(<lambert><emission>@</emission><diffuse>@</diffuse><transparent>@</transparent></lambert>
             <extra><technique profile="FCOLLADA"><bump>@</bump></technique></extra>)",
          {{"@", R"(<texture texture="picture" texcoord="UVMap"/>)"}})});
  const MaterialData& material = MaterialOf(mapped);
  CHECK((material.base_color_map && material.emissive_map && material.normal_map));
  CHECK((material.options.alpha_mode == AlphaMode::kBlend && !material.options.ignore_map_alpha));
  CHECK(mapped.meshes[0].color == Color{1, 1, 1});

  const ModelFile unlit = ReadSquare(ColladaSquare{
      .technique = "<constant><emission><color>0 1 0 1</color></emission></constant>"});
  CHECK(MaterialOf(unlit).options.shading == Shading::kUnlit);
  CHECK(unlit.meshes[0].color == Color{0, 1, 0});
}

}  // namespace
}  // namespace kiln
