// MTL files, and so PhongConverter, through ReadObj.

#include <catch2/generators/catch_generators.hpp>

#include "client/import/formats/obj/obj.h"
#include "client/import/formats/parsing/test_models.h"

namespace kiln::testing {
namespace {

absl::StatusOr<ModelFile> TryPaint(std::string_view material, const LoadOptions& options = {}) {
  WriteFile("mtl/four.png", Png(2, FourColors()));
  WriteFile("mtl/grey.png", Png<uint8_t>(2, {0, 200}, PNG_FORMAT_GRAY));
  return ReadHere(ReadObj, WriteObjSquare("mtl", material), options);
}

ModelFile Paint(std::string_view material) { return Ok(TryPaint(material)); }

TEST_CASE("a texture is found however its name was written") {
  const std::filesystem::path path = WriteFile("mtl/Maps/bois é.png", Png(2, FourColors()));
  const std::string name = GENERATE_REF(
      std::string("Maps/bois é.png"), "Maps\\bois é.png", ".\\maps\\BOIS é.PNG",
      "\"Maps/bois é.png\"", "Maps/bois é.png # wood", "C:\\Users\\Zoë\\Maps\\bois é.png",
      "/home/zoe/model/Maps/bois é.png", "../mtl/Maps/bois é.png", path.string(),
      "Maps/bois \xE9.png", "-blendu on -mm 0 1 Maps/bois é.png -bm 1");
  CAPTURE(name);
  const ModelFile model = Paint("map_Kd " + name + "\nmap_Ke Maps/bois é.png");
  CHECK(model.warnings.empty());
  const MaterialData& material = MaterialOf(model);
  CHECK(material.base_color_map.value().image->pixels == FourColors());
  CHECK(material.base_color_map.value().image == material.emissive_map.value().image);
  CHECK(material.options.emissive == Vec3{1, 1, 1});
}

TEST_CASE("an absent texture is a warning, and an unreadable one a loss") {
  WriteFile("mtl/bad.tga", "not an image");
  const std::string bad = "Kd 1 0 0\nKe 1 1 1\nmap_Kd bad.tga\nmap_Ke bad.tga";
  CheckFails(TryPaint(bad), absl::StatusCode::kInvalidArgument, {"'paint'", "'bad.tga'"});
  for (const ModelFile& model :
       {Ok(TryPaint(bad, {.allow_losses = true})), Paint(Replaced(bad, "bad", "gone"))}) {
    CheckWarns(model, ".tga'");
    CHECK(model.meshes.at(0).color == Vec3{1, 0, 0});
    CHECK_FALSE(model.meshes[0].material);
  }
}

TEST_CASE("what a material would show and cannot is named") {
  const auto [statements, cause] = GENERATE(table<std::string, std::string>({
      {"Kd spectral tin.rfl", "'spectral' is not a number"},
      {"decal four.png", "'decal'"},
      {"refl -type sphere four.png", "'refl' map 'four.png'"},
      {"map_Ps four.png", "'map_ps' map 'four.png'"},
      {"map_Kd -mm 0.5 2 four.png", "-mm of 'four.png'"},
      {"map_Kd four.png\nmap_d -s 2 2 grey.png", "'grey.png' cannot be placed"},
  }));
  CheckFails(TryPaint(statements), absl::StatusCode::kInvalidArgument, {cause});
}

TEST_CASE("Kd tints its map, unless it is black") {
  CHECK(Paint("Kd 0.6 0.6 0.6\nmap_Kd four.png").meshes.at(0).color == Vec3{0.6, 0.6, 0.6});
  CHECK(Paint("Kd .5").meshes.at(0).color == Vec3{0.5, 0.5, 0.5});
  CHECK_FALSE(Paint("map_Kd four.png").meshes.at(0).color);
  CHECK_FALSE(Paint("Kd 0 0 0\nmap_Kd four.png").meshes.at(0).color);
}

TEST_CASE("a map is scaled, moved and clamped") {
  const ModelFile model = Paint("map_Kd -s 2 3 1 -o 0.5 0.25 -clamp on four.png");
  // From the bottom left, where U and V were 0, and with V now from the top.
  CheckNear(model.meshes.at(0).uvs | std::views::join,
            {0.5, 0.75, 2.5, 0.75, 2.5, -2.25, 0.5, -2.25});
  CHECK(MaterialOf(model).base_color_map.value().sampler.address[1] == Sampler::Address::kClamp);
}

TEST_CASE("shading and opacity follow the statements") {
  const std::string shiny = "Ks 0.5 0.5 0.5\nNs 50\n";
  CHECK(Paint(shiny + "illum 1\nd 1\nTr 0.5").materials.empty());
  const MaterialOptions phong = MaterialOf(Paint(shiny + "illum 2\nTr 0.75")).options;
  CHECK(std::tuple(phong.shading, phong.specular, phong.shininess, phong.base_color[3]) ==
        std::tuple(Shading::kBlinnPhong, 0.5F, 50.0F, 0.25F));
  const MaterialOptions metal = MaterialOf(Paint(shiny + "Pm 1\nPr 0.25")).options;
  CHECK(std::tuple(metal.shading, metal.metallic, metal.roughness) ==
        std::tuple(Shading::kMetallicRoughness, 1.0F, 0.25F));
  const ModelFile mapped = Paint("map_Pr grey.png\nmap_Pm -imfchan r four.png");
  CHECK(MaterialOf(mapped).metallic_roughness_map.value().image->pixels ==
        std::vector<Rgba>{
            {255, 0, 255, 255}, {255, 200, 0, 255}, {255, 0, 0, 255}, {255, 200, 128, 255}});
}

TEST_CASE("maps vary a highlight, and ambient light") {
  WriteFile("mtl/half.png", Png<uint8_t>(1, {128}, PNG_FORMAT_GRAY));
  const ModelFile model = Paint("Ks .5\nNs 50\nmap_Ks grey.png\nmap_Ns half.png\nmap_Ka grey.png");
  CHECK(model.warnings.empty());
  const MaterialData& material = MaterialOf(model);
  CHECK(std::tuple(material.options.shading, material.options.specular,
                   material.options.shininess) == std::tuple(Shading::kBlinnPhong, 0.5F, 50.0F));
  CHECK(material.metallic_roughness_map.value().image->pixels ==
        std::vector<Rgba>{{255, 128, 0, 255}, {255, 128, 200, 255}});
  CHECK(material.occlusion_map.value().image->pixels.at(1)[0] == 200);
  CHECK_FALSE(MaterialOf(Paint("map_Ka four.png\nmap_Kd four.png")).occlusion_map);
  CheckWarns(Paint("Ks 1 0.5 0\nNs 50"), "tinted");
}

TEST_CASE("Blender's and Maya's statements mean what they do there") {
  const auto from_blender = [](std::string_view statements) {
    return Paint(
        absl::StrCat("# Blender 4.2.0 MTL File: 'None'\nnewmtl paint\nKs .5\n", statements));
  };
  const ModelFile plain = from_blender("Ns 250\nKa 1 1 1\nNi 1.45\nd 1\nillum 2");
  CHECK(plain.warnings.empty());
  CHECK(MaterialOf(plain).options.shading == Shading::kBlinnPhong);
  const MaterialOptions metal = MaterialOf(from_blender("Ns 562.5\nKa .75\nillum 3")).options;
  CHECK(Vec2{metal.metallic, metal.roughness} == Vec2{0.75, 0.25});
  CHECK(MaterialOf(from_blender("map_Ns grey.png\nmap_refl grey.png"))
            .metallic_roughness_map.value()
            .image->pixels == std::vector<Rgba>{{255, 0, 0, 255}, {255, 200, 200, 255}});
  CHECK(from_blender("Pr .5\nPm 0\nPs 0\nPc 0\nPcr .03\naniso 0\nanisor 0").warnings.empty());
  CHECK(MaterialOf(from_blender("Pr .5\nd 1\nTf 1 1 1")).options.base_color[3] == 0.25);

  CHECK(Paint("illum 4\nKd .5 .5 .5\nKa 0 0 0\nTf 1 1 1\nNi 1").materials.empty());
  CHECK(MaterialOf(Paint("illum 4\nTf .25 .25 .25")).options.base_color[3] == 0.25);
}

TEST_CASE("the files of one load share an image") {
  WriteFile("mtl/four.png", Png(2, FourColors()));
  LoadContext context;
  const auto image_of = [&](std::string_view folder, std::string_view material) {
    const std::filesystem::path path = WriteObjSquare(folder, material);
    const std::string bytes = Ok(ReadWholeFile(path, context));
    return Ok(ReadObj({path, bytes}, context)).materials.at(0).base_color_map.value().image;
  };
  CHECK(image_of("mtl/arm", "map_Kd ../four.png") == image_of("mtl/leg", "map_Kd ..\\FOUR.png"));
}

TEST_CASE("a bump map may hold normals or heights") {
  const Rgba leaning = {218, 128, 218, 255};
  WriteFile("mtl/normals.png", Png<Rgba>(1, {leaning}));
  const MaterialData given = MaterialOf(Paint("map_Bump -bm 0.5 normals.png"));
  CHECK(given.normal_map.value().image->pixels[0] == leaning);
  CHECK(given.options.normal_scale == 0.5);

  // White is 4 pixels high, so this rises by 0.8 to the right and by 0.4 up the image.
  WriteFile("mtl/heights.png", Png<uint8_t>(2, {26, 77, 0, 51}, PNG_FORMAT_GRAY));
  const Rgba made = MaterialOf(Paint("bump heights.png")).normal_map.value().image->pixels[0];
  CHECK(std::abs(((made[0] - 127.5) / (made[2] - 127.5)) + 0.8) < 0.02);
  CHECK(std::abs(((made[1] - 127.5) / (made[2] - 127.5)) + 0.4) < 0.02);
}

TEST_CASE("an alpha map becomes the alpha of the base colour map") {
  WriteFile("mtl/alpha.png", Png<Rgba>(2, {{9, 9, 9, 0}, {9, 9, 9, 200}}));
  const auto [statements, pixels] = GENERATE(table<std::string, std::vector<Rgba>>({
      {"map_Kd four.png\nmap_d grey.png",
       {{255, 0, 0, 0}, {0, 255, 0, 200}, {0, 0, 255, 0}, {128, 128, 128, 200}}},
      {"map_Kd four.png\nmap_d four.png", FourColors()},
      {"map_d alpha.png", {{255, 255, 255, 0}, {255, 255, 255, 200}}},
  }));
  const MaterialData material = MaterialOf(Paint(statements));
  CHECK(material.base_color_map.value().image->pixels == pixels);
  CHECK((material.options.alpha_mode == AlphaMode::kBlend && !material.options.ignore_map_alpha));
}

}  // namespace
}  // namespace kiln::testing
