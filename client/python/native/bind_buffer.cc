// Buffers, their transfers and their views. Addresses are integers.

#include <bit>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "client/cpp/copy_across.h"
#include "client/cpp/session.h"
#include "client/python/native/bindings.h"
#include "client/python/native/borrowed_bytes.h"

namespace kiln::python {
namespace {

using nb::literals::operator""_a;

// A back end, an ordinal, an address, a size and an offset.
using GpuWriteFields = std::tuple<std::string, int, uintptr_t, uint64_t, uint64_t>;

// Python has one class of buffer, so a host buffer comes with the address of its bytes.
std::pair<Owned<Buffer>, uintptr_t> WithAddress(const HostBuffer& buffer) {
  return {Owned(static_cast<const Buffer&>(buffer)),
          std::bit_cast<uintptr_t>(buffer.bytes().data())};
}

void BindCreation(nb::module_& module) {
  module.def(
      "create_buffer",
      [](const Owned<Session>& session, uint64_t size_bytes, const std::string& label) {
        return Create([&] { return session->CreateBuffer(size_bytes, label); });
      },
      "session"_a, "size_bytes"_a, "label"_a);
  module.def(
      "create_host_buffer",
      [](const Owned<Session>& session, uint64_t size_bytes, const std::string& label) {
        return WithAddress(Call([&] { return session->CreateHostBuffer(size_bytes, label); }));
      },
      "session"_a, "size_bytes"_a, "label"_a);
}

void BindResults(nb::module_& module) {
  nb::enum_<ViewOptions::Ordering>(module, "Ordering")
      .value("hold_stream", ViewOptions::Ordering::kHoldStream)
      .value("wait", ViewOptions::Ordering::kWait)
      .value("by_caller", ViewOptions::Ordering::kByCaller);
  nb::class_<Owned<View>>(module, "View")
      .def_prop_ro("address",
                   [](const Owned<View>& self) { return std::bit_cast<uintptr_t>(self->data()); })
      .def_prop_ro("gpu_ordinal", [](const Owned<View>& self) {
        return self->gpu().transform([](const Gpu& gpu) { return gpu.ordinal; });
      });

  using Self = const Owned<Download>&;
  nb::class_<Owned<Download>>(module, "Download")
      .def("done", [](Self self) { return Call([&] { return self->Done(); }); })
      .def("wait", [](Self self) { return WithAddress(Call([&] { return self->Wait(); })); });
}

void BindCopyAcross(nb::module_& module) {
  nb::enum_<CopyRoute>(module, "CopyRoute")
      .value("device_to_device", CopyRoute::kDeviceToDevice)
      .value("through_host", CopyRoute::kThroughHost);
  module.def(
      "copy_across",
      [](const Owned<Buffer>& source, uint64_t source_offset, const Owned<Stream>* source_stream,
         const Owned<Buffer>& destination, uint64_t destination_offset,
         const Owned<Stream>* destination_stream, uint64_t size_bytes, bool through_host) {
        return Call([&] {
          return CopyAcross(*source, *destination, {source_offset, destination_offset, size_bytes},
                            {StreamOf(source_stream), StreamOf(destination_stream), through_host});
        });
      },
      "source"_a, "source_offset"_a, "source_stream"_a.none(), "destination"_a,
      "destination_offset"_a, "destination_stream"_a.none(), "size_bytes"_a, "through_host"_a);
}

void BindCopyRows(nb::module_& module) {
  module.def(
      "copy_rows",
      [](const Owned<Session>& session, const Owned<Buffer>& source, uint64_t source_offset,
         uint64_t row_bytes, const Owned<Buffer>& destination, uint64_t destination_offset,
         uint64_t pitch_bytes, uint32_t rows, const Owned<Buffer>* mask,
         const Owned<Buffer>* indices, const Owned<Stream>* stream, bool completes_write) {
        return Call([&] {
          RowCopy copy = {source_offset, row_bytes, destination_offset, pitch_bytes, rows};
          if (mask != nullptr) copy.mask = **mask;
          if (indices != nullptr) copy.indices = **indices;
          return session->CopyRows(
              *source, *destination, copy,
              {.stream = StreamOf(stream), .completes_write = completes_write});
        });
      },
      "session"_a, "source"_a, "source_offset"_a, "row_bytes"_a, "destination"_a,
      "destination_offset"_a, "pitch_bytes"_a, "rows"_a, "mask"_a.none(), "indices"_a.none(),
      "stream"_a.none(), "completes_write"_a);
}

}  // namespace

void BindBuffer(nb::module_& module) {
  BindCreation(module);
  BindResults(module);
  BindCopyAcross(module);
  BindCopyRows(module);
  const nb::class_<Argument> argument(module, "Argument");

  using Self = const Owned<Buffer>&;
  nb::class_<Owned<Buffer>>(module, "Buffer")
      .def("argument", [](Self self) -> Argument { return *self; })
      .def(
          "range_argument",
          [](Self self, uint64_t offset, uint64_t size_bytes, bool read_only) -> Argument {
            return read_only ? self->ReadOnly(offset, size_bytes) : self->Slice(offset, size_bytes);
          },
          "offset"_a, "size_bytes"_a, "read_only"_a)
      .def(
          "write",
          [](Self self, nb::handle data, uint64_t offset, const Owned<Stream>* stream) {
            const BorrowedBytes<const std::byte> bytes(data);
            Call([&] { return self->WriteBytes(bytes.elements(), {offset, StreamOf(stream)}); });
          },
          "data"_a, "offset"_a, "stream"_a.none())
      .def(
          "write_from_gpu",
          [](Self self, const std::vector<GpuWriteFields>& given, const Owned<Stream>* stream) {
            std::vector<GpuWrite> writes;
            writes.reserve(given.size());
            for (const auto& [backend, ordinal, address, size_bytes, offset] : given) {
              const auto* data = std::bit_cast<const void*>(address);
              writes.push_back({{{backend, ordinal}, data, size_bytes}, offset});
            }
            Call([&] { return self->WriteFromGpu(writes, StreamOf(stream)); });
          },
          "writes"_a, "stream"_a.none())
      .def(
          "read",
          [](Self self, nb::handle out, uint64_t offset, const Owned<Stream>* stream) {
            const BorrowedBytes<std::byte> bytes(out);
            Call([&] { return self->ReadBytes(bytes.elements(), {offset, StreamOf(stream)}); });
          },
          "out"_a, "offset"_a, "stream"_a.none())
      .def(
          "start_download",
          [](Self self, uint64_t offset, uint64_t size_bytes, const Owned<Stream>* stream) {
            return Create(
                [&] { return self->StartDownload({offset, StreamOf(stream)}, size_bytes); });
          },
          "offset"_a, "size_bytes"_a, "stream"_a.none())
      .def(
          "export",
          [](Self self, ViewOptions::Ordering ordering, uintptr_t gpu_stream) {
            return Create(
                [&] { return self->Export({ordering, std::bit_cast<void*>(gpu_stream)}); });
          },
          "ordering"_a, "gpu_stream"_a);
}

}  // namespace kiln::python
