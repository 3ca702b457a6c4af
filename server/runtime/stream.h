#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <absl/functional/any_invocable.h>

#include "server/control/flight_board.h"
#include "server/control/meter_board.h"
#include "server/control/progress.h"
#include "server/runtime/command_list.h"
#include "server/runtime/device.h"
#include "server/runtime/timeline.h"
#include "server/runtime/track.h"

namespace kiln::runtime {

// Runs command lists in order. It takes any amount of work at once, and feeds the driver only as
// much as it can take without blocking.
class Stream {
 public:
  using Callback = absl::AnyInvocable<void(Outcome) &&>;

  // Where it posts and counts what the driver has been given, and in which session's name.
  struct Owner {
    FlightBoard& board;
    WorkCounter counter;
    uint64_t session = 0;
    // As Driver::CreateStream takes it.
    int urgency = 0;
  };

  // Failures of its work mention `name`, unless that is empty. Destroy it only when it is idle.
  static absl::StatusOr<std::shared_ptr<Stream>> Create(Device& device, Owner owner,
                                                        std::string name, Track track);
  ~Stream();

  // A later Poll calls `done`, if there is one, once the list has run and been destroyed. After a
  // command fails to start, the rest of its list is skipped. It notes in `progress`, if there is
  // one, what the driver has been given; that must last until `done`.
  void Submit(CommandList list, Callback done = nullptr, bool timed = false,
              Progress* progress = nullptr);

  // Moves the work along, and returns whether any moved. An error means that the context is
  // lost.
  absl::StatusOr<bool> Poll();

  // Skips all that the driver has not been given. Those lists end as CANCELLED.
  void Cancel();

  bool idle() const { return submissions_.empty(); }
  size_t unfinished_submissions() const { return submissions_.size(); }
  // The sum of the unfinished lists' weights.
  uint64_t weight_bytes() const { return weight_bytes_; }

 private:
  struct Submission {
    CommandList list;
    Callback done;
    Progress* progress = nullptr;
    std::string kernels;
    std::optional<Timer> timer;
    std::vector<Track::Timed> traced;
    absl::Status status;
    // Where it ends on the timeline, once it is all issued.
    uint64_t end_point = 0;
  };

  // A part of a transfer that the device is copying.
  struct Staged {
    PinnedPool::Block block;
    std::span<std::byte> destination;  // Empty for an upload.
    uint64_t end_point = 0;
  };

  struct Posted {
    FlightBoard::Posting posting;
    Clock::time_point start;
    bool runs_kernels = false;
    uint64_t end_point = 0;
  };

  struct Approaching {
    std::shared_ptr<Milestone> milestone;
    uint64_t point = 0;
  };

  // How far the first submission that is not all issued has come.
  struct Cursor {
    bool started = false;
    size_t command = 0;
    uint64_t transferred_bytes = 0;
  };

  Stream(Device& device, Owner owner, std::unique_ptr<Timeline> timeline, std::string name,
         Track track)
      : device_(device),
        owner_(owner),
        timeline_(std::move(timeline)),
        name_(std::move(name)),
        track_(std::move(track)) {}

  absl::Status TakeScratch();
  void IssueWhatFits();
  // Returns whether the submission is now all issued.
  bool Issue(Submission& submission);
  // Issues the command at the cursor, or a part of it. Returns false if it must wait.
  absl::StatusOr<bool> Advance(const CommandList::Command& command, std::string_view kernels);
  // For the operations of the command at the cursor, which a trace or a profiler may show.
  absl::Status EnqueueShown(const backends::Operation& operation, std::string_view kernels = "");
  // Every operation goes through here. `kernels` names those that it may run.
  absl::Status Enqueue(const backends::Operation& operation, std::string_view kernels = "");
  void OpenFlight(const Submission& submission);
  void Approach(std::shared_ptr<Milestone> milestone);
  bool MayStageBlock() const;
  absl::Status IssueNextBlock(const CommandList::Command& transfer);
  void RetireFlights(uint64_t reached);
  Outcome Conclude(Submission submission);

  Device& device_;
  Owner owner_;
  std::unique_ptr<Timeline> timeline_;
  std::string name_;
  Track track_;
  std::deque<Submission> submissions_;
  size_t issued_submissions_ = 0;
  Cursor cursor_;
  // The flight of what is being issued, and the earlier ones.
  Posted open_flight_;
  std::deque<Posted> flights_;
  Clock::time_point last_finish_;
  std::deque<Staged> staged_;
  std::deque<Approaching> milestones_;
  // Where it leaves the device's LaunchGate; 0 if it is not inside.
  uint64_t gate_point_ = 0;
  uint64_t weight_bytes_ = 0;
  // What the driver keeps for it on the device.
  uint64_t scratch_bytes_ = 0;
};

}  // namespace kiln::runtime
