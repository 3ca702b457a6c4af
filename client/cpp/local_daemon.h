#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/status.h"

namespace kiln {

// A private daemon, for tests and for programs that find none running. It ends when this object is
// destroyed, or when this process dies.
class LocalDaemon {
 public:
  struct Options {
    // If empty: $KILN_DAEMON, else the `kilnd` beside this program, else the one in PATH.
    std::filesystem::path program;
    // More flags for it, such as {"--backends", "cpu"}.
    std::vector<std::string> flags;
    // As in ConnectOptions, while Start waits.
    std::function<absl::Status()> check_interrupt;
  };

  // Returns once the daemon serves.
  static absl::StatusOr<LocalDaemon> Start(const Options& options = {});

  LocalDaemon(LocalDaemon&&) noexcept;
  LocalDaemon& operator=(LocalDaemon&&) noexcept;
  ~LocalDaemon();

  // Its Unix socket, for Connect.
  const std::string& address() const;
  // "127.0.0.1:PORT" if the flags have it listen on "127.0.0.1:0"; else empty.
  const std::string& tcp_address() const;
  int process_id() const;

 private:
  struct State;

  explicit LocalDaemon(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace kiln
