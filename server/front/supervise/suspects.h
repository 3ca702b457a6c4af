// Who is to blame for a worker's death. Kernels run side by side, so often that cannot be known at
// once. The suspects then take turns for a while, which leaves the next fault to its author alone.

#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>

#include "base/poll.h"
#include "server/control/flight_board.h"

namespace kiln::front {

// A session that may have caused a fault.
struct Suspect {
  uint64_t session = 0;
  // As in Flight, and none twice.
  std::vector<std::string> kernels;
  bool ran_own_kernels = false;
};

// Where a fault can have been.
enum class FaultSite : uint8_t {
  kDevice,
  kOwnCode,
  kEither,
  // The same, but not on the thread that serves sessions.
  kOtherThread,
};

// The sessions of the flights at `site`, in their order. On the device, those that run kernels of
// their own hide the rest, and those that run Kiln's hide those that run none.
std::vector<Suspect> SuspectsAmong(const std::vector<Flight>& flights, FaultSite site);

// A clause for an error, such as "the fault is that of session 3 (kernel 'add')".
std::string Accuse(const std::vector<Suspect>& suspects,
                   absl::FunctionRef<std::string(uint64_t session)> name_of);

// What one worker group's sessions have against them.
class FaultLedger {
 public:
  // A session's count starts again once it has gone this long without a fault.
  static constexpr std::chrono::minutes kMemory{10};

  // Puts `suspects` on probation until `end`, and with them those that still are. Returns how many
  // faults the session now has, if there is only one suspect; else 0.
  int NoteFault(const std::vector<Suspect>& suspects, Clock::time_point now, Deadline end);
  // If the last fault was surely this session's, nobody else is suspected any longer.
  void Forget(uint64_t session);

  int faults(uint64_t session, Clock::time_point now) const;
  Clock::duration probation_left(uint64_t session, Clock::time_point now) const;

 private:
  struct Account {
    Deadline probation_end;
    int faults = 0;
    Clock::time_point last_fault;
  };

  std::map<uint64_t, Account> accounts_;
  std::optional<uint64_t> last_culprit_;
};

}  // namespace kiln::front
