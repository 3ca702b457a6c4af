#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/event_loop.h"
#include "kiln/internal/control.pb.h"
#include "server/control/flight_board.h"
#include "server/front/supervise/watchdog.h"
#include "server/front/supervise/worker_process.h"

namespace kiln::front {

// One worker, from its start to its death, with its watchdog. It belongs to its loop's thread.
// Destroying it kills the process, and waits a moment for that.
class Worker {
 public:
  struct Death {
    enum class Kind : uint8_t {
      // It said that it had failed, or did not get ready in time.
      kFault,
      // It ended without a word, as by SIGSEGV.
      kCrash,
      // The watchdog's doing.
      kHang,
      // The system's, for want of memory. Whose memory that was is not known.
      kOutOfMemory,
      // That of a signal from outside. No session is to blame for this or the next.
      kIntended,
      // An operator's.
      kOrdered,
    };

    Kind kind = Kind::kFault;
    // Such as "was killed by SIGSEGV".
    std::string account;
    // The work that may have caused it.
    std::vector<Flight> flights;
    // Whether the thread that serves sessions is the one that crashed.
    bool is_own_crash = false;
    LastPoints points;
    // It has outlived SIGKILL, stuck in its driver, and may yet write to the sessions' memory.
    bool lingers = false;
  };

  struct Callbacks {
    std::function<void(internal::ToFront, UniqueFd)> on_message;
    // It is no longer behind.
    std::function<void()> on_writable;
    // Comes after every message. It may destroy the worker.
    std::function<void(const Death&)> on_death;
  };

  // `meters` and `usage` are the memory of those boards. A `watchdog_limit` of 0 is none.
  static absl::StatusOr<std::unique_ptr<Worker>> Start(
      EventLoop& loop, const internal::WorkerOptions& options, const UniqueFd& meters,
      const UniqueFd& usage, std::chrono::milliseconds watchdog_limit, Callbacks callbacks);

  pid_t id() const { return child_.process.id(); }

  std::vector<Flight> flights() const { return board_.Read(); }

  // See FlightBoard::SetClosed.
  void SetHalted(bool halted) const { board_.SetClosed(halted); }

  // Queue messages there, and then call Flush.
  MessageSocket& socket() { return child_.socket; }
  void Flush();
  // Whether its socket is too full for what has been queued.
  bool is_behind() const { return writable_.has_value(); }
  // Whether more that is queued now could reach it soon.
  bool is_writable() const { return !is_behind() && !killed_; }
  // Delivers, now, all that the worker has sent.
  void ReadMessages();

  // Only the first reason counts.
  void Kill(Death::Kind kind, std::string account);

 private:
  Worker(EventLoop& loop, WorkerProcess child, FlightBoard board,
         std::chrono::milliseconds watchdog_limit, Callbacks callbacks);

  // Returns whether there was a message.
  bool ReadMessage();
  void LookForHang();
  // Starts the compilers that it asks for on `socket`.
  void ServeLaunches(UniqueFd socket, const internal::Limits& limits);
  void LookForFreeze();
  void SendKill();
  void Conclude();

  EventLoop& loop_;
  WorkerProcess child_;
  FlightBoard board_;
  std::chrono::milliseconds watchdog_limit_;
  Watchdog watchdog_{watchdog_limit_};
  Callbacks callbacks_;
  // What is known of its death beforehand.
  std::optional<Death> death_;
  bool killed_ = false;
  // How many looks in a row have found it with no work, and no answer to a ping.
  int silent_looks_ = 0;
  // The system's count when the worker started.
  uint64_t earlier_memory_kills_;

  UniqueFd launcher_;
  EventLoop::Watch launches_;
  EventLoop::Watch readable_;
  std::optional<EventLoop::Watch> writable_;
  EventLoop::Watch exited_;
  // Until the watchdog's next look; or once it is killed, until it is given up.
  EventLoop::Watch timer_;
  EventLoop::Watch freeze_timer_;
};

}  // namespace kiln::front
