// Meshes and materials.

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "client/cpp/session.h"
#include "client/python/native/bindings.h"
#include "client/python/native/borrowed_bytes.h"

namespace kiln::python {
namespace {

using nb::literals::operator""_a;

// An attribute that a mesh lacks is an empty array.
void BindMeshes(nb::module_& module) {
  using InSession = const Owned<Session>&;
  const nb::class_<Owned<Mesh>> mesh(module, "Mesh");
  module.def(
      "create_mesh",
      [](InSession session, nb::handle vertices, nb::handle triangles, nb::handle normals,
         nb::handle uvs, nb::handle colors, const std::string& label) {
        const BorrowedBytes<const Vec3> points(vertices);
        const BorrowedBytes<const Triangle> corners(triangles);
        const BorrowedBytes<const Vec3> directions(normals);
        const BorrowedBytes<const Vec2> places(uvs);
        const BorrowedBytes<const Vec3> tints(colors);
        const MeshArrays arrays = {.vertices = points.elements(),
                                   .triangles = corners.elements(),
                                   .normals = directions.elements(),
                                   .uvs = places.elements(),
                                   .colors = tints.elements()};
        return Create([&] { return session->CreateMesh(arrays, label); });
      },
      "session"_a, "vertices"_a, "triangles"_a, "normals"_a, "uvs"_a, "colors"_a, "label"_a);
  module.def(
      "create_deformable_mesh",
      [](InSession session, const Owned<Buffer>& vertices, uint32_t worlds, nb::handle triangles,
         nb::handle uvs, nb::handle colors, const std::string& label) {
        const BorrowedBytes<const Triangle> corners(triangles);
        const BorrowedBytes<const Vec2> places(uvs);
        const BorrowedBytes<const Vec3> tints(colors);
        const MeshArrays rest = {
            .triangles = corners.elements(), .uvs = places.elements(), .colors = tints.elements()};
        return Create(
            [&] { return session->CreateDeformableMesh(*vertices, worlds, rest, label); });
      },
      "session"_a, "vertices"_a, "worlds"_a, "triangles"_a, "uvs"_a, "colors"_a, "label"_a);
  module.def(
      "create_height_field",
      [](InSession session, nb::handle heights, uint32_t rows, uint32_t columns,
         const std::string& label) {
        const BorrowedBytes<const float> grid(heights);
        return Create(
            [&] { return session->CreateHeightField(grid.elements(), rows, columns, label); });
      },
      "session"_a, "heights"_a, "rows"_a, "columns"_a, "label"_a);
}

void BindMaterials(nb::module_& module) {
  nb::enum_<Shading>(module, "Shading")
      .value("metallic_roughness", Shading::kMetallicRoughness)
      .value("blinn_phong", Shading::kBlinnPhong)
      .value("unlit", Shading::kUnlit);
  nb::enum_<AlphaMode>(module, "AlphaMode")
      .value("auto", AlphaMode::kAuto)
      .value("opaque", AlphaMode::kOpaque)
      .value("mask", AlphaMode::kMask)
      .value("blend", AlphaMode::kBlend);
  nb::class_<TextureMap>(module, "TextureMap")
      .def(
          "__init__",
          [](TextureMap* self, const Owned<Texture>& texture, const Sampler& sampler) {
            new (self) TextureMap{*texture, sampler};
          },
          "texture"_a, "sampler"_a);

  using Map = std::optional<TextureMap>;
  nb::class_<MaterialOptions>(module, "MaterialOptions")
      .def(nb::init<Shading, Vec4, Vec3, float, float, float, float, float, float, AlphaMode, bool,
                    Vec2, Vec2, float, Map, Map, Map, Map, std::string>(),
           "shading"_a, "base_color"_a, "emissive"_a, "glow"_a, "metallic"_a, "roughness"_a,
           "specular"_a, "shininess"_a, "alpha_cutoff"_a, "alpha_mode"_a, "ignore_map_alpha"_a,
           "uv_scale"_a, "uv_offset"_a, "normal_scale"_a, "base_color_map"_a.none(),
           "metallic_roughness_map"_a.none(), "normal_map"_a.none(), "emissive_map"_a.none(),
           "label"_a);

  const nb::class_<Owned<Material>> material(module, "Material");
  module.def(
      "create_material",
      [](const Owned<Session>& session, const MaterialOptions& options) {
        return Create([&] { return session->CreateMaterial(options); });
      },
      "session"_a, "options"_a);
}

}  // namespace

void BindAssets(nb::module_& module) {
  BindMeshes(module);
  BindMaterials(module);
}

}  // namespace kiln::python
