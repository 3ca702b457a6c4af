#include "server/runtime/stream.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include <absl/cleanup/cleanup.h>

#include "base/overloaded.h"
#include "server/runtime/graph.h"

namespace kiln::runtime {

absl::StatusOr<std::shared_ptr<Stream>> Stream::Create(Device& device, Owner owner,
                                                       std::string name, Track track) {
  KILN_ASSIGN_OR_RETURN(std::unique_ptr<Timeline> timeline,
                        Timeline::Create(device, owner.urgency));
  return std::shared_ptr<Stream>(
      new Stream(device, owner, std::move(timeline), std::move(name), std::move(track)));
}

Stream::~Stream() { device_.device_heap().budget().LetGo(scratch_bytes_); }

void Stream::Submit(CommandList list, Callback done, bool timed, Progress* progress) {
  if (progress != nullptr) progress->Reach(Progress::Stage::kQueued);
  weight_bytes_ += list.weight_bytes();
  list.NoteSubmitted();
  Submission& submission = submissions_.emplace_back(std::move(list), std::move(done), progress);
  submission.kernels = submission.list.NameKernels();
  if (submission.list.copies_within_host()) submission.status = TakeScratch();
  if (timed) {
    absl::StatusOr<Timer> timer = device_.timestamps().TakeTimer();
    submission.status.Update(timer.status());
    if (timer.ok()) submission.timer = *std::move(timer);
  }
  IssueWhatFits();
}

absl::Status Stream::TakeScratch() {
  if (scratch_bytes_ != 0 || !device_.driver().traits().stages_host_copies) return absl::OkStatus();
  Heap::Budget& budget = device_.device_heap().budget();
  const auto fits = [&] {
    return budget.held_bytes + backends::kCopyPartBytes <= budget.limit_bytes;
  };
  if (!fits()) {
    for (SlabPool* pool : budget.pools) pool->Trim(0);
  }
  if (!fits() && budget.evict()) budget.reclaim();
  if (!fits()) {
    return ResourceExhausted(
        "out of device memory: a copy between host buffers needs {} bytes, and {} of {} are taken",
        backends::kCopyPartBytes, budget.held_bytes, budget.limit_bytes);
  }
  KILN_ASSIGN_OR_RETURN(const auto reservation, budget.Reserve(backends::kCopyPartBytes));
  scratch_bytes_ = backends::kCopyPartBytes;
  budget.Hold(scratch_bytes_);
  return absl::OkStatus();
}

void Stream::IssueWhatFits() {
  while (issued_submissions_ < submissions_.size() && timeline_->HasCapacity() &&
         owner_.board.HasCapacity()) {
    const bool whole = Issue(submissions_[issued_submissions_]);
    // The flight ends here, so that one which waits for another stream is not thought to hang.
    if (open_flight_.posting) {
      flights_.emplace_back(std::exchange(open_flight_, {})).end_point = timeline_->Mark();
    }
    if (!whole) return;
    ++issued_submissions_;
    cursor_ = {};
  }
}

bool Stream::Issue(Submission& submission) {
  if (!std::exchange(cursor_.started, true) && submission.timer) {
    submission.status.Update(Enqueue(submission.timer->start.record()));
  }
  const std::span commands = submission.list.commands();
  while (cursor_.command < commands.size() && submission.status.ok()) {
    if (!timeline_->HasCapacity()) return false;
    const absl::StatusOr<bool> advanced = Advance(commands[cursor_.command], submission.kernels);
    if (!advanced.value_or(true)) return false;
    submission.status = advanced.status();
  }
  if (submission.timer) submission.status.Update(Enqueue(submission.timer->end.record()));
  // What waits for skipped work must not wait for ever.
  for (const CommandList::Command& skipped : commands.subspan(cursor_.command)) {
    if (const auto* reach = std::get_if<CommandList::ReachCommand>(&skipped)) {
      reach->milestone->skipped_ = true;
      Approach(reach->milestone);
    }
  }
  submission.end_point = timeline_->Mark();
  if (submission.progress != nullptr && submission.status.ok() && !submission.timer &&
      !submission.list.has_reports()) {
    submission.progress->end_point.store(submission.end_point, std::memory_order_release);
  }
  return true;
}

absl::StatusOr<bool> Stream::Advance(const CommandList::Command& command,
                                     std::string_view kernels) {
  using Result = absl::StatusOr<bool>;
  const auto finish = [&](const absl::Status& status) -> Result {
    ++cursor_.command;
    KILN_RETURN_IF_ERROR(status);
    return true;
  };
  const Overloaded advance = {
      [&](const backends::Operation& operation) {
        const bool launches = std::holds_alternative<backends::Launch>(operation);
        return finish(EnqueueShown(operation, launches ? kernels : ""));
      },
      [&](const CommandList::GraphCommand& launch) {
        const auto operation = launch.graph->PrepareLaunch(launch.changes);
        return finish(operation.ok() ? EnqueueShown(*operation, kernels) : operation.status());
      },
      [&](const CommandList::GatedCommand& gated) -> Result {
        if (!device_.launch_gate()->TryEnter()) return false;
        const absl::Status status = EnqueueShown(gated.launch, gated.name);
        gate_point_ = timeline_->Mark();
        return finish(status.ok() ? status : InContext(gated.name, status));
      },
      [&](const CommandList::ReachCommand& reach) {
        Approach(reach.milestone);
        return finish(absl::OkStatus());
      },
      [&](const CommandList::AwaitCommand& await) -> Result {
        if (!await.milestone->reached() && await.milestone->stream_ != this) return false;
        return finish(absl::OkStatus());
      },
      [&](const auto& /*transfer*/) -> Result {
        if (!MayStageBlock()) return false;
        KILN_RETURN_IF_ERROR(IssueNextBlock(command));
        return true;
      },
  };
  return std::visit(advance, command);
}

absl::Status Stream::EnqueueShown(const backends::Operation& operation, std::string_view kernels) {
  Submission& submission = submissions_[issued_submissions_];
  const Caption* caption = submission.list.CaptionOf(cursor_.command);
  if (caption == nullptr) return Enqueue(operation, kernels);

  const std::optional<backends::Profiler>& profiler = device_.tracer().profiler();
  if (profiler) profiler->push_range(caption->name.c_str());
  const absl::Cleanup pop_range = [&] {
    if (profiler) profiler->pop_range();
  };
  if (!device_.tracer().IsRecording()) return Enqueue(operation, kernels);
  absl::StatusOr<Timer> taken = device_.timestamps().TakeTimer();
  if (!taken.ok())
    return Enqueue(operation, kernels);  // The trace has a gap, and the work goes on.
  const Timer& timer = submission.traced.emplace_back(*caption, *std::move(taken)).timer;
  KILN_RETURN_IF_ERROR(Enqueue(timer.start.record()));
  KILN_RETURN_IF_ERROR(Enqueue(operation, kernels));
  return Enqueue(timer.end.record());
}

absl::Status Stream::Enqueue(const backends::Operation& operation, std::string_view kernels) {
  const Submission& submission = submissions_[issued_submissions_];
  if (!open_flight_.posting) OpenFlight(submission);
  if (!kernels.empty()) {
    FlightBoard::NameKernels(open_flight_.posting, kernels, submission.list.runs_own_kernels());
    open_flight_.runs_kernels = true;
  }
  return timeline_->Issue(operation);
}

void Stream::OpenFlight(const Submission& submission) {
  open_flight_ = {owner_.board.Post(owner_.session), Clock::now()};
  Progress* progress = submission.progress;
  if (progress == nullptr || progress->stage != Progress::Stage::kQueued) return;
  progress->timeline = owner_.board.NumberOfTimeline(timeline_->word());
  progress->start_point =
      timeline_->Mark();  // The last flight ended with one, so this issues none.
  progress->end_point.store(0, std::memory_order_relaxed);
  progress->Reach(Progress::Stage::kIssued);
}

void Stream::Approach(std::shared_ptr<Milestone> milestone) {
  milestone->stream_ = this;
  milestones_.push_back({std::move(milestone), timeline_->Mark()});
}

bool Stream::MayStageBlock() const {
  constexpr size_t kMostForStream = 8;
  constexpr size_t kMostForAdapter = 512;
  // The rest are for streams that have none, so that a few behind long kernels hold up no others.
  constexpr size_t kMostForReadingAhead = 128;
  return staged_.size() < kMostForStream &&
         device_.staging().taken_blocks() <
             (staged_.empty() ? kMostForAdapter : kMostForReadingAhead);
}

absl::Status Stream::IssueNextBlock(const CommandList::Command& transfer) {
  KILN_ASSIGN_OR_RETURN(PinnedPool::Block block, device_.staging().Take());
  const auto* upload = std::get_if<CommandList::UploadCommand>(&transfer);
  const auto* download = std::get_if<CommandList::DownloadCommand>(&transfer);
  const uint64_t total = upload != nullptr ? upload->source.size() : download->destination.size();
  const uint64_t offset = cursor_.transferred_bytes;
  const uint64_t size = std::min<uint64_t>(total - offset, block->bytes.size());

  Staged& staged = staged_.emplace_back(std::move(block));
  backends::Copy copy;
  if (upload != nullptr) {
    std::memcpy(staged.block->bytes.data(), &upload->source[offset], size);
    copy = {upload->destination + offset, staged.block->address, size};
  } else {
    copy = {staged.block->address, download->source + offset, size};
  }
  absl::Status status = EnqueueShown(copy);
  if (download != nullptr && status.ok()) {
    staged.destination = download->destination.subspan(offset, size);
  }
  staged.end_point = timeline_->Mark();

  cursor_.transferred_bytes = (offset + size) % total;
  if (cursor_.transferred_bytes == 0) ++cursor_.command;
  return status;
}

absl::StatusOr<bool> Stream::Poll() {
  if (idle()) return false;
  uint64_t reached = timeline_->reached();
  RetireFlights(reached);
  // Copying a block into fresh pages takes most of a millisecond, during which nobody is served.
  constexpr size_t kMostBlocksAtOnce = 2;
  if (staged_.size() > kMostBlocksAtOnce && staged_[kMostBlocksAtOnce].end_point <= reached) {
    reached = staged_[kMostBlocksAtOnce - 1].end_point;
  }
  bool finished_any = false;
  for (; !staged_.empty() && staged_.front().end_point <= reached; staged_.pop_front()) {
    const Staged& staged = staged_.front();
    std::ranges::copy(staged.block->bytes.first(staged.destination.size()),
                      staged.destination.begin());
    finished_any = true;
  }
  while (issued_submissions_ > 0 && submissions_.front().end_point <= reached) {
    Submission submission = std::move(submissions_.front());
    submissions_.pop_front();
    --issued_submissions_;
    Callback done = std::move(submission.done);
    Outcome outcome = Conclude(std::move(submission));
    if (done) std::move(done)(std::move(outcome));
    finished_any = true;
  }
  // These come after the submissions, so that whoever waits for one hears of earlier failures.
  while (!milestones_.empty() && milestones_.front().point <= reached) {
    const std::shared_ptr<Milestone> milestone = std::move(milestones_.front().milestone);
    milestones_.pop_front();
    milestone->Reach();
    finished_any = true;
  }
  if (gate_point_ != 0 && gate_point_ <= reached) {
    gate_point_ = 0;
    device_.launch_gate()->Leave();
    finished_any = true;
  }
  IssueWhatFits();
  KILN_RETURN_IF_ERROR(timeline_->CheckHealth());
  return finished_any;
}

void Stream::RetireFlights(uint64_t reached) {
  for (; !flights_.empty() && flights_.front().end_point <= reached; flights_.pop_front()) {
    const Posted& flight = flights_.front();
    // Until the last one finished, this one was only queued.
    const Clock::time_point start = std::max(flight.start, last_finish_);
    last_finish_ = Clock::now();
    owner_.counter.Add(flight.runs_kernels ? &WorkMeters::kernel_ns : &WorkMeters::copy_ns,
                       Nanoseconds(last_finish_ - start));
  }
}

Outcome Stream::Conclude(Submission submission) {
  if (!submission.traced.empty() && submission.status.ok()) {
    // A gap in a trace is no failure of the client's work.
    track_.Add(std::move(submission.traced), device_).IgnoreError();
  }
  weight_bytes_ -= submission.list.weight_bytes();
  Outcome outcome = submission.list.Conclude(std::move(submission.status));
  if (const std::optional<Timer>& timer = submission.timer) {
    const absl::StatusOr<uint64_t> elapsed =
        device_.timestamps().ElapsedNs(timer->start, timer->end);
    outcome.status.Update(elapsed.status());
    if (elapsed.ok()) outcome.device_ns = *elapsed;
  }
  if (!outcome.status.ok() && !name_.empty()) outcome.status = InContext(name_, outcome.status);
  return outcome;
}

void Stream::Cancel() {
  for (size_t i = issued_submissions_; i < submissions_.size(); ++i) {
    submissions_[i].status.Update(absl::CancelledError("the work was cancelled"));
  }
}

}  // namespace kiln::runtime
