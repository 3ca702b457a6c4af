#include "client/python/native/bindings.h"

NB_MODULE(_native, module) {
  // Objects that a daemon thread or another library still holds at exit are no fault.
  nanobind::set_leak_warnings(false);
  using nanobind::literals::operator""_a;
  using Hook = nanobind::typed<nanobind::callable, nanobind::any(...)>;
  module.def(
      "set_hooks",
      [](Hook error_from_status, Hook deliver_printed, Hook simplify_argument, Hook is_capturing) {
        kiln::python::hooks = {error_from_status.release(), deliver_printed.release(),
                               simplify_argument.release(), is_capturing.release()};
      },
      "error_from_status"_a, "deliver_printed"_a, "simplify_argument"_a, "is_capturing"_a);
  kiln::python::BindBuffer(module);
  kiln::python::BindInterop(module);
  kiln::python::BindKernel(module);
  kiln::python::BindModel(module);
  kiln::python::BindScene(module);
  kiln::python::BindSensor(module);
  kiln::python::BindSession(module);
  kiln::python::BindSharing(module);
  kiln::python::BindTexture(module);
  kiln::python::BindWork(module);
}
