#include "client/python/native/bindings.h"

NB_MODULE(_native, module) {
  // Objects that a daemon thread or another library still holds at exit are no fault.
  nanobind::set_leak_warnings(false);
  module.def("postpone_drops_while", &kiln::python::PostponeDropsWhile,
             nanobind::arg("is_capturing"));
  kiln::python::BindAssets(module);
  kiln::python::BindBuffer(module);
  kiln::python::BindInterop(module);
  kiln::python::BindKernel(module);
  kiln::python::BindModel(module);
  kiln::python::BindScene(module);
  kiln::python::BindSensor(module);
  kiln::python::BindSession(module);
  kiln::python::BindTexture(module);
  kiln::python::BindWork(module);
}
