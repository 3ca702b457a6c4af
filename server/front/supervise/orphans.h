#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/event_loop.h"
#include "kiln/v1/adapters.pb.h"
#include "server/front/supervise/worker.h"

namespace kiln::front {

// The sessions that have ended, and whose kernels may run on. Only the worker's death ends a
// kernel, so that is brought about at a moment when it costs the other sessions no more than a
// pause. It belongs to its loop's thread.
class Orphans {
 public:
  // `worker` may be null. Kernels are ended `timeout` after their session, or with 0 never.
  Orphans(EventLoop& loop, const std::unique_ptr<Worker>& worker, std::chrono::milliseconds timeout)
      : loop_(loop), worker_(worker), timeout_(timeout) {}

  void Add(v1::SessionSummary session);
  // Null unless it ended lately, or its work runs on.
  const v1::SessionSummary* Find(uint64_t session) const;

 private:
  struct Orphan {
    v1::SessionSummary summary;
    Clock::time_point end;
  };

  void Look();
  // Kills the halted worker once it runs nothing for an open session.
  void KillWhenHarmless(std::string account, Deadline give_up);

  EventLoop& loop_;
  const std::unique_ptr<Worker>& worker_;
  const std::chrono::milliseconds timeout_;
  std::map<uint64_t, Orphan> orphans_;
  EventLoop::Watch timer_;
};

}  // namespace kiln::front
