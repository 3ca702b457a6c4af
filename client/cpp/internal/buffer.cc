#include "client/cpp/buffer.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <list>
#include <mutex>
#include <ranges>
#include <utility>
#include <vector>

#include "base/text.h"
#include "client/cpp/internal/connection.h"
#include "client/cpp/transport/transfer.h"
#include "proto/wire_limits.h"

namespace kiln {
namespace {

backends::Copy CopyOf(const GpuBytes& data, std::byte* destination) {
  return {std::bit_cast<backends::DeviceAddress>(destination),
          std::bit_cast<backends::DeviceAddress>(data.data), data.size_bytes};
}

absl::Status WriteThroughHost(const backends::ClientGpu& gpu, const GpuWrite& write,
                              const Buffer& buffer, const Stream& stream) {
  const auto bytes = std::make_unique_for_overwrite<std::byte[]>(write.data.size_bytes);
  KILN_RETURN_IF_ERROR(gpu.Run(std::array{CopyOf(write.data, bytes.get())}));
  return buffer.WriteBytes({bytes.get(), write.data.size_bytes}, {write.offset, stream});
}

}  // namespace

struct Buffer::State {
  ~State() {
    if (gpu == nullptr || !connection().link().CheckNotForked().ok()) return;
    // The client's kernels may still use the memory, and during its capture it cannot wait for
    // them.
    ViewFence& fence = connection().view_fence();
    if (fence.Wait().ok()) return;
    fence.Hold(handle);
    fence.Hold(memory);
  }

  Connection& connection() const { return *handle->connection(); }

  // What every transfer starts with. `action` is a noun, such as "write".
  absl::StatusOr<TransferPlace> BeginTransfer(std::string_view action, uint64_t bytes,
                                              const TransferOptions& options) const {
    KILN_RETURN_IF_ERROR(connection().CheckNotCapturing(Format("a {}", action)));
    // Checked here too, so that a write that is too long changes nothing.
    KILN_RETURN_IF_ERROR(
        ByteRange::Within({name, size_bytes}, options.offset, bytes, action).status());
    KILN_RETURN_IF_ERROR(connection().AwaitViews());
    return TransferPlace{handle->value(), options.offset, options.stream.handle()};
  }

  absl::Status Map();
  View ViewWith(std::function<void(void*)> drop) const {
    const std::string& backend = connection().adapter().backend;
    return {{memory.get(), std::move(drop)},
            size_bytes,
            gpu != nullptr ? std::optional(Gpu{backend, gpu->ordinal()}) : std::nullopt};
  }

  SharedHandle handle;
  uint64_t size_bytes;
  std::string name;
  Heap heap;
  std::shared_ptr<Mirror> mirror;

  // Map sets these, once.
  std::mutex mutex;
  std::shared_ptr<std::byte> memory;
  const backends::ClientGpu* gpu = nullptr;
  std::atomic<bool> is_replaced = false;

  std::mutex views_mutex;
  std::list<ViewOptions> views;
};

absl::Status Buffer::State::Map() {
  const std::scoped_lock lock(mutex);
  if (is_replaced) {
    return FailedPrecondition("{} has been replaced by a larger one: ask its scene for it again",
                              name);
  }
  if (memory != nullptr) return absl::OkStatus();
  Link& link = connection().link();
  const Adapter& adapter = connection().adapter();
  if (link.uses_shared_memory() && (heap == HEAP_HOST || adapter.buffers_on_host)) {
    KILN_ASSIGN_OR_RETURN(memory, connection().slabs().MapOnHost(handle->value()));
  } else if (link.uses_shared_memory()) {
    KILN_ASSIGN_OR_RETURN(const backends::ClientGpu* opened, connection().OpenGpu());
    KILN_ASSIGN_OR_RETURN(memory, connection().slabs().MapOnGpu(handle->value(), *opened));
    gpu = opened;
  } else if (heap == HEAP_HOST) {
    KILN_ASSIGN_OR_RETURN(Mapping mapping, Mapping::Anonymous(std::max<uint64_t>(size_bytes, 1)));
    mirror = std::make_shared<Mirror>(link, handle, std::move(mapping), size_bytes);
    connection().mirrors().Add(handle->value(), mirror);
    memory = {mirror, mirror->bytes().data()};
  } else {
    return FailedPrecondition(
        "{} cannot be shared with a session that uses gRPC: read a copy, or connect on the "
        "daemon's Unix socket with shared memory",
        name);
  }
  return absl::OkStatus();
}

Buffer::Buffer(SharedHandle handle, uint64_t size_bytes, std::string_view label, Heap heap)
    : state_(std::make_shared<State>(std::move(handle), size_bytes, ObjectName("buffer", label),
                                     heap)) {}

absl::StatusOr<Buffer> Buffer::Holding(Connection& connection, std::span<const std::byte> data,
                                       std::string_view label, const Stream& stream) {
  KILN_ASSIGN_OR_RETURN(Buffer buffer, connection.CreateBuffer(data.size(), label));
  KILN_RETURN_IF_ERROR(buffer.WriteBytes(data, {.stream = stream}));
  if (stream.handle() == kSetupStream) KILN_RETURN_IF_ERROR(connection.FinishSetup());
  return buffer;
}

uint64_t Buffer::handle() const { return state_->handle->value(); }

Connection& Buffer::connection() const { return state_->connection(); }

ByteRange::Bounds Buffer::bounds() const { return {state_->name, state_->size_bytes}; }

Buffer Buffer::As(SharedArrayType type) const {
  Buffer view = *this;
  view.type_ = std::move(type);
  return view;
}

absl::Status Buffer::CheckHolds(const ArrayType& elements, uint64_t offset,
                                std::optional<uint64_t> size_bytes) const {
  if (type_ == nullptr || IsBytes(elements.dtype())) return absl::OkStatus();
  const absl::Status status = type_->CheckFits(elements.dtype(), offset, size_bytes);
  return status.ok() ? status : InContext(state_->name, status);
}

absl::Status Buffer::WriteBytes(std::span<const std::byte> data,
                                const TransferOptions& options) const {
  KILN_ASSIGN_OR_RETURN(const TransferPlace place,
                        state_->BeginTransfer("write", data.size(), options));
  KILN_RETURN_IF_ERROR(state_->connection().staging().Write(place, data));
  const std::shared_ptr<Mirror>& mirror = state_->mirror;
  if (mirror == nullptr) return state_->connection().FinishBeforeReplays();
  return mirror->Pull(mirror->bytes().subspan(place.offset, data.size()), place.stream, 0);
}

absl::Status Buffer::WriteFromGpu(const GpuBytes& data, const TransferOptions& options) const {
  return WriteFromGpu(std::array{GpuWrite{data, options.offset}}, options.stream);
}

absl::Status Buffer::WriteFromGpu(std::span<const GpuWrite> writes, const Stream& stream) const {
  for (const auto& [data, offset] : writes) {
    KILN_RETURN_IF_ERROR(ByteRange::Within(bounds(), offset, data.size_bytes, "write").status());
  }
  KILN_RETURN_IF_ERROR(state_->BeginTransfer("write", 0, {}).status());
  auto filled =
      writes | std::views::filter([](const auto& each) { return each.data.size_bytes > 0; });
  const auto share_a_gpu = [](const auto& a, const auto& b) { return a.data.gpu == b.data.gpu; };
  Link& link = connection().link();
  for (auto run : filled | std::views::chunk_by(share_a_gpu)) {
    const Gpu& source = run.front().data.gpu;
    KILN_ASSIGN_OR_RETURN(const backends::ClientGpu* gpu,
                          backends::ClientGpu::Open(source.backend, source.ordinal));
    if (!ViewFence::is_bypassed) KILN_RETURN_IF_ERROR(gpu->Synchronize());
    if (!link.uses_shared_memory() || gpu->uuid() != connection().adapter().uuid) {
      for (const GpuWrite& write : run) {
        KILN_RETURN_IF_ERROR(WriteThroughHost(*gpu, write, *this, stream));
      }
      continue;
    }
    KILN_RETURN_IF_ERROR(state_->Map());
    KILN_RETURN_IF_ERROR(link.WaitForStream(stream.handle()));
    std::vector<backends::Copy> copies;
    for (const auto& [data, offset] : run) {
      copies.push_back(CopyOf(data, state_->memory.get() + offset));
    }
    KILN_RETURN_IF_ERROR(gpu->Run(copies));
  }
  return absl::OkStatus();
}

absl::Status Buffer::ReadBytes(std::span<std::byte> data, const TransferOptions& options) const {
  KILN_ASSIGN_OR_RETURN(const TransferPlace place,
                        state_->BeginTransfer("read", data.size(), options));
  if (const std::shared_ptr<Mirror>& mirror = state_->mirror) {
    KILN_RETURN_IF_ERROR(
        mirror->Push(mirror->bytes().subspan(place.offset, data.size()), place.stream));
  }
  const absl::Status status = state_->connection().staging().Read(place, data);
  state_->connection().PassOnPrinted(status);
  KILN_RETURN_IF_ERROR(status);
  for (const auto& mirror : state_->connection().mirrors().All()) mirror->StoreArrived();
  return absl::OkStatus();
}

absl::StatusOr<Download> Buffer::StartDownload(const TransferOptions& options,
                                               std::optional<uint64_t> size_bytes) const {
  Connection& connection = state_->connection();
  KILN_RETURN_IF_ERROR(connection.CheckNotCapturing("a read"));
  KILN_ASSIGN_OR_RETURN(const ByteRange range,
                        ByteRange::Within(bounds(), options.offset, size_bytes, "read"));
  KILN_ASSIGN_OR_RETURN(HostBuffer destination,
                        HostBuffer::Create(connection, range.size(), "download"));
  KILN_ASSIGN_OR_RETURN(Ticket ticket,
                        connection.Copy(handle(), range.offset(), destination.handle(), 0,
                                        range.size(), {.stream = options.stream}));
  return Download(std::move(destination), std::move(ticket));
}

absl::StatusOr<View> Buffer::Export(const ViewOptions& options) const {
  Connection& connection = state_->connection();
  KILN_RETURN_IF_ERROR(connection.CheckNotCapturing("an export"));
  KILN_RETURN_IF_ERROR(Map());
  KILN_RETURN_IF_ERROR(connection.Wait().status());
  return Share(options);
}

absl::StatusOr<View> Buffer::Share(const ViewOptions& options) const {
  KILN_RETURN_IF_ERROR(Map());
  if (state_->gpu != nullptr) {
    // A hold that finds none asks again, and says why.
    connection().doorbells().OpenAhead().IgnoreError();
    connection().view_fence().NoteViewMade(*state_->gpu);
  }

  using enum ViewOptions::Ordering;
  const bool has_no_stream = state_->gpu == nullptr && options.ordering == kHoldStream;
  const std::scoped_lock lock(state_->views_mutex);
  state_->views.push_front(has_no_stream ? ViewOptions{kWait} : options);
  return state_->ViewWith([state = state_, entry = state_->views.begin()](void* /*data*/) {
    if (!state->connection().link().CheckNotForked().ok()) return;
    if (state->gpu != nullptr) state->connection().view_fence().NoteViewDropped();
    const std::scoped_lock lock(state->views_mutex);
    state->views.erase(entry);
  });
}

absl::StatusOr<Buffer> Buffer::MakeAlike(std::string_view label) const {
  KILN_ASSIGN_OR_RETURN(const Buffer alike,
                        connection().CreateBuffer(size_bytes(), label, state_->heap));
  return alike.As(type_);
}

absl::Status Buffer::Map() const { return state_->Map(); }

View Buffer::HandOver(std::function<void(const Buffer&)> take_back) const {
  return state_->ViewWith([buffer = *this, take_back = std::move(take_back)](void* /*data*/) {
    if (const backends::ClientGpu* gpu = buffer.state_->gpu) {
      buffer.connection().view_fence().NoteViewMade(*gpu);
      buffer.connection().view_fence().NoteViewDropped();
    }
    take_back(buffer);
  });
}

std::vector<ViewOptions> Buffer::views() const {
  const std::scoped_lock lock(state_->views_mutex);
  return {state_->views.begin(), state_->views.end()};
}

absl::Status Buffer::StopSharing() const {
  if (!views().empty()) {
    return FailedPrecondition(
        "{} must widen, but frames would then not read a view of it that lives: drop the view, or "
        "give the scene a fixed capacity when you make it",
        state_->name);
  }
  KILN_RETURN_IF_ERROR(connection().AwaitViews());
  state_->is_replaced = true;
  return absl::OkStatus();
}

void Buffer::ResumeSharing() const { state_->is_replaced = false; }

absl::StatusOr<HostBuffer> HostBuffer::Create(Connection& connection, uint64_t size_bytes,
                                              std::string_view label) {
  KILN_ASSIGN_OR_RETURN(Buffer buffer, connection.CreateBuffer(size_bytes, label, HEAP_HOST));
  KILN_RETURN_IF_ERROR(buffer.Map());
  return HostBuffer(std::move(buffer));
}

std::span<std::byte> HostBuffer::bytes() const { return {state_->memory.get(), size_bytes()}; }

}  // namespace kiln
