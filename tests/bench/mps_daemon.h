#pragma once

#include <optional>
#include <string>
#include <utility>

#include "base/child_process.h"
#include "base/unique_fd.h"

namespace kiln::bench {

// A control daemon of CUDA's Multi-Process Service, which only the processes that Join it use. It
// quits when this object or this process ends.
class MpsDaemon {
 public:
  // `folder` is its to write in. Gives nothing if the machine has no MPS that starts.
  static std::optional<MpsDaemon> Start(const std::string& folder);
  // Call it before the driver starts.
  static void Join(const std::string& folder);

  MpsDaemon(MpsDaemon&&) = default;
  ~MpsDaemon();

 private:
  MpsDaemon(ChildProcess keeper, UniqueFd socket)
      : keeper_(std::move(keeper)), socket_(std::move(socket)) {}

  ChildProcess keeper_;
  UniqueFd socket_;
};

}  // namespace kiln::bench
