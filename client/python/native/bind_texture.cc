// Textures.

#include "client/python/native/bindings.h"
#include "client/python/native/wrap.h"

namespace kiln::python {

void BindTexture(nb::module_& module) {
  using nb::literals::operator""_a;
  using Self = const Owned<Texture>&;
  nb::class_<Owned<Texture>>(module, "Texture")
      .def_prop_ro("options", [](Self self) { return FieldsOf(self->options()); })
      .def_prop_ro("is_shared", [](Self self) { return self->is_shared(); })
      .def_prop_ro("levels", [](Self self) { return self->options().levels; })
      .def_prop_ro("uses_sampler_hardware", [](Self self) { return self->uses_sampler_hardware(); })
      .def("argument", [](Self self) -> Argument { return *self; })
      .def(
          "sampled",
          [](Self self, const Fields& sampler, uint32_t level) -> Argument {
            return self->Sampled(OptionsFrom<Sampler>(sampler), level);
          },
          "sampler"_a, "level"_a)
      .def("read", kWrapped<&Texture::ReadBytes>);
}

}  // namespace kiln::python
