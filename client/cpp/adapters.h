// The calls that need no session. `address` is as in ConnectOptions, and each fails with
// UNAVAILABLE if no daemon is there.

#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/status.h"
#include "client/cpp/connect_options.h"
#include "kiln/v1/adapters.pb.h"

namespace kiln {

// As in ConnectOptions.
struct CallOptions {
  Credentials credentials;
  std::function<absl::Status()> check_interrupt;
};

absl::StatusOr<v1::ListAdaptersResponse> ListAdapters(const std::string& address = "",
                                                      const CallOptions& options = {});

// The rest are for the daemon's own user, root, and whoever has the operator's token.

absl::StatusOr<v1::ListSessionsResponse> ListSessions(const std::string& address = "",
                                                      const CallOptions& options = {});
absl::Status EndSession(uint64_t number, const std::string& address = "",
                        const CallOptions& options = {});
// Replaces its worker, or tries again after it has failed. `adapter` is a UUID, or one such as
// "cuda:1" as the daemon lists it.
absl::Status RestartAdapter(const std::string& adapter, const std::string& address = "",
                            const CallOptions& options = {});

}  // namespace kiln
