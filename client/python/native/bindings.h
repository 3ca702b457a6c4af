// The parts of kiln._native. It mirrors the C++ client, in bytes, plain values and dicts of
// keywords. Signatures, defaults and documentation belong to the Python layer above it.

#pragma once

#include <nanobind/nanobind.h>

#include "client/python/native/interpreter.h"

namespace kiln::python {

void BindSession(nb::module_& module);
void BindKernel(nb::module_& module);
void BindWork(nb::module_& module);
void BindTexture(nb::module_& module);
void BindBuffer(nb::module_& module);
void BindModel(nb::module_& module);
void BindScene(nb::module_& module);
void BindSensor(nb::module_& module);
void BindSharing(nb::module_& module);
void BindInterop(nb::module_& module);

}  // namespace kiln::python
