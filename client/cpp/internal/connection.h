// What a session's objects share.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "client/cpp/buffer.h"
#include "client/cpp/connect_options.h"
#include "client/cpp/internal/doorbells.h"
#include "client/cpp/internal/mirror.h"
#include "client/cpp/internal/stream_holds.h"
#include "client/cpp/internal/view_fence.h"
#include "client/cpp/kernel.h"
#include "client/cpp/stream.h"
#include "client/cpp/transport/link.h"
#include "client/cpp/transport/printed_text.h"
#include "client/cpp/transport/shared_slabs.h"
#include "client/cpp/transport/staging.h"
#include "kiln/v1/device.pb.h"
#include "proto/result_messages.h"
#include "wire/arguments.h"

namespace kiln {

class ExportPool;
class FrameClaim;

struct Kernel::WireSignature {
  v1::Signature message;
};

// A dispatch with a label, as it was captured, so that a launch need give only what changes.
struct LabelledDispatch {
  std::string label;
  Kernel kernel;
  Arguments args;
};

// What the client must do each time that some commands are submitted.
struct Effects {
  // The frames that they draw.
  std::vector<std::shared_ptr<const FrameClaim>> claims;
  std::vector<MirrorUse> mirrored;
  // The events that a graph records.
  std::vector<uint64_t> events;
};

// A link, and the rules that hold for all that goes over it: captures, and the order of the
// session's work and the client's own. Thread-safe.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  // What a thread has captured so far.
  struct Recording {
    v1::CreateGraphRequest request;
    Effects effects;
    std::vector<LabelledDispatch> dispatches;
    // Handles that were dropped meanwhile, which its commands may name.
    std::vector<SharedHandle> dropped_handles;
  };

  Connection(OpenedTransport opened, InterruptCheck check_interrupt, StagingOptions staging,
             std::function<void(std::string_view)> on_print)
      : printed_(std::move(on_print)),
        link_(std::move(opened), std::move(check_interrupt), printed_),
        staging_(link_, slabs_, staging) {}

  const v1::OpenSessionResponse& session() const { return link_.session(); }
  const Adapter& adapter() const { return adapter_; }
  Link& link() { return link_; }
  SharedSlabs& slabs() { return slabs_; }
  Staging& staging() { return staging_; }
  Mirrors& mirrors() { return mirrors_; }
  ViewFence& view_fence() { return view_fence_; }
  Doorbells& doorbells() { return doorbells_; }

  // The adapter, as one of this process's GPUs.
  absl::StatusOr<const backends::ClientGpu*> OpenGpu();
  // Counts as a view for as long as the result lives.
  std::shared_ptr<const void> NoteGpuUse(const backends::ClientGpu& gpu);

  // If the call lacks room that only the client itself holds, that is freed and it is made again.
  absl::StatusOr<v1::Reply> Call(v1::Request request);
  void NoteExportPool(std::weak_ptr<ExportPool> pool);
  void DropSpareExports();

  // Takes over a handle that a reply has brought.
  SharedHandle Adopt(uint64_t handle) {
    return std::make_shared<Handle>(shared_from_this(), handle);
  }
  absl::StatusOr<Buffer> CreateBuffer(uint64_t size_bytes, std::string_view label,
                                      Heap heap = HEAP_DEVICE);

  // Waits for what was written on Stream::ForSetup, which every stream then sees.
  absl::Status FinishSetup();
  // What every submission and transfer starts with. It waits for the client's own work on its
  // views, and raises the failure that a held stream went on after.
  absl::Status AwaitViews();
  // The same, if a graph has been enqueued: for what else must not overtake its launches.
  absl::Status AwaitEnqueued() { return doorbells_.has_rung() ? AwaitViews() : absl::OkStatus(); }
  // What every submission and write ends with. A replay makes no call, so nothing else would keep
  // its copies behind that work: while a CUDA graph holds a ring, this waits for the session.
  absl::Status FinishBeforeReplays();
  // As in Session.
  absl::Status CheckEnqueued();
  // Counts the additions to scenes, after which their frames may need other kernels.
  void NoteEdit() { ++edits_; }
  uint64_t edits() const { return edits_; }

  // Submit commands, or record them if this thread is capturing.
  absl::StatusOr<Ticket> Submit(std::span<v1::Command> commands, const SubmitOptions& options,
                                const Effects& effects = {});
  absl::StatusOr<Ticket> Submit(v1::Command command, const SubmitOptions& options,
                                const Effects& effects = {}) {
    return Submit({&command, 1}, options, effects);
  }
  // The ranges have been checked.
  absl::StatusOr<Ticket> Copy(uint64_t source, uint64_t source_offset, uint64_t destination,
                              uint64_t destination_offset, uint64_t size_bytes,
                              const SubmitOptions& options);
  // Adds `use` to `effects`, if the buffer is mirrored.
  void NoteUse(Effects& effects, uint64_t buffer, MirrorUse use, uint64_t offset = 0,
               uint64_t size_bytes = std::dynamic_extent);
  // The same for the buffers among a dispatch's arguments.
  void NoteUses(Effects& effects, const v1::Signature& signature, std::string_view packed_args);
  // Keeps a dispatch that was just submitted, if this thread is capturing.
  void NoteCaptured(LabelledDispatch dispatch);

  absl::StatusOr<v1::WaitResponse> Wait(const WaitOptions& options = {});
  absl::Status HoldGpuStream(void* gpu_stream);
  // Every wait and read ends with this, and gives it its outcome.
  void PassOnPrinted(const absl::Status& outcome);
  void Release(uint64_t handle);

  absl::Status BeginCapture();
  Recording EndCapture(std::thread::id thread);
  // Refuses `action`, such as "a write", if this thread is capturing.
  absl::Status CheckNotCapturing(std::string_view action);

  // As in Session.
  absl::Status Conclude();
  void Abort();

 private:
  // Returns false unless this thread is capturing.
  absl::StatusOr<bool> Record(std::span<v1::Command> commands, const SubmitOptions& options,
                              const Effects& effects);
  // Puts the frames of `ticket` before what the client then does with views of their outputs.
  absl::Status OrderViewsAfter(const Ticket& ticket, const Effects& effects);
  std::vector<std::shared_ptr<ExportPool>> PoolsWithSpare();
  // The same as Wait, during a capture too.
  absl::StatusOr<v1::WaitResponse> Await(const WaitOptions& options);

  PrintedText printed_;
  Link link_;
  Adapter adapter_ = FromProto(link_.session().adapter());
  SharedSlabs slabs_{link_};
  Staging staging_;
  Mirrors mirrors_;
  ViewFence view_fence_;
  Doorbells doorbells_{link_};
  StreamHolds stream_holds_{link_, doorbells_};
  std::atomic<const backends::ClientGpu*> gpu_ = nullptr;
  std::atomic<uint64_t> edits_ = 0;

  std::mutex mutex_;
  std::map<std::thread::id, Recording> recordings_;
  std::set<std::weak_ptr<ExportPool>, std::owner_less<>> export_pools_;
};

// The size of a copy, unless its range exceeds a buffer or their numbers are of different kinds.
absl::StatusOr<uint64_t> CheckCopy(const Buffer& source, const Buffer& destination,
                                   const CopyRange& range);

// Protocol buffers carry only UTF-8 as text.
absl::Status CheckText(std::string_view what, std::string_view text);

}  // namespace kiln
