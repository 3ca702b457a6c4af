// Parts of the benchmark that need a process of their own.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/child_process.h"
#include "base/unique_fd.h"

namespace kiln::bench {

// One end of a socket that carries numbers.
class Numbers {
 public:
  explicit Numbers(UniqueFd socket) : socket_(std::move(socket)) {}

  void Send(double value) const;
  double Receive() const;

 private:
  UniqueFd socket_;
};

// Runs as `kiln-bench --role NAME ARGUMENT...`.
using Role = void (*)(const Numbers& parent, std::span<const std::string> arguments);

struct Child {
  // Starts this program in a role: its name, and then its arguments.
  static Child InRole(const std::vector<std::string>& arguments);
  static Child Start(std::vector<std::string> command);

  // Is killed when this object ends.
  ChildProcess process;
  Numbers numbers;
};

}  // namespace kiln::bench
