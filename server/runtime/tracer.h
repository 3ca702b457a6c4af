#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "backends/profiler.h"
#include "base/poll.h"
#include "kiln/v1/trace.pb.h"

namespace kiln::runtime {

// What a trace or a profiler calls something. A command with no name is not shown.
struct Caption {
  v1::Span::Kind kind = v1::Span::KIND_UNSPECIFIED;
  std::string name;
};

// Gathers an adapter's spans while a trace is being recorded. At other times, and with no profiler,
// asking it is all that tracing costs.
class Tracer {
 public:
  void RecordUntil(Deadline end) { end_ = end; }
  bool IsRecording() {
    if (end_ && Clock::now() >= *end_) end_.reset();
    return end_.has_value();
  }

  // If there is to be one, set it before any work is made.
  std::optional<backends::Profiler>& profiler() { return profiler_; }
  bool WantsCaptions() { return profiler_ || IsRecording(); }

  v1::Span& Add(Caption caption, uint64_t session, Clock::time_point start, Clock::time_point end) {
    v1::Span& span = spans_.emplace_back();
    span.set_kind(caption.kind);
    span.set_name(std::move(caption.name));
    span.set_session(session);
    span.set_start_ns(Nanoseconds(start.time_since_epoch()));
    span.set_duration_ns(Nanoseconds(end - start));
    return span;
  }
  bool has_spans() const { return !spans_.empty(); }
  std::vector<v1::Span> TakeSpans() { return std::exchange(spans_, {}); }

 private:
  std::optional<Deadline> end_;
  std::optional<backends::Profiler> profiler_;
  std::vector<v1::Span> spans_;
};

}  // namespace kiln::runtime
