#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <absl/strings/str_cat.h>

#include "base/byte_range.h"
#include "base/status.h"
#include "client/cpp/handle.h"
#include "client/cpp/stream.h"
#include "client/cpp/view.h"
#include "proto/results.h"
#include "wire/argument_values.h"

namespace kiln {

// A vector, array or span whose elements are their bytes.
template <typename Range>
concept PlainRange = std::ranges::contiguous_range<Range> &&
                     std::is_trivially_copyable_v<std::ranges::range_value_t<Range>>;

struct TransferOptions {
  // In bytes.
  uint64_t offset = 0;
  Stream stream;
};

// One of the writes of Buffer::WriteFromGpu.
struct GpuWrite {
  GpuBytes data;
  // In bytes.
  uint64_t offset = 0;
};

// In bytes.
struct CopyRange {
  uint64_t source_offset = 0;
  uint64_t destination_offset = 0;
  // If absent, all the rest of the source.
  std::optional<uint64_t> size_bytes;
};

struct WorldWriteOptions {
  // How far apart the buffer's rows start, if they are longer than those that are written.
  uint64_t pitch_bytes = 0;
  Stream stream;
};

class Download;

// Memory that kernels address: the device's, unless it is a HostBuffer.
//
// One that was made from elements, or by the renderer, has their type. Parameters, transfers and
// copies of other elements refuse it. One that was made by its size holds bytes.
class Buffer {
 public:
  Buffer(SharedHandle handle, uint64_t size_bytes, std::string_view label, Heap heap = HEAP_DEVICE);
  // A new one, with `data` written to it on `stream`. Users call Session::CreateBufferFrom.
  static absl::StatusOr<Buffer> Holding(Connection& connection, std::span<const std::byte> data,
                                        std::string_view label, const Stream& stream = {});

  uint64_t handle() const;
  uint64_t size_bytes() const { return bounds().size_bytes; }
  ByteRange::Bounds bounds() const;

  const SharedArrayType& type() const { return type_; }
  // The same memory, taken for other elements. As<std::byte>() fits anything.
  template <typename Element>
  Buffer As() const {
    return As(FlatArrayType(ScalarOf<Element>(), sizeof(Element), size_bytes() / sizeof(Element)));
  }
  Buffer As(SharedArrayType type) const;
  // Refuses to take it, or a part, for such elements. Any buffer may be taken for bytes.
  absl::Status CheckHolds(const ArrayType& elements, uint64_t offset = 0,
                          std::optional<uint64_t> size_bytes = {}) const;

  // The same for `count` rows, each of which goes to the start of one of its own.
  template <PlainRange Range>
  absl::Status CheckHoldsRows(const Range& rows, uint64_t count) const {
    return CheckHolds(ElementsOf<std::ranges::range_value_t<Range>>(), 0,
                      count != 0 ? std::span(rows).size_bytes() / count : 0);
  }

  // Writes after what the stream already holds. Returns once it has taken the caller's bytes. If a
  // fault loses the write, Session::Resume sends it again.
  absl::Status WriteBytes(std::span<const std::byte> data,
                          const TransferOptions& options = {}) const;
  template <PlainRange Range>
  absl::Status Write(const Range& data, const TransferOptions& options = {}) const {
    const auto bytes = std::as_bytes(std::span(data));
    KILN_RETURN_IF_ERROR(
        CheckHolds(ElementsOf<std::ranges::range_value_t<Range>>(), options.offset, bytes.size()));
    return WriteBytes(bytes, options);
  }
  // The same from one of this process's GPUs, after the work that it has queued there. A local
  // session on that GPU copies on the device; any other goes through the host.
  absl::Status WriteFromGpu(const GpuBytes& data, const TransferOptions& options = {}) const;
  // Several such writes, in order. If any does not fit, none is made. Those in a row that are
  // copied on the device share their waits.
  absl::Status WriteFromGpu(std::span<const GpuWrite> writes, const Stream& stream = {}) const;
  // Writes a row for each of `worlds`, in that order, to a buffer that has one as long for every
  // world. A scene's per-world buffers have longer ones: use Array::WriteWorlds for those. Only
  // those rows travel. Session::CopyRows does the same on the device.
  absl::Status WriteWorldBytes(std::span<const std::byte> rows, std::span<const uint32_t> worlds,
                               const WorldWriteOptions& options = {}) const;
  template <PlainRange Range>
  absl::Status WriteWorlds(const Range& rows, std::span<const uint32_t> worlds,
                           const WorldWriteOptions& options = {}) const {
    KILN_RETURN_IF_ERROR(CheckHoldsRows(rows, worlds.size()));
    return WriteWorldBytes(std::as_bytes(std::span(rows)), worlds, options);
  }

  // Waits for what the stream already holds, and reads.
  absl::Status ReadBytes(std::span<std::byte> data, const TransferOptions& options = {}) const;
  // The same for all of the buffer.
  template <typename Element>
  absl::StatusOr<std::vector<Element>> Read(const Stream& stream = {}) const {
    KILN_RETURN_IF_ERROR(CheckHolds(ElementsOf<Element>()));
    if (size_bytes() % sizeof(Element) != 0) {
      return absl::InvalidArgumentError(absl::StrCat(bounds().name, " (", size_bytes(),
                                                     " bytes) is no whole number of ",
                                                     sizeof(Element), "-byte elements"));
    }
    std::vector<Element> elements(size_bytes() / sizeof(Element));
    KILN_RETURN_IF_ERROR(
        ReadBytes(std::as_writable_bytes(std::span(elements)), {.stream = stream}));
    return elements;
  }
  // Copies what the buffer will hold after the stream's work so far, and does not wait. Without a
  // size, it takes all the rest.
  absl::StatusOr<Download> StartDownload(const TransferOptions& options = {},
                                         std::optional<uint64_t> size_bytes = {}) const;

  // Waits for the session's work, and gives the buffer's own memory. For device memory, that needs
  // a local session, and on a GPU loads its driver into this process.
  absl::StatusOr<View> Export(const ViewOptions& options = {}) const;

  // Arguments: a part, which the kernel sees as the whole; and one that is refused for any
  // parameter through which the kernel could write. Without a size, they take all the rest.
  BufferArgument Slice(uint64_t offset, std::optional<uint64_t> size_bytes = {}) const {
    return {BufferHandle{handle()}, offset, size_bytes, /*read_only=*/false, type_};
  }
  BufferArgument ReadOnly(uint64_t offset = 0, std::optional<uint64_t> size_bytes = {}) const {
    return {BufferHandle{handle()}, offset, size_bytes, /*read_only=*/true, type_};
  }

  // NOLINTNEXTLINE(google-explicit-constructor): arguments are written as plain values.
  operator Argument() const { return Slice(0); }

  // The rest are not for users.
  Connection& connection() const;
  // A new, zeroed one of the same size.
  absl::StatusOr<Buffer> MakeAlike(std::string_view label) const;
  // Maps it into this process, once.
  absl::Status Map() const;
  // Export, without its wait.
  absl::StatusOr<View> Share(const ViewOptions& options) const;
  // A view of a mapped buffer that the session leaves alone, and so need not wait for, until
  // `take_back` is called.
  View HandOver(std::function<void(const Buffer&)> take_back) const;
  // The options of each view from Export that lives. On the host, none holds a stream.
  std::vector<ViewOptions> views() const;
  // For one that the daemon is about to replace: Map, and so exports and writes from a GPU, fail
  // until the second. The first fails while there are views, and waits for what was queued on any.
  absl::Status StopSharing() const;
  void ResumeSharing() const;

 protected:
  struct State;

  std::shared_ptr<State> state_;
  SharedArrayType type_;
};

// Pinned host memory, which the client fills and reads in place, and which kernels and copies
// address directly. Leave it alone from when work that uses it is submitted until that is done.
//
// Over gRPC, bytes() are a copy, which is sent before each use and brought back after it.
class HostBuffer : public Buffer {
 public:
  static absl::StatusOr<HostBuffer> Create(Connection& connection, uint64_t size_bytes,
                                           std::string_view label);

  // Aligned to 64 bytes, and valid while any copy of this object lives.
  std::span<std::byte> bytes() const;
  template <typename Element>
  std::span<Element> elements() const {
    return {reinterpret_cast<Element*>(bytes().data()), size_bytes() / sizeof(Element)};
  }

 private:
  explicit HostBuffer(Buffer buffer) : Buffer(std::move(buffer)) {}
};

// Bytes on their way to the client.
class Download {
 public:
  Download(HostBuffer destination, Ticket ticket)
      : destination_(std::move(destination)), ticket_(std::move(ticket)) {}

  // Does not wait.
  absl::StatusOr<bool> Done() const { return ticket_.Done(); }
  // Gives the bytes, in a buffer of their own.
  absl::StatusOr<HostBuffer> Wait() const {
    KILN_RETURN_IF_ERROR(ticket_.Wait().status());
    return destination_;
  }

 private:
  HostBuffer destination_;
  Ticket ticket_;
};

}  // namespace kiln
