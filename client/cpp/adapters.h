// The calls that need no session. `address` is as in ConnectOptions, and each fails with
// UNAVAILABLE if no daemon is there.

#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "client/cpp/connect_options.h"
#include "proto/results.h"

namespace kiln {

// As in ConnectOptions.
struct CallOptions {
  Credentials credentials;
  std::function<absl::Status()> check_interrupt;
};

absl::StatusOr<ListAdaptersResponse> ListAdapters(const std::string& address = "",
                                                  const CallOptions& options = {});
// Those of the caller's tenant; or for an operator, all.
absl::StatusOr<ListSessionsResponse> ListSessions(const std::string& address = "",
                                                  const CallOptions& options = {});

// The rest are for operators: the daemon's own user, root, and whoever has the operator's token.

absl::Status EndSession(uint64_t number, const std::string& address = "",
                        const CallOptions& options = {});
// Replaces its worker, or tries again after it has failed. `adapter` is a UUID, or one such as
// "cuda:1" as the daemon lists it.
absl::Status RestartAdapter(const std::string& adapter, const std::string& address = "",
                            const CallOptions& options = {});

struct Trace {
  std::vector<Span> spans;
  // How many the daemon had no room for.
  uint64_t dropped = 0;
};
// Records what every adapter does, for up to a minute, and returns when that is over.
absl::StatusOr<Trace> RecordTrace(std::chrono::milliseconds duration,
                                  const std::string& address = "", const CallOptions& options = {});

// Has the daemon give up its addresses, and exit after its last session. Those that are left after
// `timeout` are ended. It does not wait for that.
absl::StatusOr<DrainResponse> Drain(std::optional<std::chrono::milliseconds> timeout = {},
                                    const std::string& address = "",
                                    const CallOptions& options = {});

}  // namespace kiln
