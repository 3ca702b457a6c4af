#include "client/cpp/internal/connection.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include <utf8_validity.h>

#include "client/cpp/internal/frame_claim.h"
#include "proto/wire_limits.h"
#include "wire/argument_views.h"

namespace kiln {

absl::StatusOr<v1::Reply> Connection::Call(v1::Request request) {
  KILN_RETURN_IF_ERROR(link_.CheckNotForked());
  if (!link_.OwesReleases() && PoolsWithSpare().empty()) return link_.Call(std::move(request));
  absl::StatusOr<v1::Reply> reply = link_.Call(request);
  if (!absl::IsResourceExhausted(reply.status())) return reply;
  DropSpareExports();
  KILN_RETURN_IF_ERROR(link_.AwaitOwedReleases());
  return link_.Call(std::move(request));
}

void Connection::NoteExportPool(std::weak_ptr<ExportPool> pool) {
  const std::scoped_lock lock(mutex_);
  export_pools_.insert(std::move(pool));
}

std::vector<std::shared_ptr<ExportPool>> Connection::PoolsWithSpare() {
  std::vector<std::shared_ptr<ExportPool>> pools;
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(export_pools_, [](const auto& pool) { return pool.expired(); });
    for (const auto& pool : export_pools_) pools.push_back(pool.lock());
  }
  std::erase_if(pools, [](const auto& pool) { return pool == nullptr || !pool->has_spare(); });
  return pools;
}

void Connection::DropSpareExports() {
  for (const std::shared_ptr<ExportPool>& pool : PoolsWithSpare()) pool->DropSpare();
}

absl::StatusOr<Buffer> Connection::CreateBuffer(uint64_t size_bytes, std::string_view label,
                                                Heap heap) {
  KILN_RETURN_IF_ERROR(CheckText("a label", label));
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply,
                        Call(CreateBufferRequest(size_bytes, label, static_cast<v1::Heap>(heap))));
  return Buffer(Adopt(reply.create_buffer().buffer()), size_bytes, label, heap);
}

absl::Status Connection::FinishSetup() { return link_.WaitForStream(kSetupStream); }

absl::StatusOr<const backends::ClientGpu*> Connection::OpenGpu() {
  if (gpu_ == nullptr) {
    KILN_ASSIGN_OR_RETURN(gpu_, backends::ClientGpu::Open(adapter_.backend, adapter_.uuid));
  }
  return gpu_.load();
}

std::shared_ptr<const void> Connection::NoteGpuUse(const backends::ClientGpu& gpu) {
  view_fence_.NoteViewMade(gpu);
  return {this, [weak = weak_from_this()](const void* /*unused*/) {
            if (const auto connection = weak.lock()) connection->view_fence_.NoteViewDropped();
          }};
}

absl::Status Connection::AwaitViews() {
  if (ViewFence::is_bypassed) return absl::OkStatus();
  KILN_RETURN_IF_ERROR(view_fence_.Wait());
  doorbells_.NoteReplays();
  return CheckEnqueued();
}

absl::Status Connection::FinishBeforeReplays() {
  return doorbells_.HasCaptured() ? link_.Wait({.keep_failures = true}).status() : absl::OkStatus();
}

absl::Status Connection::CheckEnqueued() {
  KILN_RETURN_IF_ERROR(link_.CheckNotForked());
  absl::Status failure = stream_holds_.TakeFailure();
  if (failure.ok()) failure = doorbells_.TakeFailure();
  if (!failure.ok()) PassOnPrinted(failure);
  return failure;
}

absl::StatusOr<Ticket> Connection::Submit(std::span<v1::Command> commands,
                                          const SubmitOptions& options, const Effects& effects) {
  KILN_RETURN_IF_ERROR(link_.CheckNotForked());
  if (!options.label.empty()) {
    KILN_RETURN_IF_ERROR(CheckText("a label", options.label));
    for (v1::Command& command : commands) command.set_label(options.label);
  }
  KILN_ASSIGN_OR_RETURN(const bool recorded, Record(commands, options, effects));
  if (recorded) return Ticket(shared_from_this(), 0);

  KILN_RETURN_IF_ERROR(AwaitViews());
  const uint64_t stream = options.stream.handle();
  for (const MirrorUse& use : effects.mirrored) {
    if (use.reads) KILN_RETURN_IF_ERROR(use.mirror->Push(use.part, stream));
  }
  KILN_ASSIGN_OR_RETURN(const uint64_t id,
                        options.completes_write
                            ? link_.SubmitWrite(std::move(commands.front()), stream)
                            : link_.Submit(commands, stream, options.timed));
  Ticket ticket(shared_from_this(), id);
  for (const auto& claim : effects.claims) claim->MakeCurrent(ticket, options.stream);
  for (const MirrorUse& use : effects.mirrored) {
    if (use.writes) KILN_RETURN_IF_ERROR(use.mirror->Pull(use.part, stream, id));
  }
  if (!effects.mirrored.empty()) {
    for (const uint64_t event : effects.events) mirrors_.NoteRecord(event, id);
  }
  if (!effects.claims.empty()) KILN_RETURN_IF_ERROR(OrderViewsAfter(ticket, effects));
  KILN_RETURN_IF_ERROR(FinishBeforeReplays());
  return ticket;
}

absl::StatusOr<bool> Connection::Record(std::span<v1::Command> commands,
                                        const SubmitOptions& options, const Effects& effects) {
  const std::scoped_lock lock(mutex_);
  const auto found = recordings_.find(std::this_thread::get_id());
  if (found == recordings_.end()) return false;
  if (options.timed) {
    return InvalidArgument(
        "a captured command has no timing of its own: give it a label, and time the graph's "
        "launch");
  }
  Recording& recording = found->second;
  for (v1::Command& command : commands) {
    command.set_branch(options.stream.handle());
    if (command.has_record_event()) {
      recording.effects.events.push_back(command.record_event().event());
    }
    *recording.request.add_commands() = std::move(command);
  }
  recording.effects.events.append_range(effects.events);
  for (const auto& claim : effects.claims) {
    recording.effects.claims.emplace_back(claim)->NoteCaptured();
  }
  for (const MirrorUse& use : effects.mirrored) {
    recording.effects.mirrored.emplace_back(use).step = options.label;
  }
  return true;
}

absl::Status Connection::OrderViewsAfter(const Ticket& ticket, const Effects& effects) {
  std::set<void*> gpu_streams;
  bool waits = false;
  const auto note_views = [&](const Array& array) {
    for (const ViewOptions& view : array.buffer.views()) {
      stream_holds_.NoteDrawn({array.buffer.handle(), ticket.number()});
      waits |= view.ordering == ViewOptions::Ordering::kWait;
      if (view.ordering == ViewOptions::Ordering::kHoldStream) gpu_streams.insert(view.gpu_stream);
    }
  };
  for (const auto& claim : effects.claims) {
    std::ranges::for_each(claim->sensor().outputs, note_views);
    std::ranges::for_each(claim->sensor().facts, note_views);
  }
  if (waits) return ticket.Wait().status();
  const backends::ClientGpu* gpu = view_fence_.viewing_gpu();
  for (void* gpu_stream : gpu_streams) {
    // Null if another thread has just dropped the last view.
    if (gpu != nullptr) KILN_RETURN_IF_ERROR(stream_holds_.Add(*gpu, gpu_stream));
  }
  return absl::OkStatus();
}

absl::StatusOr<Ticket> Connection::Copy(uint64_t source, uint64_t source_offset,
                                        uint64_t destination, uint64_t destination_offset,
                                        uint64_t size_bytes, const SubmitOptions& options) {
  Effects effects;
  NoteUse(effects, source, {.reads = true}, source_offset, size_bytes);
  NoteUse(effects, destination, {.writes = true}, destination_offset, size_bytes);
  return Submit(CopyCommand(source, source_offset, destination, destination_offset, size_bytes),
                options, effects);
}

void Connection::NoteUse(Effects& effects, uint64_t buffer, MirrorUse use, uint64_t offset,
                         uint64_t size_bytes) {
  if (mirrors_.empty() || !link_.CheckNotForked().ok()) return;
  use.mirror = mirrors_.Find(buffer);
  // The worker refuses a range that is out of bounds.
  if (use.mirror == nullptr || offset > use.mirror->bytes().size()) return;
  use.part = ChunkOf(use.mirror->bytes(), offset, size_bytes);
  effects.mirrored.push_back(std::move(use));
}

void Connection::NoteUses(Effects& effects, const v1::Signature& signature,
                          std::string_view packed_args) {
  if (mirrors_.empty()) return;
  ArgumentViews views;
  if (!views.Parse(packed_args.substr(signature.argument_bytes()))) return;
  for (const BufferSlot& slot : BufferSlotsOf(signature)) {
    uint64_t buffer = 0;
    std::memcpy(&buffer, &packed_args[slot.offset_bytes], sizeof buffer);
    const v1::ArgumentViews::Buffer& view = views.BufferAt(slot.offset_bytes);
    NoteUse(effects, buffer, {.reads = true, .writes = slot.writable}, view.offset(),
            view.has_size_bytes() ? view.size_bytes() : std::dynamic_extent);
  }
}

void Connection::NoteCaptured(LabelledDispatch dispatch) {
  const std::scoped_lock lock(mutex_);
  const auto found = recordings_.find(std::this_thread::get_id());
  if (found != recordings_.end()) found->second.dispatches.push_back(std::move(dispatch));
}

absl::StatusOr<v1::WaitResponse> Connection::Wait(const WaitOptions& options) {
  KILN_RETURN_IF_ERROR(CheckNotCapturing("a wait"));
  const bool is_for_all = options.ticket == 0 && options.event == 0;
  KILN_RETURN_IF_ERROR(is_for_all ? AwaitEnqueued() : doorbells_.TakeFailure());
  return Await(options);
}

absl::StatusOr<v1::WaitResponse> Connection::Await(const WaitOptions& options) {
  const uint64_t last_ticket = link_.last_ticket();
  absl::StatusOr<v1::WaitResponse> response = link_.Wait(options);
  PassOnPrinted(response.status());
  if (!response.ok() || !response->done()) return response;
  if (options.ticket == 0 && options.event == 0) stream_holds_.NoteSucceeded(last_ticket);
  for (const std::shared_ptr<Mirror>& mirror : mirrors_.All()) {
    mirror->StoreArrived();
    // What was pulled before an event's record has arrived before the answer.
    const uint64_t ticket = options.event != 0 ? mirrors_.TicketOf(options.event) : options.ticket;
    if ((options.event != 0 && ticket == 0) || !mirror->Awaits(ticket)) continue;
    if (options.poll && !mirror->has_lost_chunks()) {
      response->set_done(false);
    } else {
      KILN_RETURN_IF_ERROR(mirror->AwaitPulled(ticket));
    }
  }
  return response;
}

absl::Status Connection::HoldGpuStream(void* gpu_stream) {
  const backends::ClientGpu* gpu = view_fence_.viewing_gpu();
  if (gpu == nullptr) return Wait().status();
  KILN_RETURN_IF_ERROR(CheckNotCapturing("a wait"));
  // A loop may have no other wait, and must still hear of failures.
  absl::Status status = link_.TakeKeptFailure();
  if (status.ok()) status = doorbells_.TakeFailure();
  status.Update(link_.CheckNotAborted());
  status.Update(stream_holds_.Add(*gpu, gpu_stream));
  PassOnPrinted(status);
  return status;
}

void Connection::PassOnPrinted(const absl::Status& outcome) {
  // An error has no room for what the kernel printed before its overrun, so ask for that.
  if (absl::IsOutOfRange(outcome)) link_.Wait({.poll = true, .keep_failures = true}).IgnoreError();
  link_.SendWithoutWaiting();
  printed_.PassOn();
}

void Connection::Release(uint64_t handle) {
  if (!link_.CheckNotForked().ok()) return;
  {
    const std::scoped_lock lock(mutex_);
    if (!recordings_.empty()) {
      const SharedHandle held = Adopt(handle);
      for (auto& [thread, recording] : recordings_) recording.dropped_handles.push_back(held);
      return;
    }
  }
  link_.Release(handle);
}

absl::Status Connection::BeginCapture() {
  KILN_RETURN_IF_ERROR(CheckNotCapturing("another capture"));
  const std::scoped_lock lock(mutex_);
  recordings_[std::this_thread::get_id()];
  return absl::OkStatus();
}

Connection::Recording Connection::EndCapture(std::thread::id thread) {
  const std::scoped_lock lock(mutex_);
  return std::move(recordings_.extract(thread).mapped());
}

absl::Status Connection::CheckNotCapturing(std::string_view action) {
  KILN_RETURN_IF_ERROR(link_.CheckNotForked());
  const std::scoped_lock lock(mutex_);
  if (!recordings_.contains(std::this_thread::get_id())) return absl::OkStatus();
  return FailedPrecondition("{} cannot be part of a graph: end the capture first", action);
}

absl::Status Connection::Conclude() {
  if (!link_.CheckNotForked().ok()) return absl::OkStatus();
  absl::Status status;
  if (doorbells_.has_rung() && !link_.is_closed()) {
    status = view_fence_.Wait();
    status.Update(doorbells_.Conclude());
    Await({.poll = true, .keep_failures = true}).IgnoreError();  // For what the rings printed.
  }
  status.Update(link_.Conclude([this] { return Await({}).status(); }));
  return status;
}

void Connection::Abort() {
  if (!link_.CheckNotForked().ok()) return;
  link_.Close();
  slabs_.DropKept();
  view_fence_.Close();  // What it holds keeps this object alive.
}

absl::StatusOr<uint64_t> CheckCopy(const Buffer& source, const Buffer& destination,
                                   const CopyRange& range) {
  KILN_RETURN_IF_ERROR(CheckSameNumbers(source.type(), destination.type()));
  KILN_ASSIGN_OR_RETURN(
      const ByteRange read,
      ByteRange::Within(source.bounds(), range.source_offset, range.size_bytes, "copy"));
  KILN_RETURN_IF_ERROR(
      ByteRange::Within(destination.bounds(), range.destination_offset, read.size(), "copy")
          .status());
  return read.size();
}

absl::Status CheckText(std::string_view what, std::string_view text) {
  const size_t valid_bytes = utf8_range::SpanStructurallyValid(text);
  if (valid_bytes == text.size()) return absl::OkStatus();
  return InvalidArgument("{} is not UTF-8: see byte {}", what, valid_bytes);
}

Handle::~Handle() { connection_->Release(value_); }

}  // namespace kiln
