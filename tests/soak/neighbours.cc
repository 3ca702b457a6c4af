#include "tests/soak/neighbours.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <ctime>
#include <deque>
#include <future>
#include <iostream>
#include <optional>
#include <thread>
#include <vector>

#include "base/poll.h"
#include "tests/soak/stepper.h"

namespace kiln::soak {
namespace {

using Seconds = std::chrono::duration<double>;

// Keeps its streams full of kernels that each fill the device for a millisecond.
class Hog {
 public:
  static absl::StatusOr<Hog> Create(const ConnectOptions& options) {
    Hog hog;
    KILN_ASSIGN_OR_RETURN(hog.session_, Connect(options));
    KILN_ASSIGN_OR_RETURN(hog.kernel_, hog.session_->Compile(R"(
      [shader("compute")] [numthreads(256, 1, 1)]
      void churn(uint3 id : SV_DispatchThreadID, uniform uint turns, RWStructuredBuffer<uint> sink) {
        uint state = id.x;
        for (uint turn = 0; turn < turns; ++turn) state = (state ^ (state >> 7)) * 2654435761u + 1;
        if (state == 0) sink[0] = id.x;
      })"));
    KILN_ASSIGN_OR_RETURN(hog.sink_, hog.session_->CreateBuffer(4));
    while (hog.streams_.size() < kStreams) {
      KILN_ASSIGN_OR_RETURN(Stream stream, hog.session_->CreateStream());
      hog.streams_.push_back(std::move(stream));
    }
    KILN_RETURN_IF_ERROR(hog.Calibrate());
    return hog;
  }

  absl::Status RunUntil(const std::atomic<bool>& stop) const {
    constexpr size_t kDepth = 4;
    std::deque<Ticket> tickets;
    for (size_t next = 0; !stop; ++next) {
      KILN_ASSIGN_OR_RETURN(const Ticket ticket, Launch(next % kStreams));
      tickets.push_back(ticket);
      if (tickets.size() <= kDepth * kStreams) continue;
      KILN_RETURN_IF_ERROR(tickets.front().Wait().status());
      tickets.pop_front();
    }
    return session_->Wait();
  }

 private:
  static constexpr size_t kStreams = 32;

  absl::StatusOr<Ticket> Launch(size_t stream) const {
    const uint32_t threads = session_->adapter().is_gpu ? 1 << 20 : 1 << 12;
    return session_->Dispatch(*kernel_, {threads}, {{"turns", turns_}, {"sink", *sink_}},
                              {.stream = streams_[stream]});
  }

  absl::Status Calibrate() {
    constexpr int kLaunches = 16;
    for (int round = 0; round < 4; ++round) {
      const Clock::time_point start = Clock::now();
      for (int each = 0; each < kLaunches; ++each) KILN_RETURN_IF_ERROR(Launch(0).status());
      KILN_RETURN_IF_ERROR(session_->Wait());
      const double scale =
          kLaunches * Seconds(std::chrono::milliseconds(1)) / (Clock::now() - start);
      turns_ = std::max(1U, static_cast<uint32_t>(turns_ * scale));
    }
    return absl::OkStatus();
  }

  std::optional<Session> session_;
  std::optional<Kernel> kernel_;
  std::optional<Buffer> sink_;
  std::vector<Stream> streams_;
  uint32_t turns_ = 100;
};

Seconds ProcessorTimeOf(pid_t process) {
  clockid_t clock = {};
  timespec time = {};
  if (clock_getcpuclockid(process, &clock) == 0) clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// A step that is late is followed at once by the next, and none is made up for.
absl::StatusOr<double> RateOf(Stepper& stepper, Seconds duration) {
  constexpr std::chrono::milliseconds kPeriod(5);
  const Clock::time_point start = Clock::now();
  uint64_t steps = 0;
  for (Clock::time_point due = start; due - start < duration; ++steps) {
    KILN_RETURN_IF_ERROR(stepper.Step());
    due = std::max(due + kPeriod, Clock::now());
    std::this_thread::sleep_until(due);
  }
  return static_cast<double>(steps) / Seconds(Clock::now() - start).count();
}

absl::StatusOr<double> RateBeside(const ConnectOptions& of_hog, const ConnectOptions& of_stepper,
                                  Seconds duration) {
  KILN_ASSIGN_OR_RETURN(const Hog hog, Hog::Create(of_hog));
  KILN_ASSIGN_OR_RETURN(Stepper stepper, Stepper::Create(of_stepper));
  std::atomic<bool> stop = false;
  std::future<absl::Status> hogging =
      std::async(std::launch::async, [&] { return hog.RunUntil(stop); });
  absl::StatusOr<double> rate = RateOf(stepper, duration);
  stop = true;
  KILN_RETURN_IF_ERROR(hogging.get());
  return rate;
}

}  // namespace

absl::Status MeasureNeighbours(const SoakOptions& options) {
  const Seconds duration(options.seconds != 0 ? options.seconds : 3);
  KILN_ASSIGN_OR_RETURN(const LocalDaemon daemon,
                        LocalDaemon::Start({.flags = {"--adapters", options.adapter}}));
  const ConnectOptions usual = {.address = daemon.address(), .adapter = options.adapter};
  {
    KILN_ASSIGN_OR_RETURN(Stepper stepper, Stepper::Create(usual));
    KILN_ASSIGN_OR_RETURN(const ListAdaptersResponse listing, ListAdapters(daemon.address()));
    const auto worker = static_cast<pid_t>(listing.adapters.at(0).worker_process);
    const Seconds before = ProcessorTimeOf(worker);
    KILN_ASSIGN_OR_RETURN(const double rate, RateOf(stepper, duration));
    std::cout << Format("alone: {:.0f} Hz, for {:.1f}% of a core in the worker\n", rate,
                        100 * (ProcessorTimeOf(worker) - before) / duration);
  }
  ConnectOptions isolated = usual;
  isolated.isolated = true;
  ConnectOptions urgent = usual;
  urgent.priority = Priority::kHigh;
  KILN_ASSIGN_OR_RETURN(const double apart, RateBeside(isolated, usual, duration));
  KILN_ASSIGN_OR_RETURN(const double together, RateBeside(usual, usual, duration));
  KILN_ASSIGN_OR_RETURN(const double ahead, RateBeside(usual, urgent, duration));
  std::cout << Format(
      "beside another worker's kernels: {:.0f} Hz\nbeside its own worker's: {:.0f} Hz\n"
      "beside those, with a high priority: {:.0f} Hz\n",
      apart, together, ahead);
  return absl::OkStatus();
}

}  // namespace kiln::soak
