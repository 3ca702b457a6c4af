// Meshes, models, scenes and cameras.

#include <tuple>

#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "client/cpp/session.h"
#include "client/import/model.h"
#include "client/python/native/bindings.h"
#include "client/python/native/borrowed_bytes.h"
#include "client/python/native/messages.h"

namespace kiln::python {
namespace {

using nb::literals::operator""_a;

// Names from files may hold any bytes.
nb::bytes ToBytes(const std::string& name) { return nb::bytes(name.data(), name.size()); }

void BindOptions(nb::module_& module) {
  nb::class_<InstanceOptions>(module, "InstanceOptions")
      .def(nb::init())
      .def_rw("body", &InstanceOptions::body)
      .def_rw("position", &InstanceOptions::position)
      .def_rw("quat_wxyz", &InstanceOptions::quat_wxyz)
      .def_rw("scale", &InstanceOptions::scale)
      .def_rw("color", &InstanceOptions::color)
      .def_rw("label", &InstanceOptions::label);

  nb::class_<Intrinsics>(module, "Intrinsics")
      .def(nb::init<float, float, float, float>(), "fx"_a, "fy"_a, "cx"_a, "cy"_a);

  nb::class_<CameraOptions>(module, "CameraOptions")
      .def(nb::init())
      .def_rw("width", &CameraOptions::width)
      .def_rw("height", &CameraOptions::height)
      .def_rw("fov_y_degrees", &CameraOptions::fov_y_degrees)
      .def_rw("intrinsics", &CameraOptions::intrinsics)
      .def_rw("body", &CameraOptions::body)
      .def_rw("position", &CameraOptions::position)
      .def_rw("look_at", &CameraOptions::look_at)
      .def_rw("quat_wxyz", &CameraOptions::quat_wxyz)
      .def_rw("near", &CameraOptions::near)
      .def_rw("far", &CameraOptions::far)
      .def_rw("outputs", &CameraOptions::outputs)
      .def_rw("label", &CameraOptions::label);
}

void BindShapes(nb::module_& module) {
  const nb::class_<Owned<Mesh>> mesh(module, "Mesh");
  module.def(
      "create_mesh",
      [](const Owned<Session>& session, nb::handle vertices, nb::handle triangles,
         const std::string& label) {
        const BorrowedBytes<const Vec3> points(vertices);
        const BorrowedBytes<const Triangle> corners(triangles);
        return Create(
            [&] { return session->CreateMesh(points.elements(), corners.elements(), label); });
      },
      "session"_a, "vertices"_a, "triangles"_a, "label"_a);

  using Self = const Owned<Model>&;
  nb::class_<Owned<Model>>(module, "Model")
      .def_prop_ro("bounds",
                   [](Self self) { return std::pair(self->bounds().min, self->bounds().max); })
      .def_prop_ro("warnings",
                   [](Self self) {
                     std::vector<nb::str> warnings;
                     for (const auto& text : self->warnings()) warnings.push_back(ToText(text));
                     return warnings;
                   })
      .def_prop_ro("nodes", [](Self self) {
        std::vector<std::tuple<nb::bytes, std::optional<uint32_t>, Vec3, QuatWxyz, Vec3,
                               std::vector<uint32_t>>>
            nodes;
        for (const ModelNode& node : self->nodes()) {
          nodes.emplace_back(ToBytes(node.name), node.parent, node.transform.position,
                             node.transform.quat_wxyz, node.transform.scale, node.meshes);
        }
        return nodes;
      });
  module.def(
      "load",
      [](const Owned<Session>& session, const std::filesystem::path& path) {
        return Create([&] { return Load(*session, path); });
      },
      "session"_a, "path"_a);

  nb::class_<Owned<Instance>>(module, "Instance")
      .def_prop_ro("index", [](const Owned<Instance>& self) { return self->index(); })
      .def("remove", [](const Owned<Instance>& self) { Call([&] { return self->Remove(); }); });
}

void BindCamera(nb::module_& module) {
  nb::class_<Owned<Frame>>(module, "Frame")
      .def("check_current", [](const Owned<Frame>& self) { Check(self->stream().status()); })
      .def("stream", [](const Owned<Frame>& self) { return Owned(Check(self->stream())); })
      .def("wait",
           [](const Owned<Frame>& self) { return TimesOf(Call([&] { return self->Wait(); })); })
      .def("done", [](const Owned<Frame>& self) { return Call([&] { return self->Done(); }); });

  using Self = const Owned<Camera>&;
  nb::class_<Owned<Camera>>(module, "Camera")
      .def_prop_ro("intrinsics",
                   [](Self self) {
                     const Intrinsics& lens = self->intrinsics();
                     return std::tuple(lens.fx, lens.fy, lens.cx, lens.cy);
                   })
      .def("outputs",
           [](Self self) {
             std::vector<std::tuple<std::string, Owned<Buffer>, std::vector<uint64_t>, std::string>>
                 outputs;
             for (const Output& output : self->outputs()) {
               outputs.emplace_back(output.name, output.buffer, output.shape, output.dtype);
             }
             return outputs;
           })
      .def(
          "render",
          [](Self self, const Owned<Stream>* stream, bool timed, const std::string& label) {
            return Create([&] { return self->Render({StreamOf(stream), timed, label}); });
          },
          "stream"_a.none(), "timed"_a, "label"_a);
}

std::vector<Owned<Instance>> AddModelTo(const Owned<Scene>& scene, const Owned<Model>& model,
                                        const InstanceOptions& whole,
                                        const std::vector<std::pair<nb::bytes, uint32_t>>& bodies,
                                        bool label_per_part) {
  ModelOptions options = {.position = whole.position,
                          .quat_wxyz = whole.quat_wxyz,
                          .scale = whole.scale,
                          .body = whole.body,
                          .color = whole.color,
                          .label = whole.label,
                          .label_per_part = label_per_part};
  for (const auto& [name, body] : bodies) options.bodies[{name.c_str(), name.size()}] = body;
  const std::vector<Instance> added = Call([&] { return AddModel(*scene, *model, options); });
  return {added.begin(), added.end()};
}

}  // namespace

void BindScene(nb::module_& module) {
  BindOptions(module);
  BindShapes(module);
  BindCamera(module);

  using Self = const Owned<Scene>&;
  nb::class_<Owned<Scene>>(module, "Scene")
      .def("poses", [](Self self) { return Owned(self->poses()); })
      .def(
          "add_plane",
          [](Self self, std::optional<std::array<float, 2>> half_extents,
             const InstanceOptions& options) {
            return Create([&] { return self->Add(Plane{half_extents}, options); });
          },
          "half_extents"_a.none(), "options"_a)
      .def(
          "add_box",
          [](Self self, Vec3 half_extents, const InstanceOptions& options) {
            return Create([&] { return self->AddBox(half_extents, options); });
          },
          "half_extents"_a, "options"_a)
      .def(
          "add_mesh",
          [](Self self, const Owned<Mesh>& mesh, const InstanceOptions& options) {
            return Create([&] { return self->AddMesh(*mesh, options); });
          },
          "mesh"_a, "options"_a)
      .def("add_model", &AddModelTo, "model"_a, "options"_a, "bodies"_a, "label_per_part"_a)
      .def(
          "add_camera",
          [](Self self, const CameraOptions& options) {
            return Create([&] { return self->AddCamera(options); });
          },
          "options"_a);
  module.def(
      "create_scene",
      [](const Owned<Session>& session, uint32_t worlds, uint32_t bodies,
         std::optional<uint32_t> max_instances, const std::string& label) {
        return Create([&] {
          return session->CreateScene(
              {.worlds = worlds, .bodies = bodies, .max_instances = max_instances, .label = label});
        });
      },
      "session"_a, "worlds"_a, "bodies"_a, "max_instances"_a.none(), "label"_a);
}

}  // namespace kiln::python
