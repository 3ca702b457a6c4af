#include "server/runtime/track.h"

#include <algorithm>
#include <chrono>

namespace kiln::runtime {

absl::Status Track::Add(std::vector<Timed> operations, Device& device) {
  using std::chrono::nanoseconds;
  // The two clocks drift apart, and drivers give long intervals coarsely.
  constexpr std::chrono::seconds kLongestReach(1);
  TimestampPool& timestamps = device.timestamps();
  Timestamp& last = operations.back().timer.end;
  // Work ended no later than it was seen to, and the earliest such bound holds for all that
  // follows.
  Clock::time_point end = Clock::now();
  if (last_ && end - last_->time < kLongestReach) {
    KILN_ASSIGN_OR_RETURN(const uint64_t since_ns, timestamps.ElapsedNs(last_->timestamp, last));
    end = std::min(end, last_->time + nanoseconds(since_ns));
  }
  for (auto& [caption, timer] : operations) {
    KILN_ASSIGN_OR_RETURN(const uint64_t lead_ns, timestamps.ElapsedNs(timer.start, last));
    KILN_ASSIGN_OR_RETURN(const uint64_t duration_ns, timestamps.ElapsedNs(timer.start, timer.end));
    const Clock::time_point start = std::max(end - nanoseconds(lead_ns), last_span_end_);
    last_span_end_ = start + nanoseconds(duration_ns);
    v1::Span& span = device.tracer().Add(std::move(caption), session_, start, last_span_end_);
    span.set_stream(stream_);
    span.set_stream_name(stream_name_);
  }
  last_ = {std::move(last), end};
  return absl::OkStatus();
}

}  // namespace kiln::runtime
