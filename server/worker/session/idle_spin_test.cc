#include "server/worker/session/idle_spin.h"

#include "tests/status_matchers.h"

namespace kiln::worker {
namespace {

using namespace std::chrono_literals;

// How long it would spin after sessions have taken steps of three calls, in turn and `gap` apart.
Clock::duration SpinAfterSteps(IdleSpin spin, uint64_t sessions, Clock::duration gap) {
  Clock::time_point now(1h);
  for (uint64_t step = 0; step < 100; ++step) {
    for (const Clock::duration pause : {gap, Clock::duration(20us), Clock::duration(20us)}) {
      spin.NoteActive(1 + (step % sessions));
      spin.NoteRound(now += pause);
    }
  }
  return spin.limit();
}

TEST_CASE(
    "an idle executor spins through the gaps of a quick client and of a crowd, and no others") {
  const IdleSpin adaptive(std::nullopt);
  CHECK(SpinAfterSteps(adaptive, 1, 1ms) > 1ms);
  CHECK(SpinAfterSteps(adaptive, 32, 4ms) > 4ms);
  CHECK(SpinAfterSteps(adaptive, 1, 5ms) < 250us);
  CHECK(SpinAfterSteps(IdleSpin(7ms), 1, 5ms) == 7ms);
}

}  // namespace
}  // namespace kiln::worker
