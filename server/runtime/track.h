#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/poll.h"
#include "server/runtime/device.h"

namespace kiln::runtime {

// One stream's row in a trace. It puts the device's timestamps on the host's clock.
class Track {
 public:
  // An operation, between its timer's timestamps.
  struct Timed {
    Caption caption;
    Timer timer;
  };

  // These are as in kiln.v1.Span.
  Track(uint64_t session, uint32_t stream, std::string stream_name)
      : session_(session), stream_(stream), stream_name_(std::move(stream_name)) {}

  // Takes each submission's operations in order, once all of them have run. There is at least one.
  absl::Status Add(std::vector<Timed> operations, Device& device);

 private:
  struct Placed {
    Timestamp timestamp;
    Clock::time_point time;
  };

  uint64_t session_;
  uint32_t stream_;
  std::string stream_name_;
  // Where the last operation ended, and where its span did.
  std::optional<Placed> last_;
  Clock::time_point last_span_end_;
};

}  // namespace kiln::runtime
