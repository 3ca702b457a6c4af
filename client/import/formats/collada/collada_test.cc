#include "client/import/formats/collada/collada.h"

#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "client/import/formats/parsing/test_models.h"

namespace kiln::testing {
namespace {

constexpr std::string_view kInstance = R"(<instance_geometry url="#shape">)";

absl::StatusOr<ModelFile> Read(std::string_view bytes, const LoadOptions& options = {}) {
  WriteFile("dae/picture.png", Png(2, FourColors()));
  return ReadHere(ReadCollada, WriteFile("dae/a.dae", bytes), options);
}

ModelFile Shaded(std::string_view technique) {
  return Ok(Read(ColladaSquare{.technique = std::string(technique)}.Text()));
}

std::string Source(std::string_view id, std::string_view array, int stride,
                   std::string_view values) {
  return Format(R"(<source id="{0}"><{1}>{3}</{1}><technique_common><accessor stride="{2}"/>
                   </technique_common></source>)",
                id, array, stride, values);
}

// A <geometry> whose primitives index its positions alone.
std::string Geometry(std::string_view id, std::string_view positions,
                     std::string_view kind = "triangles", std::string_view lists = "<p>0 1 2</p>") {
  return Format(R"(<library_geometries><geometry id="{0}"><mesh>{1}
      <vertices id="v"><input semantic="POSITION" source="#xyz"/></vertices>
      <{2}><input semantic="VERTEX" source="#v"/>{3}</{2}></mesh></geometry></library_geometries>)",
                id, Source("xyz", "float_array", 3, positions), kind, lists);
}

std::string SceneOf(std::string_view libraries, std::string_view nodes) {
  return Format(R"(<COLLADA><asset><up_axis>Z_UP</up_axis></asset>{}<library_visual_scenes>
      <visual_scene>{}</visual_scene></library_visual_scenes></COLLADA>)",
                libraries, nodes);
}

std::string OneTriangle() { return Geometry("g", "1 0 0  0 2 0  0 0 3"); }

TEST_CASE("COLLADA's up axis becomes Z, and its unit metres") {
  const auto [asset, positions] = GENERATE(table<std::string, std::string>({
      {"<up_axis>Z_UP</up_axis>", "0 -3 0  1 -3 0  1 -3 2  0 -3 2"},
      {"<up_axis>Y_UP</up_axis>", "0 0 3  1 0 3  1 2 3  0 2 3"},
      {"<up_axis>X_UP</up_axis>", "0 0 3  0 -1 3  2 -1 3  2 0 3"},
      {R"(<unit meter="0,5"/>)", "0 0 6  2 0 6  2 4 6  0 4 6"},
  }));
  CAPTURE(asset);
  for (const std::string& bytes :
       AsSaved(ColladaSquare{.asset = asset, .positions = positions}.Text())) {
    const ModelFile model = Ok(Read(bytes));
    CheckCorners(model, {0, -3, 0, 1, -3, 0, 1, -3, 2, 0, -3, 0, 1, -3, 2, 0, -3, 2});
    CHECK(model.nodes.back().name == "square");
    CHECK(model.nodes.back().transform.quat_wxyz == QuatWxyz{1, 0, 0, 0});
    CHECK(model.meshes[0].color == Vec3{1, 0.25, 0});
  }
}

TEST_CASE("each kind of primitive covers its area") {
  const auto [kind, lists, area] = GENERATE(table<std::string, std::string, double>({
      {"triangles", "<p>0 1 2 <!-- and --> 0 2 3</p>", 16},
      {"polylist", "<vcount>3 4</vcount><p>4 5 6 0 1 2 3</p>", 16.5},
      {"polygons", "<p>0 1 2 3</p><p>4 5 6</p>", 16.5},
      {"polygons", "<ph><p>0 1 2 3</p><h>4 5 6</h></ph>", 15.5},
      {"tristrips", "<p>0 1 3 2</p>", 16},
      {"trifans", "<p>4 0 1 2 3 0</p>", 16},
  }));
  const std::string geometry =
      Geometry("g", "0 0 0  4 0 0  4 4 0  0 4 0  1 1 0  2 1 0  1 2 0", kind, lists);
  CheckCovers(Ok(Read(SceneOf(geometry, R"(<node><instance_geometry url="#g"/></node>)"))), area);
}

TEST_CASE("a node's transforms apply from the last") {
  const auto [transforms, corners] = GENERATE(table<std::string, std::vector<float>>({
      {"<translate>5 0 0</translate><rotate>0 0 1 90</rotate><scale>2 1 1</scale>",
       {5, 2, 0, 3, 0, 0, 5, 0, 3}},
      {"<matrix>0 -1 0 5  2 0 0 0  0 0 1 0  0 0 0 1</matrix>", {5, 2, 0, 3, 0, 0, 5, 0, 3}},
      {"<lookat>0 -5 0  0 0 0  0 0 1</lookat>", {1, -5, 0, 0, -5, 2, 0, -8, 0}},
      {"<skew>45  0 1 0  1 0 0</skew>", {1, 0, 0, 2, 2, 0, 0, 0, 3}},
  }));
  const std::string node = Format(R"(<node>{}<instance_geometry url="#g"/></node>)", transforms);
  CheckCorners(Ok(Read(SceneOf(OneTriangle(), node))), corners);
}

TEST_CASE("instances share their mesh, and a file with none shows its geometries") {
  const std::string part =
      R"(<library_nodes><node id="part"><instance_geometry url="#g"/></node></library_nodes>)";
  const ModelFile model = Ok(Read(SceneOf(OneTriangle() + part, R"(
      <node><instance_node url="#part"/></node>
      <node><translate>0 0 1</translate><instance_node url="#part"/></node>)")));
  CHECK(model.meshes.size() == 1);
  CheckCorners(model, {1, 0, 0, 0, 2, 0, 0, 0, 3, 1, 0, 1, 0, 2, 1, 0, 0, 4});

  const ModelFile library = Ok(Read(SceneOf(OneTriangle(), "")));
  CheckCorners(library, {1, 0, 0, 0, 2, 0, 0, 0, 3});
  CheckWarns(library, "its scene shows nothing");
}

TEST_CASE("a skin takes the pose of its joints, over its morph") {
  const std::string controllers = Format(
      R"(<library_controllers>
      <controller id="morph"><morph source="#g">{}{}<targets>
        <input semantic="MORPH_TARGET" source="#targets"/>
        <input semantic="MORPH_WEIGHT" source="#weights"/></targets></morph></controller>
      <controller id="skin"><skin source="#morph">
        <bind_shape_matrix>2 0 0 0  0 2 0 0  0 0 2 0  0 0 0 1</bind_shape_matrix>{}{}{}
        <joints><input semantic="JOINT" source="#joints"/>
          <input semantic="INV_BIND_MATRIX" source="#binds"/></joints>
        <vertex_weights><input semantic="JOINT" offset="0"/>
          <input semantic="WEIGHT" source="#weights" offset="1"/>
          <vcount>1 2 1</vcount><v>0 0  0 1 1 1  1 0</v></vertex_weights></skin></controller>
      </library_controllers>)",
      Source("targets", "IDREF_array", 1, "tall"), Source("weights", "float_array", 1, "0.5"),
      Source("joints", "Name_array", 1, "hip knee"), Source("weights", "float_array", 1, "1 0.5"),
      Source("binds", "float_array", 16,
             "1 0 0 0  0 1 0 0  0 0 1 0  0 0 0 1    1 0 0 0  0 1 0 -1  0 0 1 0  0 0 0 1"));
  // The knee was bound 1 along Y, and is now 5 along it. The skin's own node does not count.
  const std::string nodes = R"(
      <node sid="knee"><translate>9 9 9</translate></node>
      <node id="root" sid="hip"><translate>10 0 0</translate>
        <node sid="knee"><translate>0 5 0</translate></node></node>
      <node><translate>7 7 7</translate>
        <instance_controller url="#skin"><skeleton>#root</skeleton></instance_controller></node>)";
  const std::string tall = Geometry("tall", "1 0 0  0 2 0  0 0 5");
  CheckCorners(Ok(Read(SceneOf(OneTriangle() + tall + controllers, nodes))),
               {12, 0, 0, 10, 6, 0, 10, 4, 8});
}

TEST_CASE("an effect gives its maps, or is unlit") {
  const ModelFile mapped = Shaded(Replaced(
      R"(<lambert><emission>@</emission><diffuse>@</diffuse><transparent>@</transparent></lambert>
         <extra><technique profile="FCOLLADA"><bump>@</bump></technique></extra>)",
      "@", R"(<texture texture="picture" texcoord="UVMap"/>)"));
  const MaterialData& material = MaterialOf(mapped);
  CHECK((material.base_color_map && material.emissive_map && material.normal_map));
  CHECK((material.options.alpha_mode == AlphaMode::kBlend && !material.options.ignore_map_alpha));

  const ModelFile unlit =
      Shaded("<constant><emission><color>0 1 0 1</color></emission></constant>");
  CHECK(MaterialOf(unlit).options.shading == Shading::kUnlit);
  CHECK(unlit.meshes[0].color == Vec3{0, 1, 0});
}

TEST_CASE("a texture has its sampler, its placement and its set of UVs") {
  WriteFile("dae/bois é.png", Png<Rgba>(1, {kBlue}));
  std::string text = ColladaSquare{.technique = R"(
      <newparam sid="surface"><surface><init_from>picture</init_from></surface></newparam>
      <newparam sid="sampler"><sampler2D><source>surface</source><wrap_s>CLAMP</wrap_s>
        <wrap_t>MIRROR</wrap_t><magfilter>NEAREST</magfilter></sampler2D></newparam>
      <phong><diffuse><texture texture="sampler" texcoord="paint"><extra><technique profile="MAYA">
        <repeatU>2</repeatU></technique></extra></texture></diffuse></phong>)",
                                   .image = "file:///C:/art/bois%20%C3%A9.png"}
                         .Text();
  text =
      Replaced(text, "<vcount>", R"(<input semantic="TEXCOORD" source="#xyz" set="3"/><vcount>)");
  text = Replaced(text, R"(target="#paint"/>)", R"(target="#paint">
      <bind_vertex_input semantic="paint" input_set="3"/></instance_material>)");
  const ModelFile model = Ok(Read(text));
  const MapData& map = MaterialOf(model).base_color_map.value();
  CHECK(map.image->pixels[0] == kBlue);
  CHECK(map.sampler.address ==
        std::array{Sampler::Address::kClamp, Sampler::Address::kMirror, Sampler::Address::kRepeat});
  CHECK(map.sampler.filter == Sampler::Filter::kNearest);
  CheckNear(model.meshes[0].uvs | std::views::join, {-2, 1, 2, 1, 2, 1, -2, 1});
}

TEST_CASE("opacity follows its mode") {
  const auto [mode, color, factor, opacity] =
      GENERATE(table<std::string, std::string, float, float>({
          {"A_ONE", "0 0 0 0.5", 0.5, 0.25},
          {"A_ZERO", "0 0 0 0.5", 0.5, 0.75},
          {"RGB_ZERO", "0.25 0.25 0.25 1", 1, 0.75},
          {"RGB_ONE", "0.25 0.25 0.25 1", 1, 0.25},
          {"RGB_ZERO", "1 1 1 1", 1, 1},
          {"A_ONE", "1 1 1 1", 0, 1},
      }));
  const ModelFile model = Shaded(Format(
      R"(<newparam sid="share"><float>{}</float></newparam><constant>
         <transparent opaque="{}"><color>{}</color></transparent>
         <transparency><param ref="share"/></transparency></constant>)",
      factor, mode, color));
  CHECK(MaterialOf(model).options.base_color[3] == opacity);
}

TEST_CASE("a bad COLLADA file is refused, with the cause") {
  const std::string text = ColladaSquare().Text();
  const auto before_instance = [&](const std::string& more) {
    return Replaced(text, kInstance, more + std::string(kInstance));
  };
  std::string deep;
  std::string doubling;
  for (int level = 0; level < 100000; ++level) deep += "<node>";
  for (int level = 0; level < 40; ++level) {
    doubling +=
        Format(R"(<node id="n{0}"><instance_node url="#n{1}"/><instance_node url="#n{1}"/></node>)",
               level, level + 1);
  }
  const auto [bytes, cause] = GENERATE_REF(table<std::string, std::string>({
      {text.substr(0, text.size() - 20), "as COLLADA"},
      {"<svg/>", "not COLLADA"},
      {before_instance(R"(<instance_node url="#square"/>)"), "'square'"},
      {before_instance(deep), "levels of nesting"},
      {before_instance(doubling + R"(<node id="n40"/>)"), "nodes"},
      {before_instance(R"(<instance_node url="other.dae#door"/>)"), "'other.dae#door'"},
      {before_instance("<translate>1 2</translate>"), "<translate> has 2 numbers, but needs 3"},
      {Replaced(text, "0 1 2 3", "0 1 2 9"), "row 9 of <source> 'xyz', which has 4"},
      {Replaced(text, "0 1 2 3", "0 1 2"), "3 of its 4 corners"},
      {Replaced(text, "profile_COMMON", "profile_GLSL"), "no <profile_COMMON>"},
  }));
  CheckFails(Read(bytes), absl::StatusCode::kInvalidArgument, {cause});
}

TEST_CASE("COLLADA's specular map is read, and its reflection map is a loss") {
  const std::string phong = R"(<phong><specular><texture texture="picture"/></specular>
      <shininess><float>20</float></shininess></phong>)";
  // The grey pixel.
  CHECK(MaterialOf(Shaded(phong)).metallic_roughness_map.value().image->pixels.at(3) ==
        Rgba{255, 255, 128, 255});
  CheckFails(Read(ColladaSquare{.technique = Replaced(phong, "specular", "reflective")}.Text()),
             absl::StatusCode::kInvalidArgument, {"<reflective>"});
}

}  // namespace
}  // namespace kiln::testing
