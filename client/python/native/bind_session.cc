// Daemons, sessions and the work that is submitted to them.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "client/cpp/kiln.h"
#include "client/python/native/arguments.h"
#include "client/python/native/bindings.h"
#include "client/python/native/messages.h"

namespace kiln::python {
namespace {

using nb::literals::operator""_a;

void BindDaemon(nb::module_& module) {
  using Self = const Owned<LocalDaemon>&;
  nb::class_<Owned<LocalDaemon>>(module, "LocalDaemon")
      .def_prop_ro("address", [](Self self) { return self->address(); })
      .def_prop_ro("tcp_address", [](Self self) { return self->tcp_address(); })
      .def_prop_ro("process_id", [](Self self) { return self->process_id(); });
  module.def(
      "start_daemon",
      [](const std::filesystem::path& program, const std::vector<std::string>& flags) {
        return Create([&] { return LocalDaemon::Start({.program = program, .flags = flags}); });
      },
      "program"_a, "flags"_a);
  module.def(
      "list_adapters",
      [](const std::string& address) {
        return FieldsOf(Call([&] { return ListAdapters(address); }));
      },
      "address"_a);
}

void BindKernel(nb::module_& module) {
  nb::class_<CompileOptions>(module, "CompileOptions")
      .def(nb::init())
      .def_rw("entry", &CompileOptions::entry)
      .def_rw("file_name", &CompileOptions::file_name)
      .def_rw("files", &CompileOptions::files)
      .def_rw("defines", &CompileOptions::defines)
      .def_rw("unchecked", &CompileOptions::unchecked)
      .def_rw("fast_math", &CompileOptions::fast_math);

  using Self = const Owned<Kernel>&;
  nb::class_<Owned<Kernel>>(module, "Kernel")
      .def_prop_ro("signature", [](Self self) { return FieldsOf(self->signature()); })
      .def_prop_ro("cached", [](Self self) { return self->origin() != Kernel::Origin::kCompiled; })
      .def_prop_ro("warnings", [](Self self) {
        std::vector<Fields> warnings;
        for (const auto& warning : self->warnings()) warnings.push_back(FieldsOf(warning));
        return warnings;
      });
}

void BindWork(nb::module_& module) {
  const nb::class_<Owned<Stream>> stream(module, "Stream");

  // Not Owned: dropping one never waits, and is on the hot path.
  nb::class_<Ticket>(module, "Ticket")
      .def_prop_ro("number", &Ticket::number)
      .def("wait", [](const Ticket& self) { return Call([&] { return self.Wait(); }).device_ns; })
      .def("done", [](const Ticket& self) { return Call([&] { return self.Done(); }); });

  nb::class_<Owned<Graph>>(module, "Graph")
      .def(
          "launch",
          [](const Owned<Graph>& self, const Owned<Stream>* stream, bool timed) {
            return Call([&] { return self->Launch({.stream = StreamOf(stream), .timed = timed}); });
          },
          "stream"_a.none(), "timed"_a);

  nb::class_<Capture>(module, "Capture")
      .def("end", [](Capture& self) { return Create([&] { return self.End(); }); })
      .def("discard", [](Capture& self) {
        const WithoutGil without_gil;
        const Capture discarded = std::move(self);
      });
}

void BindConnect(nb::module_& module) {
  module.def(
      "connect",
      [](const std::string& address, const std::string& adapter, const std::string& name,
         bool shared_memory, std::optional<uint32_t> staging_buffers,
         std::optional<uint64_t> staging_buffer_bytes) {
        std::vector<std::string> warnings;
        const StagingOptions usual;
        const ConnectOptions options = {
            .address = address,
            .adapter = adapter,
            .name = name,
            .shared_memory = shared_memory,
            .staging = {.buffers = staging_buffers.value_or(usual.buffers),
                        .buffer_bytes = staging_buffer_bytes.value_or(usual.buffer_bytes)},
            .on_warning = [&](std::string_view warning) { warnings.emplace_back(warning); },
            .check_interrupt = CheckInterrupt};
        Owned session = Create([&] { return Connect(options); });
        return std::pair(std::move(session), std::move(warnings));
      },
      "address"_a, "adapter"_a, "name"_a, "shared_memory"_a, "staging_buffers"_a.none(),
      "staging_buffer_bytes"_a.none());
}

}  // namespace

void BindSession(nb::module_& module) {
  BindDaemon(module);
  BindKernel(module);
  BindWork(module);
  BindConnect(module);

  using Self = const Owned<Session>&;
  nb::class_<Owned<Session>>(module, "Session")
      .def_prop_ro("adapter", [](Self self) { return FieldsOf(self->adapter()); })
      .def_prop_ro("number", [](Self self) { return self->number(); })
      .def_prop_ro("uses_shared_memory", [](Self self) { return self->uses_shared_memory(); })
      .def(
          "compile",
          [](Self self, const std::string& source, const CompileOptions& options) {
            return Create([&] { return self->Compile(source, options); });
          },
          "source"_a, "options"_a)
      .def(
          "compile_file",
          [](Self self, const std::filesystem::path& path, const CompileOptions& options) {
            return Create([&] { return self->CompileFile(path, options); });
          },
          "path"_a, "options"_a)
      .def("create_stream", [](Self self) { return Create([&] { return self->CreateStream(); }); })
      .def(
          "dispatch",
          [](Self self, const Owned<Kernel>& kernel, nb::handle threads, nb::handle args,
             const Owned<Stream>* stream, bool timed) {
            const Threads sizes = ToThreads(threads);
            const Arguments arguments = ToArguments(args);
            return Call([&] {
              return self->Dispatch(*kernel, sizes, arguments,
                                    {.stream = StreamOf(stream), .timed = timed});
            });
          },
          "kernel"_a, "threads"_a.none(), "args"_a.none(), "stream"_a.none(), "timed"_a)
      .def(
          "copy",
          [](Self self, const Owned<Buffer>& source, uint64_t source_offset,
             const Owned<Buffer>& destination, uint64_t destination_offset, uint64_t size_bytes,
             const Owned<Stream>* stream, bool timed) {
            return Call([&] {
              return self->Copy(*source, *destination,
                                {source_offset, destination_offset, size_bytes},
                                {.stream = StreamOf(stream), .timed = timed});
            });
          },
          "source"_a, "source_offset"_a, "destination"_a, "destination_offset"_a, "size_bytes"_a,
          "stream"_a.none(), "timed"_a)
      .def(
          "fill",
          [](Self self, const Owned<Buffer>& buffer, uint32_t pattern, uint64_t offset,
             uint64_t size_bytes, const Owned<Stream>* stream, bool timed) {
            return Call([&] {
              return self->Fill(*buffer, pattern, {offset, size_bytes},
                                {.stream = StreamOf(stream), .timed = timed});
            });
          },
          "buffer"_a, "pattern"_a, "offset"_a, "size_bytes"_a, "stream"_a.none(), "timed"_a)
      .def("begin_capture", [](Self self) { return Call([&] { return self->BeginCapture(); }); })
      .def("wait", [](Self self) { Call([&] { return self->Wait(); }); })
      .def("resume", [](Self self) { return FieldsOf(Call([&] { return self->Resume(); })); })
      .def("statistics",
           [](Self self) { return FieldsOf(Call([&] { return self->GetStatistics(); })); })
      .def("close", [](Self self) {
        const WithoutGil without_gil;
        self->Close();
      });
}

}  // namespace kiln::python
