#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <absl/container/inlined_vector.h>
#include <absl/functional/any_invocable.h>
#include <absl/functional/function_ref.h>

#include "backends/driver.h"
#include "server/runtime/device.h"
#include "server/runtime/event.h"
#include "server/runtime/launch/dispatch.h"
#include "server/runtime/memory/buffer.h"

namespace kiln::runtime {

class Graph;

// What one launch of a graph runs in place of some of its nodes, by their indices. Each is as
// Driver::UpdateGraph takes it.
using GraphChanges = std::map<uint32_t, backends::Operation>;

struct StepTime {
  std::string label;
  uint64_t device_ns = 0;
};

// How a submission ended.
struct Outcome {
  absl::Status status;
  std::optional<uint64_t> device_ns;  // If it was timed.
  std::vector<StepTime> steps;
  std::string printed;  // Not always UTF-8.
};

// Commands in order, with all that they use, for a stream to run or a graph to store.
class CommandList {
 public:
  // Transfers of ordinary host memory, which a stream passes through staging blocks.
  struct UploadCommand {
    backends::DeviceAddress destination = 0;
    std::span<const std::byte> source;
  };
  struct DownloadCommand {
    std::span<std::byte> destination;
    backends::DeviceAddress source = 0;
  };
  struct GraphCommand {
    Graph* graph = nullptr;
    GraphChanges changes;
  };
  // What a launch is on a device that has a LaunchGate.
  struct GatedCommand {
    std::string name;
    backends::Operation launch;
  };
  struct ReachCommand {
    std::shared_ptr<Milestone> milestone;
  };
  struct AwaitCommand {
    std::shared_ptr<const Milestone> milestone;
  };
  using Command = std::variant<backends::Operation, UploadCommand, DownloadCommand, GraphCommand,
                               GatedCommand, ReachCommand, AwaitCommand>;

  explicit CommandList(Device& device)
      : device_(&device), has_captions_(device.tracer().WantsCaptions()) {}
  // A graph's list always has captions, since it may be launched during a later trace.
  static CommandList ForGraph(Device& device);

  Device& device() const { return *device_; }
  bool is_for_graph() const { return is_for_graph_; }

  // The caller sees to it that what the operation uses is retained.
  void Append(backends::Operation operation);
  // The spans have one size.
  absl::Status Copy(const BufferSpan& source, const BufferSpan& destination);
  // Repeats the four bytes of `pattern`, lowest first.
  void Fill(const BufferSpan& destination, uint32_t pattern);
  // Adds the launch, unless it has no threads, and then Texture::AfterWrite for what it writes.
  // Errors mention `step`, a label.
  absl::Status Run(Dispatch dispatch, std::string_view step = {});
  // Gives the error for a failed check in the launch that was added last.
  void ExplainOverrun(std::string message) { launches_.back().explanation = std::move(message); }

  // A graph's list cannot hold the commands from here on.

  void Launch(std::shared_ptr<Graph> graph, GraphChanges changes = {});
  // Makes a launch for GraphChanges, whose overruns and printing this list reports.
  absl::StatusOr<backends::Launch> Adopt(Dispatch dispatch, std::string_view step);

  // The milestone becomes the event's last when the list is submitted. The caller has seen to its
  // timestamp.
  void Reach(std::shared_ptr<Event> event, std::shared_ptr<Milestone> milestone);
  // Holds back what follows until the event's last milestone so far is reached.
  void Await(const std::shared_ptr<Event>& event);

  // `data` is a vector or a string of the span's size.
  template <typename Container>
  void Upload(const BufferSpan& destination, std::shared_ptr<Container> data) {
    AddTransfer(UploadCommand{destination.address(), std::as_bytes(std::span(*data))}, destination,
                "write to");
    Retain(std::move(data));
  }
  template <typename Container>
  void Download(const BufferSpan& source, std::shared_ptr<Container> data) {
    AddTransfer(DownloadCommand{std::as_writable_bytes(std::span(*data)), source.address()}, source,
                "read of");
    Retain(std::move(data));
  }

  // Has the captions of the commands from `first` on name their step too, unless that is empty.
  void CaptionStep(size_t first, std::string_view step);

  // Gives a timer for Outcome::steps, both of whose timestamps the caller must have recorded.
  absl::StatusOr<const Timer*> AddTimer(std::string label);

  // Keeps `object` alive as long as this list.
  void Retain(std::shared_ptr<const void> object) { retained_.push_back(std::move(object)); }

  // Conclude calls `callback` if all of the commands have run.
  void OnceRun(absl::AnyInvocable<void()> callback) {
    extras().once_run.push_back(std::move(callback));
  }

  std::span<const Command> commands() const { return commands_; }
  // Null unless the command is to be shown in a trace or a profiler.
  const Caption* CaptionOf(size_t command) const {
    return has_captions_ && !captions_[command].name.empty() ? &captions_[command] : nullptr;
  }
  // Such as "kernel 'a' or kernel 'b'", for the blame of a fault; empty if it runs none.
  std::string NameKernels() const;
  // Whether any of them is a client's.
  bool runs_own_kernels() const { return runs_own_kernels_; }
  // Whether its Outcome can hold printed text or times.
  bool has_reports() const {
    return extras_ != nullptr && (extras_->log || !extras_->timers.empty());
  }
  // Whether it copies from host memory to host memory, for which a GPU's stream takes scratch.
  bool copies_within_host() const { return copies_within_host_; }
  // About how much host memory it holds.
  uint64_t weight_bytes() const { return weight_bytes_; }

  // For its stream. Conclude is for when the commands are over; `status` says whether all started.
  void NoteSubmitted() const;
  Outcome Conclude(absl::Status status);
  // OUT_OF_RANGE if a kernel failed a check since the last call.
  absl::Status TakeOverrun() const;

 private:
  // What a launch's number stands for.
  struct Launched {
    std::shared_ptr<const Kernel> kernel;
    std::string step;
    // See ExplainOverrun. May be empty.
    std::string explanation;

    std::string Name() const;
  };

  // What a plain dispatch does without. Every frame has one, so no empty member may allocate.
  struct Extras {
    absl::InlinedVector<absl::AnyInvocable<void()>, 1> once_run;
    std::list<std::pair<std::string, Timer>> timers;
    // The last that the list has for each event.
    std::map<std::shared_ptr<Event>, std::shared_ptr<Milestone>> milestones;
    PinnedPool::Block log_memory;
    std::optional<KernelLog> log;
  };

  Extras& extras();
  void Add(Command command, uint64_t payload_bytes = 0);
  // `name` is called only if the list has captions.
  void CaptionFrom(size_t first, v1::Span::Kind kind, absl::FunctionRef<std::string()> name);
  void AddTransfer(Command command, const BufferSpan& span, std::string_view action);
  void AddNodes(const Graph& graph, const GraphChanges& changes);
  absl::Status AttachLog(Dispatch& dispatch);
  absl::Status ReadTimers(std::vector<StepTime>& times) const;

  Device* device_;
  bool has_captions_;
  bool is_for_graph_ = false;
  std::vector<Command> commands_;
  // One for each command, or none.
  std::vector<Caption> captions_;
  std::vector<std::shared_ptr<const void>> retained_;
  // By launch number, which is what a kernel leaves in `overrun_word_`.
  std::vector<Launched> launches_;
  // Each with the number of its launch.
  std::vector<std::pair<std::shared_ptr<Graph>, uint64_t>> graphs_;
  PinnedPool::Block overrun_word_;
  std::unique_ptr<Extras> extras_;
  uint64_t weight_bytes_ = 1024;
  bool copies_within_host_ = false;
  bool runs_own_kernels_ = false;
};

}  // namespace kiln::runtime
