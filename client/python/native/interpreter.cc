#include "client/python/native/interpreter.h"

#include <vector>

#include <absl/base/no_destructor.h>
#include <unistd.h>

#include "client/cpp/kernel.h"
#include "client/python/native/printing.h"
#include "client/python/native/results.h"

namespace kiln::python {
namespace {

// The GIL guards it. It is not destroyed, since that would be after the interpreter's end.
absl::NoDestructor<std::vector<std::shared_ptr<const void>>> postponed;

bool IsCapturing() {
  if (Py_IsInitialized() == 0) return false;
  const nb::error_scope exception_in_flight;
  const nb::object answer = nb::steal(PyObject_CallNoArgs(hooks.is_capturing.ptr()));
  // A signal's handler may have raised within the probe. A destructor cannot, so Python does later.
  if (PyErr_Occurred() != nullptr) {
    const auto raise = [](void* error) {
      std::unique_ptr<nb::python_error>(static_cast<nb::python_error*>(error))->restore();
      return -1;
    };
    Py_AddPendingCall(raise, std::make_unique<nb::python_error>().release());
  }
  return !answer.is(Py_False);
}

}  // namespace

WithoutGil::~WithoutGil() {
  try {
    PyEval_RestoreThread(thread_);
  } catch (...) {
    // After its exit, Python ends a daemon thread by unwinding it, which here would abort the
    // process. This is what Python itself does from 3.14 on.
    while (true) pause();
  }
}

absl::Status CheckInterrupt() {
  if (gettid() != getpid()) return absl::OkStatus();
  const nb::gil_scoped_acquire gil;
  if (PyErr_Occurred() == nullptr && PyErr_CheckSignals() == 0) return absl::OkStatus();
  return absl::CancelledError("interrupted");
}

void Check(const absl::Status& status) {
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  try {
    DeliverPrinted();
  } catch (nb::python_error& error) {
    if (status.ok()) throw;
    error.discard_as_unraisable("on_print");  // The work's failure is raised only this once.
  }
  if (!status.ok()) Raise(status);
}

void Raise(const absl::Status& status) {
  const nb::object diagnostics = ValueOf(DiagnosticsOf(status));
  const nb::object error = hooks.error_from_status(ToText(absl::StatusCodeToString(status.code())),
                                                   ToText(status.message()), diagnostics);
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

void Drop(std::shared_ptr<const void> object) {
  const bool capturing = IsCapturing();  // Other threads may run meanwhile.
  postponed->push_back(std::move(object));
  if (capturing) return;
  auto objects = std::exchange(*postponed, {});
  const WithoutGil without_gil;
  objects.clear();
}

}  // namespace kiln::python
