// A session whose kernel the test can hold, let go, or have fault: so no test needs a clock.

#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "tests/integration/cpu_daemon.h"

namespace kiln::testing {

class Actor {
 public:
  explicit Actor(const LocalDaemon& daemon, const std::string& name = "")
      : session(Ok(Connect({.address = daemon.address(), .name = name}))),
        kernel_(Ok(session.Compile(R"(
          [shader("compute")] [numthreads(1, 1, 1)]
          void act(RWStructuredBuffer<uint> flags, uniform uint* runs, uniform uint64_t at) {
            InterlockedAdd(flags[1], 1);
            for (uint go = 0; go == 0;) InterlockedOr(flags[0], 0, go);
            runs[at] += 1;
          })",
                                   {.label = "act of " + name}))) {}

  // These submit a kernel that waits for LetGo, and then counts its run or else faults.
  Ticket Submit(const SubmitOptions& options = {}) const { return Act(0, options); }
  Ticket SubmitFault() const { return Act(uint64_t{1} << 34, {}); }

  bool has_started() const { return Flag(1) != 0; }
  void AwaitStart() const {
    Eventually([this] { return has_started(); });
  }
  void LetGo() const { Flag(0) = 1; }

  // Returns the error of a fault that nothing holds back.
  absl::Status Fault() const {
    const Ticket ticket = SubmitFault();
    LetGo();
    return ticket.Wait().status();
  }

  uint32_t runs() const { return Ok(runs_.Read<uint32_t>()).front(); }

  Session session;

 private:
  std::atomic_ref<uint32_t> Flag(size_t index) const {
    return std::atomic_ref(flags_.elements<uint32_t>()[index]);
  }

  Ticket Act(uint64_t at, const SubmitOptions& options) const {
    Flag(0) = Flag(1) = 0;
    return Ok(
        session.Dispatch(kernel_, {1}, {{"flags", flags_}, {"runs", runs_}, {"at", at}}, options));
  }

  Kernel kernel_;
  HostBuffer flags_ = Ok(session.CreateHostBuffer(8));
  Buffer runs_ = Ok(session.CreateBuffer(4));
};

}  // namespace kiln::testing
