// Streams, events, tickets and graphs.

#include <tuple>

#include "client/python/native/arguments.h"
#include "client/python/native/bindings.h"
#include "client/python/native/wrap.h"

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

// A buffer, an address, a size, the back end and ordinal of its GPU if it is on one, and an offset.
using PlainBinding = std::tuple<const Owned<Buffer>*, uintptr_t, uint64_t,
                                std::optional<std::pair<std::string, int>>, uint64_t>;

std::vector<Binding> ToBindings(const std::vector<PlainBinding>& plain) {
  std::vector<Binding> bindings;
  bindings.reserve(plain.size());
  for (const auto& [buffer, address, size_bytes, gpu, offset] : plain) {
    bindings.push_back({**buffer, std::bit_cast<void*>(address), size_bytes,
                        gpu.transform([](const auto& on) { return Gpu{on.first, on.second}; }),
                        offset});
  }
  return bindings;
}

void Enqueue(const Owned<Graph>& graph, std::optional<uintptr_t> gpu_stream,
             const std::vector<PlainBinding>& inputs, const std::vector<PlainBinding>& outputs) {
  const Bindings bindings = {ToBindings(inputs), ToBindings(outputs)};
  Call([&] {
    return gpu_stream ? graph->Enqueue(std::bit_cast<void*>(*gpu_stream), bindings)
                      : graph->Run(bindings);
  });
}

// Python's `with` block for a BesideGpuWork.
void BindBesideGpuWork(nb::module_& module) {
  struct Block {
    std::optional<BesideGpuWork> scope;
  };
  nb::class_<Block>(module, "BesideGpuWork")
      .def(nb::init<>())
      .def("__enter__", [](Block& self) { self.scope.emplace(); })
      .def(
          "__exit__", [](Block& self, const nb::args& /*exception*/) { self.scope.reset(); },
          nb::sig("def __exit__(self, *exception: object) -> None"));
  module.def("is_beside_gpu_work", &BesideGpuWork::IsWithin);
}

void BindGraph(nb::module_& module) {
  nb::class_<Owned<Graph>>(module, "Graph")
      .def(
          "launch",
          [](const Owned<Graph>& self, const std::vector<PlainChange>& plain,
             const Parameter<SubmitOptions>::Given& submission) {
            const std::vector<StepChange> changes = ToChanges(plain);
            const SubmitOptions options = Parameter<SubmitOptions>{submission}.value;
            return Call([&] {
              return changes.empty() ? self->Launch(options) : self->LaunchWith(changes, options);
            });
          },
          "changes"_a, "submission"_a)
      .def("enqueue", &Enqueue, "gpu_stream"_a.none(), "inputs"_a, "outputs"_a)
      .def("is_captured", [](const Owned<Graph>& self) { return self->IsCaptured(); });

  nb::class_<Capture>(module, "Capture")
      .def("end", kWrapped<&Capture::End>)
      .def("replace", kWrapped<&Capture::Replace>)
      .def("discard", [](Capture& self) {
        const WithoutGil without_gil;
        const Capture discarded = std::move(self);
      });
}

}  // namespace

void BindWork(nb::module_& module) {
  const nb::class_<Owned<Stream>> stream(module, "Stream");

  nb::class_<Ticket>(module, "Ticket")
      .def_prop_ro("number", &Ticket::number)
      .def("wait", kWrapped<&Ticket::Wait>)
      .def("done", kWrapped<&Ticket::Done>);
  nb::class_<Owned<Event>>(module, "Event")
      .def("wait", kWrapped<&Event::Wait>)
      .def("done", kWrapped<&Event::Done>)
      .def("elapsed_ns_since", kWrapped<&Event::ElapsedNsSince>);
  BindGraph(module);
  BindBesideGpuWork(module);
}

}  // namespace kiln::python
