// Daemons, sessions and the work that is submitted to them.

#include "client/python/native/arguments.h"
#include "client/python/native/bindings.h"
#include "client/python/native/printing.h"
#include "client/python/native/wrap.h"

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
        return Create([&] { return LocalDaemon::Start({program, flags, CheckInterrupt}); });
      },
      "program"_a, "flags"_a);
}

// With the warnings that it brought.
auto OpenSession(const Fields& keywords, uint64_t listener) {
  std::vector<std::string> warnings;
  auto options = OptionsFrom<ConnectOptions>(keywords);
  options.on_warning = [&](std::string_view warning) { warnings.emplace_back(warning); };
  options.on_print = KeepPrintedFor(listener);
  Owned session = Create([&] { return Connect(options); });
  return std::pair(std::move(session), std::move(warnings));
}

// The hot path, where even a tuple of options would count.
Ticket Dispatch(const Owned<Session>& session, const Owned<Kernel>& kernel, nb::handle threads,
                nb::handle args, Parameter<Stream>::Given stream, bool timed,
                const std::string& label) {
  const Threads sizes = ToThreads(threads);
  const Arguments arguments = ToArguments(args);
  return Call([&] {
    return session->Dispatch(*kernel, sizes, arguments,
                             {Parameter<Stream>{stream}.value, timed, label});
  });
}

void KeepMemory(const Owned<Session>& session, uint64_t keep_bytes, bool on_host) {
  Call([&] { return session->KeepMemory(keep_bytes, on_host ? HEAP_HOST : HEAP_DEVICE); });
}

constexpr auto kCreateMesh =
    nb::overload_cast<const MeshArrays&, std::string_view>(&Session::CreateMesh, nb::const_);

}  // namespace

void BindSession(nb::module_& module) {
  BindDaemon(module);
  module.def("connect", &OpenSession, "keywords"_a, "listener"_a);
  module.def("list_adapters", kWrapped<&ListAdapters>);
  module.def("list_sessions", kWrapped<&ListSessions>);
  module.def("end_session", kWrapped<&EndSession>);
  module.def("restart_adapter", kWrapped<&RestartAdapter>);

  using Self = const Owned<Session>&;
  nb::class_<Owned<Session>>(module, "Session")
      .def_prop_ro("adapter", [](Self self) { return FieldsOf(self->adapter()); })
      .def_prop_ro("number", [](Self self) { return self->number(); })
      .def_prop_ro("tenant", [](Self self) { return self->tenant(); })
      .def_prop_ro("uses_shared_memory", [](Self self) { return self->uses_shared_memory(); })
      .def("compile", kWrapped<&Session::Compile>)
      .def("compile_file", kWrapped<&Session::CompileFile>)
      .def("check", kWrapped<&Session::Check>)
      .def("check_file", kWrapped<&Session::CheckFile>)
      .def("create_buffer", kWrapped<&Session::CreateBuffer>)
      .def("create_host_buffer", kWrapped<&Session::CreateHostBuffer>)
      .def("create_texture", kWrapped<&Session::CreateTexture>)
      .def("create_stream", kWrapped<&Session::CreateStream>)
      .def("create_event", kWrapped<&Session::CreateEvent>)
      .def("create_mesh", kWrapped<kCreateMesh>)
      .def("create_deformable_mesh", kWrapped<&Session::CreateDeformableMesh>)
      .def("create_height_field", kWrapped<&Session::CreateHeightField>)
      .def("create_material", kWrapped<&Session::CreateMaterial>)
      .def("create_scene", kWrapped<&Session::CreateScene>)
      .def("dispatch", &Dispatch, "kernel"_a, "threads"_a.none(), "args"_a.none(), "stream"_a,
           "timed"_a, "label"_a)
      .def("copy", kWrapped<&Session::Copy>)
      .def("copy_rows", kWrapped<&Session::CopyRows>)
      .def("fill", kWrapped<&Session::Fill>)
      .def("copy_to_texture", kWrapped<&Session::CopyToTexture>)
      .def("copy_from_texture", kWrapped<&Session::CopyFromTexture>)
      .def("generate_mips", kWrapped<&Session::GenerateMips>)
      .def("record_event", kWrapped<&Session::RecordEvent>)
      .def("wait_event", kWrapped<&Session::WaitEvent>)
      .def("begin_capture", kWrapped<&Session::BeginCapture>)
      .def("wait", kWrapped<&Session::Wait>)
      .def("wait_for_kernels", kWrapped<&Session::WaitForKernels>)
      .def("hold_gpu_stream", kWrapped<&Session::HoldGpuStream>)
      .def("check_enqueued", kWrapped<&Session::CheckEnqueued>)
      .def("is_capturing", kWrapped<&Session::IsCapturing>)
      .def("resume", kWrapped<&Session::Resume>)
      .def("memory", kWrapped<&Session::GetMemory>)
      .def("keep_memory", &KeepMemory, "keep_bytes"_a, "on_host"_a)
      .def("trim_memory", kWrapped<&Session::TrimMemory>)
      .def("statistics", kWrapped<&Session::GetStatistics>)
      .def("finish_setup", kWrapped<&Session::FinishSetup>)
      .def("conclude", kWrapped<&Session::Conclude>)
      .def("close", kWrapped<&Session::Close>)
      .def("abort", [](Self self) {
        const WithoutGil without_gil;
        self->Abort();
      });
  module.def("setup_stream", [] { return Owned(Stream::ForSetup()); });
}

}  // namespace kiln::python
