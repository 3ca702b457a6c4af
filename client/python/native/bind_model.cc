// Model and image files.

#include <algorithm>
#include <cstring>
#include <tuple>

#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>

#include "client/import/load_image.h"
#include "client/import/model.h"
#include "client/import/read_file.h"
#include "client/python/native/addition.h"
#include "client/python/native/bindings.h"
#include "client/python/native/wrap.h"

namespace kiln::python {
namespace {

using nb::literals::operator""_a;

// Names from files may hold any bytes.
nb::bytes ToBytes(const std::string& name) { return nb::bytes(name.data(), name.size()); }

std::vector<Owned<Instance>> AddModelTo(const Owned<Scene>& scene, const Owned<Model>& model,
                                        const Fields& keywords, Addition& addition) {
  const auto options = OptionsFrom<ModelOptions>(keywords);
  const std::vector<Instance> added =
      Call([&] { return addition.Note(*scene, AddModel(*scene, *model, options)); });
  return {added.begin(), added.end()};
}

// The package has made the arrays: `poses` has room for the result.
void FindPoses(const Owned<Model>& model, const nb::ndarray<const double, nb::c_contig>& positions,
               const std::optional<std::vector<nb::bytes>>& joint_names,
               const nb::ndarray<const float, nb::shape<-1, 7>, nb::c_contig>& bases, double scale,
               const nb::ndarray<float, nb::c_contig>& poses) {
  PoseOptions options = {.bases = {reinterpret_cast<const Pose*>(bases.data()), bases.shape(0)},
                         .scale = scale};
  std::vector<std::string> names;
  if (joint_names) {
    for (const nb::bytes& name : *joint_names) names.emplace_back(name.c_str(), name.size());
    options.joint_names = names;
  }
  const std::vector<Pose> found =
      Call([&] { return model->Poses({positions.data(), positions.size()}, options); });
  std::memcpy(poses.data(), found.data(), std::min(poses.nbytes(), found.size() * sizeof(Pose)));
}

// The texture, and whether its file holds integers. With no `srgb`, only 8 bits are colours.
std::pair<Owned<Texture>, bool> LoadImageInto(const Owned<Session>& session,
                                              const std::filesystem::path& path,
                                              std::optional<bool> srgb, uint32_t levels) {
  const AnyImage image =
      Call([&] { return ReadImageFile(path, {.check_interrupt = CheckInterrupt}); });
  const ImageOptions options = {.srgb = srgb.value_or(std::holds_alternative<Image>(image)),
                                .levels = levels};
  return {Owned(Call([&] { return UploadImage(*session, image, options); })),
          !std::holds_alternative<ImageOf<float>>(image)};
}

}  // namespace

void BindModel(nb::module_& module) {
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
      .def_prop_ro("links",
                   [](Self self) {
                     std::vector<nb::bytes> names;
                     for (const RobotLink& link : self->links())
                       names.push_back(ToBytes(link.name));
                     return names;
                   })
      .def_prop_ro("joints",
                   [](Self self) {
                     std::vector<std::tuple<nb::bytes, bool, uint32_t, double, double>> joints;
                     for (const Joint& joint : self->joints()) {
                       joints.emplace_back(ToBytes(joint.name), joint.kind == JointKind::kRevolute,
                                           joint.link, joint.lower, joint.upper);
                     }
                     return joints;
                   })
      .def("find_poses", &FindPoses, "positions"_a, "joint_names"_a.none(), "bases"_a, "scale"_a,
           "poses"_a)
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
  module.def("load", kWrapped<&Load>);
  module.def("load_image", &LoadImageInto, "session"_a, "path"_a, "srgb"_a.none(), "levels"_a);
  module.def("add_model", &AddModelTo, "scene"_a, "model"_a, "keywords"_a, "addition"_a);
}

}  // namespace kiln::python
