// Streams, events, tickets and graphs.

#include <tuple>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "client/cpp/session.h"
#include "client/python/native/arguments.h"
#include "client/python/native/bindings.h"

namespace kiln::python {
namespace {

using nb::literals::operator""_a;

// A step's label, its arguments, and its threads or None.
using PlainChange = std::tuple<std::string, nb::object, nb::object>;

std::vector<StepChange> ToChanges(const std::vector<PlainChange>& plain) {
  std::vector<StepChange> changes;
  changes.reserve(plain.size());
  for (const auto& [step, args, threads] : plain) {
    changes.push_back({.step = step, .args = ToArguments(args)});
    if (!threads.is_none()) changes.back().threads = ToThreads(threads);
  }
  return changes;
}

void BindGraph(nb::module_& module) {
  nb::class_<Owned<Graph>>(module, "Graph")
      .def(
          "launch",
          [](const Owned<Graph>& self, const std::vector<PlainChange>& plain,
             const Owned<Stream>* stream, bool timed, const std::string& label) {
            const std::vector<StepChange> changes = ToChanges(plain);
            const SubmitOptions options = {StreamOf(stream), timed, label};
            return Call([&] {
              return changes.empty() ? self->Launch(options) : self->LaunchWith(changes, options);
            });
          },
          "changes"_a, "stream"_a.none(), "timed"_a, "label"_a);

  nb::class_<Capture>(module, "Capture")
      .def(
          "end",
          [](Capture& self, const std::string& label) {
            return Create([&] { return self.End(label); });
          },
          "label"_a)
      .def("discard", [](Capture& self) {
        const WithoutGil without_gil;
        const Capture discarded = std::move(self);
      });
}

}  // namespace

std::optional<Times> TimesOf(const Completion& completion) {
  if (!completion.device_ns) return std::nullopt;
  Times times;
  times.first = *completion.device_ns;
  for (const auto& [label, device_ns] : completion.steps) {
    times.second.emplace_back(label, device_ns);
  }
  return times;
}

void BindWork(nb::module_& module) {
  const nb::class_<Owned<Stream>> stream(module, "Stream");

  // Not Owned: dropping one never waits, and is on the hot path.
  nb::class_<Ticket>(module, "Ticket")
      .def_prop_ro("number", &Ticket::number)
      .def("wait", [](const Ticket& self) { return TimesOf(Call([&] { return self.Wait(); })); })
      .def("done", [](const Ticket& self) { return Call([&] { return self.Done(); }); });

  using Self = const Owned<Event>&;
  nb::class_<Owned<Event>>(module, "Event")
      .def("wait", [](Self self) { Call([&] { return self->Wait(); }); })
      .def("done", [](Self self) { return Call([&] { return self->Done(); }); })
      .def(
          "elapsed_ns_since",
          [](Self self, Self start) { return Call([&] { return self->ElapsedNsSince(*start); }); },
          "start"_a);

  BindGraph(module);
}

}  // namespace kiln::python
