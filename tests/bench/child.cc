#include "tests/bench/child.h"

#include <filesystem>
#include <utility>

#include <sys/socket.h>

#include "base/message_socket.h"
#include "tests/bench/measure.h"

namespace kiln::bench {

void Numbers::Send(double value) const {
  if (send(socket_.get(), &value, sizeof value, MSG_NOSIGNAL) != sizeof value) {
    Must(Unavailable("another process of the benchmark has gone"));
  }
}

double Numbers::Receive() const {
  double value = 0;
  if (recv(socket_.get(), &value, sizeof value, MSG_WAITALL) != sizeof value) {
    Must(Unavailable("another process of the benchmark has gone"));
  }
  return value;
}

Child Child::InRole(const std::vector<std::string>& arguments) {
  std::vector<std::string> command = {std::filesystem::read_symlink("/proc/self/exe"), "--role"};
  command.append_range(arguments);
  return Start(std::move(command));
}

Child Child::Start(std::vector<std::string> command) {
  auto [ours, theirs] = Must(SocketPair(SOCK_STREAM));
  return {Must(ChildProcess::Start(
              {.command = std::move(command), .descriptors = {{kParentSocketFd, theirs.get()}}})),
          Numbers(std::move(ours))};
}

}  // namespace kiln::bench
