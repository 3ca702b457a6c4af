#include "client/cli/drain_command.h"

#include "client/cli/json.h"
#include "client/cli/terminal.h"
#include "client/cpp/adapters.h"

namespace kiln::cli {

absl::Status DrainDaemon(const std::string& address,
                         std::optional<std::chrono::milliseconds> timeout, bool as_json) {
  KILN_ASSIGN_OR_RETURN(const v1::DrainResponse drained, Drain(timeout, address));
  if (as_json) return PrintJson(drained);
  Say(drained.has_successor() ? "The daemon that stood by takes the new sessions."
                              : "The addresses are free for a new daemon.");
  if (drained.sessions() == 0) {
    Say("The old daemon has no session, and exits.");
    return absl::OkStatus();
  }
  Say(Format("The old daemon exits after its {} session{}.", drained.sessions(),
             drained.sessions() == 1 ? "" : "s"));
  for (const std::string& last : drained.addresses()) Say(Format("Until then it is at {}", last));
  return absl::OkStatus();
}

}  // namespace kiln::cli
