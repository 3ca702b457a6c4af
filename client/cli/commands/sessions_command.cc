#include <utility>
#include <vector>

#include "base/text.h"
#include "client/cli/commands/commands.h"
#include "client/cli/console/json.h"
#include "client/cli/console/terminal.h"
#include "client/cpp/adapters.h"
#include "proto/result_messages.h"

namespace kiln::cli {

TableRow SessionHeadings() {
  return {"SESSION", "NAME", "ADAPTER", "TENANT", "CLIENT", "DEVICE", "SHARED", "HOST", "QUEUE"};
}

TableRow SessionCells(const SessionSummary& session) {
  constexpr size_t kLongestName = 32;
  // Each daemon numbers its own.
  return {Format("{}{}", session.number, session.draining_at.empty() ? "" : " (draining)"),
          Shortened(session.name, kLongestName),
          session.adapter,
          session.tenant.empty() ? session.user : session.tenant,
          session.process != 0 ? std::to_string(session.process) : session.peer,
          BytesText(session.device_bytes),
          BytesText(session.shared_bytes),
          BytesText(session.host_bytes),
          std::to_string(session.queued_submissions)};
}

std::string ActivityText(const SessionSummary& session) {
  std::string text = EnumText(v1::SessionSummary::Activity_Name(int{session.activity}));
  if (session.isolated) text += " (isolated)";
  if (session.priority != Priority::kDefault) {
    text += session.priority == Priority::kHigh ? " (high priority)" : " (low priority)";
  }
  if (session.suspect) text += " (suspect)";
  if (session.running.empty()) return text;
  return Format("{}: {} for {}", text, session.running, SecondsText(session.running_ns));
}

absl::Status PrintSessions(const std::string& address, bool as_json) {
  KILN_ASSIGN_OR_RETURN(const ListSessionsResponse listing, ListSessions(address));
  if (as_json) return PrintJson(ToProto(listing));
  std::vector<TableRow> rows = {SessionHeadings()};
  rows.back().append_range(TableRow{"KERNELS", "COPIES", "FAULTS", "ACTIVITY"});
  for (const SessionSummary& session : listing.sessions) {
    rows.emplace_back(SessionCells(session))
        .append_range(TableRow{SecondsText(session.kernel_ns), SecondsText(session.copy_ns),
                               std::to_string(session.faults), ActivityText(session)});
  }
  for (const std::string& line : Tabulate(std::move(rows))) Say(line);
  return absl::OkStatus();
}

absl::Status RestartOneAdapter(const std::string& address, const std::string& adapter,
                               bool as_json) {
  KILN_RETURN_IF_ERROR(RestartAdapter(adapter, address));
  if (as_json) {
    PrintJson(Json{{"restarted", adapter}});
  } else {
    Say(Format("The workers of {} are being replaced.", adapter));
  }
  return absl::OkStatus();
}

absl::Status EndOneSession(const std::string& address, uint64_t number, bool as_json) {
  KILN_RETURN_IF_ERROR(EndSession(number, address));
  if (as_json) {
    PrintJson(Json{{"ended", number}});
  } else {
    Say(Format("Ended session {}.", number));
  }
  return absl::OkStatus();
}

}  // namespace kiln::cli
