#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/child_process.h"
#include "base/status.h"
#include "base/unique_fd.h"

namespace kiln {

// A module of Kiln's Python package, run as `python3 -m MODULE`. Destroying this ends it.
//
// The two trade messages on kParentSocketFd, each a uint64 size and then that many bytes. The
// child's first is empty, and says that its imports worked. If it ends, the last line that it
// printed is the error. The other side is kiln/_parent.py.
class PythonChild {
 public:
  struct Options {
    std::string module;
    std::vector<std::string> arguments;
    // Takes each line that it prints.
    std::function<void(std::string_view)> remark;
    // If empty, $KILN_PYTHON, or else python3.
    std::string interpreter;
    // Where it looks for packages first. If empty, in the archive that this program came in.
    std::vector<std::string> path;
    // Set on top of this process's environment.
    std::map<std::string, std::string> environment;
  };

  static absl::StatusOr<PythonChild> Start(Options options);

  absl::Status Send(std::span<const std::byte> message);
  absl::Status SendText(std::string_view text) { return Send(std::as_bytes(std::span(text))); }
  // These wait for as long as the child lives.
  absl::StatusOr<std::vector<std::byte>> Receive();
  absl::StatusOr<std::string> ReceiveText();

 private:
  PythonChild(ChildProcess process, UniqueFd socket, UniqueFd printed,
              std::function<void(std::string_view)> remark)
      : process_(std::move(process)),
        socket_(std::move(socket)),
        printed_(std::move(printed)),
        remark_(std::move(remark)) {}

  // These are false once the child has gone.
  bool Write(std::span<const std::byte> bytes);
  bool Read(std::span<std::byte> bytes);

  // What it has printed since the last call.
  std::vector<std::string> TakeLines();
  // Waits for it to end, and says why it did. `lines` gets what else it printed.
  absl::Status Ending(std::vector<std::string>& lines);
  // The same, after remarking on the other lines.
  absl::Status Failure();

  ChildProcess process_;
  UniqueFd socket_;
  // A file and not a pipe, which would block the child when full.
  UniqueFd printed_;
  off_t printed_taken_ = 0;
  std::function<void(std::string_view)> remark_;
};

}  // namespace kiln
