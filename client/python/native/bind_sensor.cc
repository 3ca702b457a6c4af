// Sensors, their options and their frames.

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "client/cpp/session.h"
#include "client/python/native/bindings.h"

namespace kiln::python {
namespace {

using nb::literals::operator""_a;

void BindCameraOptions(nb::module_& module) {
  nb::class_<Intrinsics>(module, "Intrinsics")
      .def(nb::init<float, float, float, float>(), "fx"_a, "fy"_a, "cx"_a, "cy"_a);
  nb::enum_<Lens>(module, "Lens")
      .value("pinhole", Lens::kPinhole)
      .value("radial_tangential", Lens::kRadialTangential)
      .value("fisheye", Lens::kFisheye)
      .value("orthographic", Lens::kOrthographic);
  nb::enum_<Encoding>(module, "Encoding")
      .value("srgb", Encoding::kSrgb)
      .value("linear", Encoding::kLinear);

  using std::optional;
  nb::class_<CameraOptions>(module, "CameraOptions")
      .def(nb::init<uint32_t, uint32_t, optional<float>, optional<Intrinsics>, optional<float>,
                    optional<Lens>, std::vector<float>, optional<uint32_t>, Vec3, optional<Vec3>,
                    optional<QuatWxyz>, optional<float>, optional<float>, std::vector<std::string>,
                    uint32_t, Encoding, uint32_t, bool, bool, bool, bool, std::vector<uint32_t>,
                    optional<RangeNoise>, std::string>(),
           "width"_a, "height"_a, "fov_y_degrees"_a.none(), "intrinsics"_a.none(),
           "height_metres"_a.none(), "lens"_a.none(), "distortion"_a, "body"_a.none(), "position"_a,
           "look_at"_a.none(), "quat_wxyz"_a.none(), "near"_a.none(), "far"_a.none(), "outputs"_a,
           "channels"_a, "encoding"_a, "supersampling"_a, "mipmaps"_a, "shadows"_a,
           "cull_backfaces"_a, "ignore_body"_a, "ignore_bodies"_a, "noise"_a.none(), "label"_a);
}

// All but the pattern, which may borrow Python's memory.
void BindLidarOptions(nb::module_& module) {
  using std::optional;
  nb::class_<LidarOptions>(module, "LidarOptions")
      .def(
          "__init__",
          [](LidarOptions* self, optional<uint32_t> body, Vec3 position, QuatWxyz quat_wxyz,
             optional<float> near, optional<float> far, std::vector<std::string> outputs,
             float sweep_seconds, bool cull_backfaces, bool ignore_body,
             std::vector<uint32_t> ignore_bodies, optional<RangeNoise> noise, std::string label) {
            new (self) LidarOptions{.body = body,
                                    .position = position,
                                    .quat_wxyz = quat_wxyz,
                                    .near = near,
                                    .far = far,
                                    .outputs = std::move(outputs),
                                    .sweep_seconds = sweep_seconds,
                                    .cull_backfaces = cull_backfaces,
                                    .ignore_body = ignore_body,
                                    .ignore_bodies = std::move(ignore_bodies),
                                    .noise = noise,
                                    .label = std::move(label)};
          },
          "body"_a.none(), "position"_a, "quat_wxyz"_a, "near"_a.none(), "far"_a.none(),
          "outputs"_a, "sweep_seconds"_a, "cull_backfaces"_a, "ignore_body"_a, "ignore_bodies"_a,
          "noise"_a.none(), "label"_a);
}

void BindFrame(nb::module_& module) {
  using Self = const Owned<Frame>&;
  nb::class_<Owned<Frame>>(module, "Frame")
      .def("check_current", [](Self self) { Check(self->stream().status()); })
      .def("check_drawn", [](Self self) { Call([&] { return self->CheckDrawn(); }); })
      .def("stream", [](Self self) { return Owned(Check(self->stream())); })
      .def("ticket", [](Self self) { return Check(self->ticket()); })
      .def(
          "buffer",
          [](Self self, const std::string& name) { return Owned(Check(self->Find(name)).buffer); },
          "name"_a)
      .def(
          "export",
          [](Self self, const std::string& name) {
            return Create([&] { return self->Export(name); });
          },
          "name"_a)
      .def("copy", [](Self self) { return Create([&] { return self->Copy(); }); })
      .def("wait", [](Self self) { return TimesOf(Call([&] { return self->Wait(); })); })
      .def("done", [](Self self) { return Call([&] { return self->Done(); }); });
}

std::vector<Owned<Array>> OwnedArrays(const std::vector<Array>& arrays) {
  return {arrays.begin(), arrays.end()};
}

}  // namespace

void BindSensor(nb::module_& module) {
  nb::class_<RangeNoise>(module, "RangeNoise")
      .def(nb::init<Vec3, float, std::optional<uint64_t>, uint32_t>(), "stddev"_a, "dropout"_a,
           "seed"_a.none(), "first_world"_a);
  BindCameraOptions(module);
  BindLidarOptions(module);
  BindFrame(module);

  nb::class_<Owned<Array>>(module, "Array")
      .def_prop_ro("name", [](const Owned<Array>& self) { return self->name; })
      .def_prop_ro("shape", [](const Owned<Array>& self) { return self->shape; })
      .def_prop_ro("dtype", [](const Owned<Array>& self) { return self->dtype; })
      .def("buffer", [](const Owned<Array>& self) { return Owned(self->buffer); });

  using Self = const Owned<Sensor>&;
  nb::class_<Owned<Sensor>>(module, "Sensor")
      .def_prop_ro("noise_seed", [](Self self) { return self->noise_seed(); })
      .def("outputs", [](Self self) { return OwnedArrays(self->outputs()); })
      .def("facts", [](Self self) { return OwnedArrays(self->facts()); })
      .def("settings", [](Self self) { return OwnedArrays(self->settings()); });
  module.def(
      "render",
      [](const std::vector<const Owned<Sensor>*>& given, const Owned<Buffer>* mask,
         const Owned<Stream>* stream, bool timed, const std::string& label) {
        std::vector<Sensor> sensors;
        sensors.reserve(given.size());
        for (const Owned<Sensor>* sensor : given) sensors.push_back(**sensor);
        const std::vector<Frame> frames = Call([&] {
          return Sensor::RenderTogether(sensors, mask != nullptr ? &**mask : nullptr,
                                        {StreamOf(stream), timed, label});
        });
        return std::vector<Owned<Frame>>(frames.begin(), frames.end());
      },
      "sensors"_a, "mask"_a.none(), "stream"_a.none(), "timed"_a, "label"_a);
}

}  // namespace kiln::python
