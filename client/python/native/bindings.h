// The parts of kiln._native. It mirrors the C++ client, in bytes and plain values; types, defaults,
// checks and documentation belong to the Python layer above it.

#pragma once

#include <nanobind/nanobind.h>

#include "client/cpp/stream.h"
#include "client/python/native/interpreter.h"

namespace kiln::python {

void BindSession(nb::module_& module);
void BindBuffer(nb::module_& module);
void BindScene(nb::module_& module);
void BindInterop(nb::module_& module);

// None is the default stream.
inline Stream StreamOf(const Owned<Stream>* stream) {
  return stream != nullptr ? **stream : Stream();
}

}  // namespace kiln::python
