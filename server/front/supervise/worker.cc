#include "server/front/supervise/worker.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <utility>

#include <sys/socket.h>

#include "base/text.h"
#include "server/compile/launcher.h"

namespace kiln::front {
namespace {

constexpr std::chrono::seconds kKillTimeout(30);
// An idle worker answers at once, so it is given less time than a kernel is. That is counted in
// looks, which stop when this process is suspended too.
constexpr std::chrono::milliseconds kLongestSilence(10'000);
constexpr int kLooksAtSilence = 4;
constexpr size_t kMaxLastWordsBytes = 1024;

bool ComesFromOutside(int signal) {
  return std::ranges::contains(std::array{SIGKILL, SIGTERM, SIGINT, SIGHUP}, signal);
}

// How many processes the system has killed for want of memory, its own or a control group's.
uint64_t CountMemoryKills() {
  std::ifstream counters("/proc/vmstat");
  uint64_t count = 0;
  for (std::string name; counters >> name >> count;) {
    if (name == "oom_kill") return count;
  }
  return 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Worker>> Worker::Start(EventLoop& loop,
                                                      const internal::WorkerOptions& options,
                                                      const UniqueFd& meters, const UniqueFd& usage,
                                                      std::chrono::milliseconds watchdog_limit,
                                                      Callbacks callbacks) {
  std::vector<UniqueFd> descriptors;
  KILN_ASSIGN_OR_RETURN(descriptors.emplace_back(), FlightBoard::CreateMemory());
  KILN_ASSIGN_OR_RETURN(descriptors.emplace_back(), meters.Duplicate());
  KILN_ASSIGN_OR_RETURN(descriptors.emplace_back(), usage.Duplicate());
  KILN_ASSIGN_OR_RETURN(auto launcher, SocketPair(SOCK_SEQPACKET));
  descriptors.push_back(std::move(launcher.second));
  KILN_ASSIGN_OR_RETURN(FlightBoard board, FlightBoard::Open(descriptors.front()));
  internal::ToWorker task;
  *task.mutable_start() = options;
  KILN_ASSIGN_OR_RETURN(WorkerProcess child,
                        WorkerProcess::Start(task, {}, std::move(descriptors)));
  std::unique_ptr<Worker> worker(
      new Worker(loop, std::move(child), std::move(board), watchdog_limit, std::move(callbacks)));
  worker->ServeLaunches(std::move(launcher.first), options.limits());
  return worker;
}

void Worker::ServeLaunches(UniqueFd socket, const internal::Limits& limits) {
  const compile::LaunchOptions options = {SiblingProgram("kiln-compiler"),
                                          limits.compile_memory_bytes()};
  // A child may be started while the one that it replaces is ending.
  const int most = 2 * compile::kMostTargets * static_cast<int>(limits.compiler_processes());
  launcher_ = std::move(socket);
  launches_ = loop_.WhileReadable(
      launcher_.get(), [=, this, children = std::shared_ptr<void>(nullptr, [](void*) {})] {
        if (!compile::ServeLaunch(launcher_.get(), options, children, most)) launches_ = {};
      });
}

Worker::Worker(EventLoop& loop, WorkerProcess child, FlightBoard board,
               std::chrono::milliseconds watchdog_limit, Callbacks callbacks)
    : loop_(loop),
      child_(std::move(child)),
      board_(std::move(board)),
      watchdog_limit_(watchdog_limit),
      callbacks_(std::move(callbacks)),
      earlier_memory_kills_(CountMemoryKills()),
      readable_(loop.WhileReadable(child_.socket.fd(), [this] { ReadMessage(); })),
      exited_(loop.WhileReadable(child_.process.exit_fd(), [this] { Conclude(); })) {
  if (watchdog_limit.count() != 0) LookForHang();
}

void Worker::Flush() {
  const absl::StatusOr<bool> flushed = child_.socket.Flush();
  if (absl::IsUnavailable(flushed.status())) SendKill();  // It is dying, which Conclude deals with.
  if (flushed.value_or(true) || is_behind()) return;
  writable_ = loop_.WhileWritable(child_.socket.fd(), [this] {
    writable_.reset();
    Flush();
    if (is_writable()) callbacks_.on_writable();
  });
}

void Worker::ReadMessages() {
  while (ReadMessage()) {
  }
}

bool Worker::ReadMessage() {
  internal::ToFront message;
  std::vector<UniqueFd> descriptors;
  const absl::StatusOr<bool> received = child_.socket.TryReceive(message, descriptors);
  if (!received.ok()) {
    readable_ = {};
    if (absl::IsUnavailable(received.status())) {
      SendKill();  // It is dying, and keeps its own exit status.
    } else {
      // Its entries can no longer be kept whole, and it must not go on without them.
      Kill(Death::Kind::kIntended, Format("was ended: {}", received.status().message()));
    }
    return false;
  }
  if (*received) silent_looks_ = 0;
  if (message.has_ready() && watchdog_limit_.count() != 0) LookForFreeze();
  if (message.has_failure()) {
    Kill(Death::Kind::kFault, "failed: " + Shortened(message.failure(), kMaxLastWordsBytes));
  } else if (*received) {
    callbacks_.on_message(std::move(message),
                          descriptors.empty() ? UniqueFd() : std::move(descriptors[0]));
  }
  return *received;
}

void Worker::LookForHang() {
  std::vector<Flight> overdue = watchdog_.Look(board_.Read(), Clock::now());
  if (overdue.empty()) {
    timer_ = loop_.After(watchdog_.interval(), [this] { LookForHang(); });
    return;
  }
  Kill(Death::Kind::kHang, Format("was ended by the watchdog, whose limit is {} s",
                                  std::chrono::duration<double>(watchdog_limit_).count()));
  death_->flights = std::move(overdue);
}

void Worker::LookForFreeze() {
  const std::chrono::milliseconds limit = std::min(watchdog_limit_, kLongestSilence);
  freeze_timer_ = loop_.After(EventLoop::Duration(limit) / kLooksAtSilence, [this, limit] {
    if (!board_.Read().empty()) {
      silent_looks_ = 0;  // The watchdog times its work.
    } else if (++silent_looks_ > kLooksAtSilence) {
      Kill(Death::Kind::kIntended,
           Format("was ended, since it had no work and did not answer for {} s",
                  std::chrono::duration<double>(limit).count()));
      return;
    } else if (silent_looks_ == 1) {
      internal::ToWorker ping;
      ping.set_ping(true);
      child_.socket.Queue(ping);
      Flush();
    }
    LookForFreeze();
  });
}

void Worker::Kill(Death::Kind kind, std::string account) {
  if (!death_) death_ = {kind, std::move(account)};
  SendKill();
}

void Worker::SendKill() {
  if (std::exchange(killed_, true)) return;
  child_.process.Signal(SIGKILL);
  timer_ = loop_.After(kKillTimeout, [this] { Conclude(); });
}

void Worker::Conclude() {
  // It may have replied to a client on the strength of entries that are still in the socket.
  ReadMessages();
  readable_ = exited_ = timer_ = freeze_timer_ = {};
  writable_.reset();
  const std::optional<ExitStatus> exit = child_.process.Wait({});
  Death death = death_.value_or(Death());
  if (!exit) {
    death.account = Format("could not be killed within {} s", kKillTimeout.count());
    death.lingers = true;
  } else if (!death_) {
    death.account = exit->Describe();
    death.kind = ComesFromOutside(exit->signal) ? Death::Kind::kIntended : Death::Kind::kCrash;
    if (exit->signal == SIGKILL && CountMemoryKills() > earlier_memory_kills_) {
      death.kind = Death::Kind::kOutOfMemory;
      death.account += ", perhaps for want of memory";
    }
  }
  if (death.kind == Death::Kind::kFault || death.kind == Death::Kind::kCrash) {
    death.flights = board_.Read();
  }
  death.is_own_crash = board_.has_crashed_by_itself();
  death.points = board_.ReadLastPoints();
  std::exchange(callbacks_.on_death, nullptr)(death);
}

}  // namespace kiln::front
