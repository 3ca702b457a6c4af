#include <algorithm>
#include <functional>
#include <iostream>
#include <ranges>
#include <thread>
#include <utility>
#include <vector>

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/poll.h"
#include "client/cli/commands/commands.h"
#include "client/cli/console/json.h"
#include "client/cli/console/table.h"
#include "client/cli/console/terminal.h"
#include "client/cpp/adapters.h"
#include "proto/adapter_name.h"
#include "proto/result_messages.h"

namespace kiln::cli {
namespace {

// So that the first view comes at once, and yet has rates.
constexpr std::chrono::milliseconds kFirstInterval(200);

struct Sample {
  static absl::StatusOr<Sample> Take(const std::string& address) {
    KILN_ASSIGN_OR_RETURN(ListAdaptersResponse adapters, ListAdapters(address));
    KILN_ASSIGN_OR_RETURN(ListSessionsResponse sessions, ListSessions(address));
    return Sample{std::move(adapters), std::move(sessions), Clock::now()};
  }

  ListAdaptersResponse adapters;
  ListSessionsResponse sessions;
  Clock::time_point time;
};

// The element of `earlier` that has the same key, or one that has done nothing.
template <typename Result>
Result Counterpart(const Result& now, const auto& earlier, auto key) {
  const auto found = std::ranges::find(earlier, std::invoke(key, now), key);
  return found != earlier.end() ? *found : Result();
}

// Of an AdapterLoad or a SessionSummary.
TableRow RateCells(const auto& now, const auto& before, Clock::duration elapsed) {
  // A figure falls when another daemon has taken the address.
  const auto each_ns = [&](uint64_t later, uint64_t earlier) {
    return static_cast<double>(later - std::min(earlier, later)) /
           static_cast<double>(Nanoseconds(elapsed));
  };
  return {Format("{:.0f}%", 100 * each_ns(now.kernel_ns, before.kernel_ns)),
          Format("{:.0f}%", 100 * each_ns(now.copy_ns, before.copy_ns)),
          Format("{:.0f}", 1e9 * each_ns(now.requests, before.requests))};
}

AdapterLoad LoadOf(const Adapter& adapter) { return adapter.load.value_or(AdapterLoad()); }

// During an upgrade, the daemon may be one that does not give its limit.
uint64_t LimitOf(const Adapter& adapter) {
  const uint64_t limit_bytes = LoadOf(adapter).device_limit_bytes;
  return limit_bytes != 0 ? limit_bytes : adapter.memory_bytes;
}

std::vector<std::string> AdapterLines(const Sample& now, const Sample& before) {
  std::vector<TableRow> rows = {{"ADAPTER", "STATE", "SESSIONS", "DEVICE", "SHARED", "HOST",
                                 "QUEUE", "RESTARTS", "KERNELS", "COPIES", "REQ/S", "NAME"}};
  for (const Adapter& adapter : now.adapters.adapters) {
    const AdapterLoad load = LoadOf(adapter);
    rows.push_back({NameOf(ToProto(adapter)), EnumText(v1::Adapter::State_Name(int{adapter.state})),
                    std::to_string(load.sessions),
                    BytesText(load.device_bytes) + " of " + BytesText(LimitOf(adapter)),
                    BytesText(load.shared_bytes), BytesText(load.host_bytes),
                    std::to_string(load.queued_submissions), std::to_string(adapter.restarts)});
    const Adapter earlier = Counterpart(adapter, before.adapters.adapters, &Adapter::uuid);
    rows.back().append_range(RateCells(load, LoadOf(earlier), now.time - before.time));
    rows.back().push_back(adapter.name);
  }
  return Tabulate(std::move(rows));
}

std::vector<std::string> SessionLines(const Sample& now, const Sample& before) {
  // The busiest come first, since the screen may not hold all.
  std::vector<std::pair<uint64_t, TableRow>> by_time;
  for (const SessionSummary& session : now.sessions.sessions) {
    const SessionSummary earlier = Counterpart(
        session, before.sessions.sessions,
        [](const SessionSummary& each) { return std::pair(each.number, each.draining_at); });
    TableRow row = SessionCells(session);
    row.append_range(RateCells(session, earlier, now.time - before.time));
    row.push_back(ActivityText(session));
    by_time.emplace_back(session.kernel_ns - earlier.kernel_ns + session.running_ns,
                         std::move(row));
  }
  std::ranges::stable_sort(by_time, std::greater(), [](const auto& entry) { return entry.first; });
  std::vector<TableRow> rows = {SessionHeadings()};
  rows.back().append_range(TableRow{"KERNELS", "COPIES", "REQ/S", "ACTIVITY"});
  rows.append_range(std::views::values(by_time));
  return Tabulate(std::move(rows));
}

void PrintView(const Sample& now, const Sample& before) {
  std::vector<std::string> lines = AdapterLines(now, before);
  lines.emplace_back();
  lines.append_range(SessionLines(now, before));
  winsize screen = {};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) != 0 || screen.ws_row == 0) {
    for (const std::string& line : lines) Say(line);
    Say("");
    return;
  }
  // From the top left of a clear screen, and with long lines cut rather than wrapped.
  std::string view = "\x1b[H\x1b[J\x1b[?7l";
  for (const std::string& line : lines | std::views::take(screen.ws_row - 1)) view += line + '\n';
  std::cout << view << "\x1b[?7h";
}

absl::Status PrintSample(const Sample& sample) {
  KILN_ASSIGN_OR_RETURN(Json json, ToJson(ToProto(sample.adapters)));
  KILN_ASSIGN_OR_RETURN(const Json sessions, ToJson(ToProto(sample.sessions)));
  json.update(sessions);
  std::cout << ToLine(json) << '\n';
  return absl::OkStatus();
}

}  // namespace

absl::Status ShowTop(const std::string& address, const TopOptions& options, bool as_json) {
  KILN_ASSIGN_OR_RETURN(Sample before, Sample::Take(address));
  for (uint64_t shown = 0; shown != options.count && std::cout.flush(); ++shown) {
    std::this_thread::sleep_for(shown == 0 ? std::min(options.interval, kFirstInterval)
                                           : options.interval);
    KILN_ASSIGN_OR_RETURN(Sample now, Sample::Take(address));
    if (as_json) {
      KILN_RETURN_IF_ERROR(PrintSample(now));
    } else {
      PrintView(now, before);
    }
    before = std::move(now);
  }
  return absl::OkStatus();
}

}  // namespace kiln::cli
