#include "client/cpp/internal/doorbells.h"

#include <algorithm>
#include <array>
#include <deque>
#include <new>
#include <ranges>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include <absl/debugging/leak_check.h>
#include <sys/eventfd.h>

#include "base/spin.h"
#include "wire/channel.h"
#include "wire/doorbells.h"

namespace kiln {

class Doorbells::Shared : public std::enable_shared_from_this<Shared> {
 public:
  // What a doorbell is taken for, which says when it is free again.
  enum class Use : uint8_t { kFree, kUntilIdle, kUntilAnswered, kUntilGiven };

  Shared(Mapping mapping, UniqueFd socket)
      : mapping_(std::make_shared<Mapping>(std::move(mapping))), socket_(std::move(socket)) {}

  Doorbell& operator[](uint32_t index) const { return memory_.doorbells[index]; }
  const UniqueFd& socket() const { return socket_; }

  // For the first stream that waits. One caller at a time.
  absl::Status StartWatching(const backends::ClientGpu& gpu) {
    if (task_added_) return absl::OkStatus();
    if (pinned_ == nullptr) {
      KILN_ASSIGN_OR_RETURN(pinned_, gpu.Pin(mapping_));
    }
    task_added_ = UniqueFd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (!task_added_) return SystemError("cannot make a descriptor to watch the session with");
    try {
      std::thread(&Shared::Watch, shared_from_this()).detach();
      return absl::OkStatus();
    } catch (const std::system_error& error) {
      task_added_ = {};
      return ResourceExhausted("cannot start a thread to watch the session: {}", error.what());
    }
  }

  absl::StatusOr<uint32_t> Take(Use use, uint64_t graph, Doorbell::State state,
                                std::function<void()> on_replay = nullptr) {
    const std::scoped_lock lock(mutex_);
    if (has_ended) return Unavailable("the session has ended");
    uint32_t index = 0;
    while (index < takers_.size() && !IsFree(index)) ++index;
    if (index == DoorbellMemory::kCapacity) {
      return ResourceExhausted(
          "{} enqueued launches are unfinished or held by graphs that live, which is the limit",
          index);
    }
    if (index == takers_.size()) takers_.emplace_back();
    Doorbell& doorbell = (*this)[index];
    doorbell.graph = graph;
    doorbell.is_captured = on_replay != nullptr ? 1 : 0;
    captured += doorbell.is_captured;
    takers_[index] = {use, doorbell.serial, std::move(on_replay)};
    doorbell.state() = state;
    memory_.count = takers_.size();
    if (graph != 0) Channel::WakePeer(socket_);
    return index;
  }

  void Give(uint32_t index, Use use) {
    const std::scoped_lock lock(mutex_);
    CollectReplay(index);
    has_cut_off_ |= HasRungSinceEnd((*this)[index]);
    captured -= (*this)[index].is_captured.exchange(0);
    takers_[index] = {use};
  }

  // If this fails, the stream may have a part of the wait, so the doorbell is never used again.
  absl::Status Park(const backends::ClientGpu& gpu, void* stream, uint32_t index) {
    Doorbell& doorbell = (*this)[index];
    absl::Status status = gpu.HoldStream(
        stream, {.words = doorbell.words,
                 .first = doorbell.graph != 0 ? std::optional(Doorbell::kRung) : std::nullopt,
                 .least = Doorbell::kSucceeded,
                 .last = Doorbell::kIdle});
    if (!status.ok()) {
      doorbell.graph = 0;
      doorbell.is_closed() = 1;
    }
    return status;
  }

  void AddTask(std::function<void()> task) {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    eventfd_write(task_added_.get(), 1);
  }

  // Calls `visit` with each doorbell whose ring of `graph` is captured.
  void ForEachCaptured(uint64_t graph, absl::FunctionRef<void(Doorbell&)> visit) {
    const std::scoped_lock lock(mutex_);
    for (Doorbell& doorbell : memory_.doorbells | std::views::take(takers_.size())) {
      if (doorbell.is_captured != 0 && doorbell.graph == graph) visit(doorbell);
    }
  }

  std::vector<std::function<void()>> TakeReplays() {
    const std::scoped_lock lock(mutex_);
    for (uint32_t index = 0; index < takers_.size(); ++index) CollectReplay(index);
    const uint32_t latest = memory_.serial;
    const auto age = [&](const Replay& replay) { return latest - replay.serial; };
    std::ranges::sort(replays_, std::greater(), age);
    return std::exchange(replays_, {}) | std::views::transform(&Replay::on_replay) |
           std::ranges::to<std::vector>();
  }

  absl::Status TakePostedFailure() {
    if (memory_.failures == 0) return absl::OkStatus();
    const std::scoped_lock lock(mutex_);
    return memory_.TakeFailure();
  }

  // Whether the session's end has let a stream go on without its launch.
  bool HasCutOff() {
    const std::scoped_lock lock(mutex_);
    return has_cut_off_ || std::ranges::any_of(memory_.doorbells, [this](Doorbell& doorbell) {
             return HasRungSinceEnd(doorbell);
           });
  }

  // How many doorbells the client's graphs hold.
  std::atomic<uint32_t> captured = 0;
  std::atomic<bool> has_ended = false;
  std::atomic<bool> is_end_heard = false;

 private:
  struct Taker {
    Use use = Use::kFree;
    uint32_t seen_serial = 0;
    std::function<void()> on_replay;
  };

  struct Replay {
    uint32_t serial = 0;
    std::function<void()> on_replay;
  };

  bool IsFree(uint32_t index) const {
    Doorbell& doorbell = (*this)[index];
    const Use use = takers_[index].use;
    if (doorbell.is_closed() != 0) return false;
    return use == Use::kFree || (use == Use::kUntilIdle && doorbell.state() == Doorbell::kIdle) ||
           (use == Use::kUntilAnswered && doorbell.state() >= Doorbell::kSucceeded);
  }

  // See Watch.
  bool HasRungSinceEnd(Doorbell& doorbell) const {
    return doorbell.is_closed() != 0 && doorbell.is_captured != 0 &&
           doorbell.state() != Doorbell::kQueued;
  }

  void CollectReplay(uint32_t index) {
    Taker& taker = takers_[index];
    const uint32_t serial = (*this)[index].serial;
    if (taker.on_replay != nullptr && std::exchange(taker.seen_serial, serial) != serial) {
      replays_.push_back({serial, taker.on_replay});
    }
  }

  void Watch() {
    std::array<pollfd, 2> events = {
        {{.fd = socket_.get(), .events = POLLRDHUP}, {.fd = task_added_.get(), .events = POLLIN}}};
    while (poll(events.data(), events.size(), -1) < 0 || events[0].revents == 0) {
      eventfd_t count = 0;
      eventfd_read(task_added_.get(), &count);
      std::unique_lock lock(mutex_);
      const auto tasks = std::exchange(tasks_, {});
      lock.unlock();
      for (const std::function<void()>& task : tasks) task();
    }
    const std::scoped_lock lock(mutex_);
    for (uint32_t index = 0; index < takers_.size(); ++index) {
      Doorbell& doorbell = (*this)[index];
      if (doorbell.is_captured != 0) {
        // A replay leaves it idle, so this shows whether one has passed.
        uint32_t idle = Doorbell::kIdle;
        doorbell.state().compare_exchange_strong(idle, Doorbell::kQueued);
      } else {
        has_cut_off_ |= doorbell.graph != 0 && !IsFree(index);
      }
    }
    // This comes first, so that whoever sees a stream go on finds the reason.
    has_ended = true;
    for (Doorbell& doorbell : memory_.doorbells) doorbell.is_closed() = 1;
  }

  std::shared_ptr<Mapping> mapping_;
  DoorbellMemory& memory_ = *DoorbellMemory::In(*mapping_);
  UniqueFd socket_;
  std::shared_ptr<const void> pinned_;
  UniqueFd task_added_;

  std::mutex mutex_;
  // Of the doorbells that have ever been used.
  std::vector<Taker> takers_;
  std::vector<Replay> replays_;
  std::deque<std::function<void()>> tasks_;
  bool has_cut_off_ = false;
};

Doorbells::~Doorbells() {
  // Letting go would take locks that the fork may have left held.
  if (!link_.CheckNotForked().ok()) absl::IgnoreLeak(new (std::nothrow) auto(std::move(shared_)));
}

absl::StatusOr<Doorbells::Shared*> Doorbells::Open(const backends::ClientGpu* gpu) {
  std::unique_lock lock(mutex_);
  while (shared_ == nullptr) {
    lock.unlock();
    v1::Request request;
    request.mutable_open_doorbells();
    UniqueFd memory;
    const absl::Status opened = link_.Call(std::move(request), &memory).status();
    // It has made nothing if its worker died, and the next will answer.
    if (!absl::IsAborted(opened)) KILN_RETURN_IF_ERROR(opened);
    lock.lock();
    if (!opened.ok() || shared_ != nullptr) continue;
    if (!memory) return ResourceExhausted("this process has no descriptor left for doorbells");
    KILN_ASSIGN_OR_RETURN(Mapping mapping, Mapping::Of(memory));
    if (DoorbellMemory::In(mapping) == nullptr) {
      return FailedPrecondition("the daemon's doorbells are of another release than this client");
    }
    KILN_ASSIGN_OR_RETURN(UniqueFd socket, link_.CopySocket());
    shared_ = std::make_shared<Shared>(std::move(mapping), std::move(socket));
  }
  if (gpu != nullptr) KILN_RETURN_IF_ERROR(shared_->StartWatching(*gpu));
  return shared_.get();
}

absl::Status Doorbells::RingAndWait(uint64_t graph) {
  using enum Shared::Use;
  KILN_ASSIGN_OR_RETURN(Shared* const shared, Open(nullptr));
  has_rung_ = true;
  KILN_ASSIGN_OR_RETURN(const uint32_t index, shared->Take(kUntilGiven, graph, Doorbell::kRung));
  absl::Status status;
  Deadline next_check = DeadlineIn(kInterruptInterval);
  for (Spinner spinner; status.ok() && (*shared)[index].state() < Doorbell::kSucceeded;) {
    if (spinner.Turn(Spinner::kWhileWorking)) continue;
    if (WaitForEvents(shared->socket().get(), POLLRDHUP, DeadlineIn(spinner.nap()))) {
      shared->has_ended = true;
      break;
    }
    if (Clock::now() < next_check) continue;
    status = link_.CheckInterrupt();
    next_check = DeadlineIn(kInterruptInterval);
  }
  const bool succeeded = (*shared)[index].state() == Doorbell::kSucceeded;
  shared->Give(index, kUntilAnswered);
  if (succeeded || !status.ok()) return status;
  KILN_RETURN_IF_ERROR(TakeFailure());
  return FailedPrecondition("the launch failed, and another thread has been told why");
}

absl::Status Doorbells::Ring(const backends::ClientGpu& gpu, void* stream, uint64_t graph) {
  KILN_ASSIGN_OR_RETURN(Shared* const shared, Open(&gpu));
  has_rung_ = true;
  KILN_ASSIGN_OR_RETURN(const uint32_t index,
                        shared->Take(Shared::Use::kUntilIdle, graph, Doorbell::kQueued));
  return shared->Park(gpu, stream, index);
}

absl::Status Doorbells::CaptureRing(const backends::ClientGpu& gpu, void* stream, uint64_t graph,
                                    Captured captured) {
  using enum Shared::Use;
  KILN_ASSIGN_OR_RETURN(Shared* const shared, Open(&gpu));
  has_rung_ = true;
  KILN_ASSIGN_OR_RETURN(const uint32_t index, shared->Take(kUntilGiven, graph, Doorbell::kIdle,
                                                           std::move(captured.on_replay)));
  const absl::Status noted = gpu.OnCapturedGraphEnd(
      stream, [shared = shared_, index, &gpu, kept = std::move(captured.kept)] mutable {
        shared->Give(index, kFree);
        gpu.Retire(std::move(kept));
      });
  if (!noted.ok()) shared->Give(index, kFree);
  return noted.ok() ? shared->Park(gpu, stream, index) : noted;
}

absl::Status Doorbells::Hold(const backends::ClientGpu& gpu, void* stream,
                             std::function<void()> wait) {
  KILN_ASSIGN_OR_RETURN(const bool is_captured, gpu.IsCapturing(stream));
  if (is_captured) {
    return FailedPrecondition(
        "a wait cannot be part of a CUDA graph capture or a HIP graph capture: enqueue a graph");
  }
  KILN_ASSIGN_OR_RETURN(Shared* const shared, Open(&gpu));
  KILN_ASSIGN_OR_RETURN(const uint32_t index,
                        shared->Take(Shared::Use::kUntilIdle, /*graph=*/0, Doorbell::kQueued));
  shared->AddTask([&doorbell = (*shared)[index], wait = std::move(wait)] {
    wait();
    doorbell.state() = Doorbell::kSucceeded;
  });
  return shared->Park(gpu, stream, index);
}

bool Doorbells::HasCaptured() const { return has_rung_ && shared_->captured != 0; }

bool Doorbells::IsCaptured(uint64_t graph) const {
  bool is_captured = false;
  if (has_rung_) shared_->ForEachCaptured(graph, [&](Doorbell&) { is_captured = true; });
  return is_captured;
}

void Doorbells::Redirect(uint64_t from, uint64_t to) const {
  if (has_rung_) shared_->ForEachCaptured(from, [&](Doorbell& doorbell) { doorbell.graph = to; });
}

void Doorbells::NoteReplays() const {
  if (!has_rung_) return;
  for (const std::function<void()>& on_replay : shared_->TakeReplays()) on_replay();
}

absl::Status Doorbells::TakeFailure() const {
  if (!has_rung_) return absl::OkStatus();
  KILN_RETURN_IF_ERROR(shared_->TakePostedFailure());
  if (!shared_->has_ended) return absl::OkStatus();
  shared_->is_end_heard = true;
  // Its answer is why the session ended.
  return link_.Wait({.poll = true, .keep_failures = true}).status();
}

absl::Status Doorbells::Conclude() const {
  if (!has_rung_) return absl::OkStatus();
  const bool counts = !shared_->is_end_heard && shared_->HasCutOff();
  return counts ? TakeFailure() : shared_->TakePostedFailure();
}

}  // namespace kiln
