// Scenes, and the meshes, materials, instances and lights in them.

#include "client/python/native/addition.h"
#include "client/python/native/bindings.h"
#include "client/python/native/wrap.h"

namespace kiln::python {
namespace {

using nb::literals::operator""_a;

template <typename Part>
void BindScenePart(nb::module_& module, const char* name) {
  nb::class_<Owned<Part>>(module, name)
      .def_prop_ro("index", [](const Owned<Part>& self) { return self->index(); })
      .def("remove", kWrapped<&Part::Remove>);
}

Owned<Instance> AddInstance(const Owned<Scene>& scene, const Fields& keywords, Addition& addition) {
  const auto shape = Keywords(keywords).Get<Shape>("shape");
  const auto options = OptionsFrom<InstanceOptions>(keywords);
  const auto add = [&] { return addition.Note(*scene, scene->AddAll({{{shape, options}}})); };
  return Owned(Call(add).front());
}

Owned<Light> AddLight(const Owned<Scene>& scene, const Fields& keywords, Addition& addition) {
  const auto options = OptionsFrom<LightOptions>(keywords);
  return Create([&] { return addition.Note(*scene, scene->AddLight(options)); });
}

template <typename Asset>
constexpr auto kIndexOf = nb::overload_cast<const Asset&>(&Scene::IndexOf, nb::const_);

}  // namespace

void BindScene(nb::module_& module) {
  const nb::class_<Owned<Mesh>> mesh(module, "Mesh");
  const nb::class_<Owned<Material>> material(module, "Material");
  BindScenePart<Instance>(module, "Instance");
  BindScenePart<Light>(module, "Light");
  nb::class_<Addition>(module, "Addition")
      .def(nb::init<>())
      .def("withdraw", [](const Addition& self) { self.withdraw(); });

  using Self = const Owned<Scene>&;
  nb::class_<Owned<Scene>>(module, "Scene")
      .def_prop_ro("worlds", [](Self self) { return self->worlds(); })
      .def_prop_ro("bodies", [](Self self) { return self->bodies(); })
      .def("poses", [](Self self) { return Owned(self->poses()); })
      .def("add", &AddInstance, "keywords"_a, "addition"_a)
      .def("add_light", &AddLight, "keywords"_a, "addition"_a)
      .def("add_camera", kWrapped<&Scene::AddCamera>)
      .def("add_lidar", kWrapped<&Scene::AddLidar>)
      .def("add_ray_queries", kWrapped<&Scene::AddRayQueries>)
      .def("index_of_mesh", kWrapped<kIndexOf<Mesh>>)
      .def("index_of_material", kWrapped<kIndexOf<Material>>)
      .def("world_array", kWrapped<&Scene::WorldArray>);
}

}  // namespace kiln::python
