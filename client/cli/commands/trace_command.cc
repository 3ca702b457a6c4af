#include <algorithm>
#include <fstream>
#include <map>
#include <utility>
#include <vector>

#include "base/text.h"
#include "client/cli/commands/commands.h"
#include "client/cli/console/json.h"
#include "client/cli/console/table.h"
#include "client/cli/console/terminal.h"
#include "client/cli/writers/drafts.h"
#include "client/cpp/adapters.h"
#include "proto/result_messages.h"

namespace kiln::cli {
namespace {

// Takes spans in the order of their starts. Those of one thread must not overlap, so requests and
// compiles are spread over as many as they need.
class TraceWriter {
 public:
  explicit TraceWriter(std::ostream& file) : file_(file) {
    file_ << R"({"displayTimeUnit":"ns","traceEvents":[)";
  }

  void Add(const Span& span) {
    const uint64_t thread = ThreadFor(span);
    Write({{"ph", "X"},
           {"name", span.name},
           {"cat", KindOf(span)},
           {"pid", span.session},
           {"tid", thread},
           {"ts", static_cast<double>(span.start_ns) / 1e3},
           {"dur", static_cast<double>(span.duration_ns) / 1e3}});
  }

  void Finish() { file_ << "\n]}\n"; }

 private:
  struct Lane {
    uint64_t thread = 0;
    uint64_t end_ns = 0;
  };

  static std::string KindOf(const Span& span) {
    return EnumText(v1::Span::Kind_Name(int{span.kind}));
  }

  uint64_t ThreadFor(const Span& span) {
    if (!lanes_.contains(span.session)) {
      const std::string name = span.session_name.empty() ? "" : " " + Quoted(span.session_name);
      Name("process_name", span, 0,
           Format("session {}{} on {}, of {}", span.session, name, span.adapter, span.tenant));
    }
    const std::string title = span.stream_name.empty() ? KindOf(span) + "s" : span.stream_name;
    std::vector<Lane>& lanes = lanes_[span.session][{span.stream, title}];
    auto lane =
        std::ranges::find_if(lanes, [&](const Lane& each) { return each.end_ns <= span.start_ns; });
    if (lane == lanes.end()) {
      lane = lanes.insert(lane, {.thread = ++last_thread_});
      Name("thread_name", span, lane->thread, title);
    }
    lane->end_ns = span.start_ns + span.duration_ns;
    return lane->thread;
  }

  void Name(const char* what, const Span& span, uint64_t thread, const std::string& name) {
    Write({{"ph", "M"},
           {"name", what},
           {"pid", span.session},
           {"tid", thread},
           {"args", {{"name", name}}}});
  }

  void Write(const Json& event) { file_ << std::exchange(separator_, ",\n") << ToLine(event); }

  std::ostream& file_;
  const char* separator_ = "\n";
  // By session, and then by stream and title.
  std::map<uint64_t, std::map<std::pair<uint32_t, std::string>, std::vector<Lane>>> lanes_;
  // Perfetto takes a thread whose number is a process's for that process's first.
  uint64_t last_thread_ = 1'000'000'000;
};

}  // namespace

absl::Status WriteTrace(const std::string& address, const TraceOptions& options, bool as_json) {
  Drafts drafts;
  KILN_ASSIGN_OR_RETURN(const std::filesystem::path draft, drafts.Add(options.file));
  const Progress progress("recording");
  KILN_ASSIGN_OR_RETURN(Trace trace, RecordTrace(options.duration, address));
  std::ranges::sort(trace.spans, {}, &Span::start_ns);

  std::ofstream file(draft);
  TraceWriter writer(file);
  for (const Span& span : trace.spans) writer.Add(span);
  writer.Finish();
  file.close();
  if (!file) return SystemError("cannot write {}", options.file.native());
  KILN_RETURN_IF_ERROR(drafts.Publish());

  if (trace.dropped != 0)
    Remark(Format("{} spans are left out: there were too many", trace.dropped));
  if (as_json) {
    PrintJson(Json{{"file", options.file.native()},
                   {"spans", trace.spans.size()},
                   {"dropped", trace.dropped}});
  } else {
    Say(Format("Wrote {} spans to {}, which Perfetto opens.", trace.spans.size(),
               options.file.native()));
  }
  return absl::OkStatus();
}

}  // namespace kiln::cli
