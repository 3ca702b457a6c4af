// Kernels, and the options that make them.

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "client/cpp/kernel.h"
#include "client/python/native/bindings.h"
#include "client/python/native/messages.h"

namespace kiln::python {

void BindKernel(nb::module_& module) {
  using nb::literals::operator""_a;

  nb::class_<Conformance>(module, "Conformance")
      .def(nb::init<std::string, std::string, std::optional<uint32_t>>(), "type_name"_a,
           "interface_name"_a, "number"_a.none());

  nb::class_<CompileOptions>(module, "CompileOptions")
      .def(nb::init())
      .def_rw("entry", &CompileOptions::entry)
      .def_rw("file_name", &CompileOptions::file_name)
      .def_rw("files", &CompileOptions::files)
      .def_rw("defines", &CompileOptions::defines)
      .def_rw("constants", &CompileOptions::constants)
      .def_rw("types", &CompileOptions::types)
      .def_rw("generic_arguments", &CompileOptions::generic_arguments)
      .def_rw("conformances", &CompileOptions::conformances)
      .def_rw("unchecked", &CompileOptions::unchecked)
      .def_rw("fast_math", &CompileOptions::fast_math)
      .def_rw("max_registers", &CompileOptions::max_registers)
      .def_rw("line_info", &CompileOptions::line_info)
      .def_rw("label", &CompileOptions::label);

  using Self = const Owned<Kernel>&;
  nb::class_<Owned<Kernel>>(module, "Kernel")
      .def_prop_ro("signature", [](Self self) { return FieldsOf(self->signature()); })
      .def_prop_ro("statistics", [](Self self) { return FieldsOf(self->statistics()); })
      .def_prop_ro("cached", [](Self self) { return self->origin() != Kernel::Origin::kCompiled; })
      .def_prop_ro("warnings", [](Self self) {
        std::vector<Fields> warnings;
        for (const auto& warning : self->warnings()) warnings.push_back(FieldsOf(warning));
        return warnings;
      });
}

}  // namespace kiln::python
