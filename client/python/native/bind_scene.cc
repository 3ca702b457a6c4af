// Scenes, and the instances and lights in them.

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "client/cpp/session.h"
#include "client/python/native/addition.h"
#include "client/python/native/bindings.h"
#include "client/python/native/borrowed_bytes.h"
#include "proto/world_values.h"

namespace kiln::python {
namespace {

using nb::literals::operator""_a;

void BindShapes(nb::module_& module) {
  const auto own = [](const Shape& shape) { return Owned(shape); };
  nb::class_<Owned<Shape>>(module, "Shape")
      .def_static(
          "plane", [=](std::optional<Vec2> half_extents) { return own(Plane{half_extents}); },
          "half_extents"_a.none())
      .def_static(
          "box", [=](Vec3 half_extents) { return own(Box{half_extents}); }, "half_extents"_a)
      .def_static(
          "sphere", [=](float radius) { return own(Sphere{radius}); }, "radius"_a)
      .def_static(
          "ellipsoid", [=](Vec3 radii) { return own(Ellipsoid{radii}); }, "radii"_a)
      .def_static(
          "capsule", [=](float radius, float half) { return own(Capsule{radius, half}); },
          "radius"_a, "half_length"_a)
      .def_static(
          "cylinder", [=](float radius, float half) { return own(Cylinder{radius, half}); },
          "radius"_a, "half_length"_a)
      .def_static("mesh", [=](const Owned<Mesh>& mesh) { return own(*mesh); }, "mesh"_a);
}

void BindInstances(nb::module_& module) {
  nb::class_<InstanceOptions>(module, "InstanceOptions")
      .def(
          "__init__",
          [](InstanceOptions* self, std::optional<uint32_t> body, Vec3 position, QuatWxyz quat_wxyz,
             Vec3 scale, std::optional<Vec3> color, int32_t label, const Owned<Material>* material,
             bool casts_shadow) {
            new (self) InstanceOptions{body, position, quat_wxyz, scale, color, label};
            if (material != nullptr) self->material = **material;
            self->casts_shadow = casts_shadow;
          },
          "body"_a.none(), "position"_a, "quat_wxyz"_a, "scale"_a, "color"_a.none(), "label"_a,
          "material"_a.none(), "casts_shadow"_a);
  nb::class_<Owned<Instance>>(module, "Instance")
      .def_prop_ro("index", [](const Owned<Instance>& self) { return self->index(); })
      .def("remove", [](const Owned<Instance>& self) { Call([&] { return self->Remove(); }); });
}

void BindLights(nb::module_& module) {
  nb::enum_<LightKind>(module, "LightKind")
      .value("directional", LightKind::kDirectional)
      .value("point", LightKind::kPoint)
      .value("spot", LightKind::kSpot)
      .value("ambient", LightKind::kAmbient)
      .value("headlight", LightKind::kHeadlight)
      .value("sky", LightKind::kSky);
  nb::class_<LightOptions>(module, "LightOptions")
      .def(nb::init<LightKind, Vec3, std::optional<Vec3>, std::optional<uint32_t>, Vec3, Vec3, Vec3,
                    float, float, float, float, std::optional<TextureMap>>(),
           "kind"_a, "color"_a, "specular_color"_a.none(), "body"_a.none(), "position"_a,
           "direction"_a, "attenuation"_a, "inner_degrees"_a, "outer_degrees"_a, "exponent"_a,
           "shadow"_a, "sky_map"_a.none());
  nb::class_<Owned<Light>>(module, "Light")
      .def_prop_ro("index", [](const Owned<Light>& self) { return self->index(); })
      .def("remove", [](const Owned<Light>& self) { Call([&] { return self->Remove(); }); });
}

// Python has one native class for both kinds of sensor.
void BindAddingSensors(nb::class_<Owned<Scene>>& scene) {
  using Self = const Owned<Scene>&;
  scene
      .def(
          "add_camera",
          [](Self self, const CameraOptions& options) {
            return Owned<Sensor>(Call([&] { return self->AddCamera(options); }));
          },
          "options"_a)
      .def(
          "add_spinning_lidar",
          [](Self self, std::vector<float> elevations, uint32_t columns, float first_azimuth,
             std::optional<float> end_azimuth, LidarOptions options) {
            options.pattern =
                SpinningPattern{std::move(elevations), columns, first_azimuth, end_azimuth};
            return Owned<Sensor>(Call([&] { return self->AddLidar(options); }));
          },
          "elevations_degrees"_a, "columns"_a, "first_azimuth_degrees"_a,
          "end_azimuth_degrees"_a.none(), "options"_a)
      .def(
          "add_table_lidar",
          [](Self self, nb::handle directions, nb::handle origins, nb::handle times, uint32_t rows,
             LidarOptions options) {
            const BorrowedBytes<const Vec3> ways(directions);
            const BorrowedBytes<const Vec3> starts(origins);
            const BorrowedBytes<const float> fractions(times);
            options.pattern =
                RayTable{ways.elements(), starts.elements(), fractions.elements(), rows};
            return Owned<Sensor>(Call([&] { return self->AddLidar(options); }));
          },
          "directions"_a, "origins"_a, "times"_a, "rows"_a, "options"_a);
}

}  // namespace

void BindScene(nb::module_& module) {
  BindShapes(module);
  BindInstances(module);
  BindLights(module);
  nb::class_<Addition>(module, "Addition")
      .def(nb::init<>())
      .def("withdraw", [](const Addition& self) { self.withdraw(); });
  module.attr("AS_ADDED") = kAsAdded;

  using Self = const Owned<Scene>&;
  nb::class_<Owned<Scene>> scene(module, "Scene");
  scene.def("poses", [](Self self) { return Owned(self->poses()); })
      .def(
          "add",
          [](Self self, const Owned<Shape>& shape, const InstanceOptions& options,
             Addition& addition) {
            const auto add = [&] { return self->AddAll({{{*shape, options}}}); };
            return Owned(Call([&] { return addition.Note(*self, add()); }).front());
          },
          "shape"_a, "options"_a, "addition"_a)
      .def(
          "add_light",
          [](Self self, const LightOptions& options, Addition& addition) {
            return Create([&] { return addition.Note(*self, self->AddLight(options)); });
          },
          "options"_a, "addition"_a)
      .def(
          "index_of_mesh",
          [](Self self, const Owned<Mesh>& mesh) {
            return Call([&] { return self->IndexOf(*mesh); });
          },
          "mesh"_a)
      .def(
          "index_of_material",
          [](Self self, const Owned<Material>& material) {
            return Call([&] { return self->IndexOf(*material); });
          },
          "material"_a)
      .def(
          "world_array",
          [](Self self, const std::string& name) {
            return Create([&] { return self->WorldArray(name); });
          },
          "name"_a);
  BindAddingSensors(scene);

  using Room = std::optional<uint32_t>;
  module.def(
      "create_scene",
      [](const Owned<Session>& session, uint32_t worlds, uint32_t bodies, Room max_instances,
         Room max_materials, Room max_lights, const std::string& label) {
        return Create([&] {
          return session->CreateScene(
              {worlds, bodies, max_instances, max_materials, max_lights, label});
        });
      },
      "session"_a, "worlds"_a, "bodies"_a, "max_instances"_a.none(), "max_materials"_a.none(),
      "max_lights"_a.none(), "label"_a);
}

}  // namespace kiln::python
