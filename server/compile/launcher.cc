#include "server/compile/launcher.h"

#include <array>
#include <chrono>
#include <csignal>
#include <string>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include <absl/strings/str_split.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/child_process.h"
#include "base/message_socket.h"
#include "kiln/internal/compiler.pb.h"
#include "proto/errors.h"
#include "server/compile/common/files.h"

namespace kiln::compile {
namespace {

void RefuseLaunch(UniqueFd socket, const absl::Status& error) {
  internal::CompilerReply reply;
  *reply.mutable_error() = ToProto(error);
  MessageSocket user(std::move(socket));
  user.Queue(reply);
  user.Flush().IgnoreError();
}

// Returns once the child has gone. `ends` are the far ends of a LaunchedChild.
absl::StatusOr<ExitStatus> RunChild(const LaunchOptions& options, const Target& target,
                                    LaunchedChild& ends) {
  KILN_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  absl::StatusOr<ChildProcess> process = ChildProcess::Start({
      .command = {options.program, target.backend, target.architecture, folder.path(),
                  std::to_string(options.memory_bytes)},
      .environment = {{"TMPDIR", folder.path()}, {"LC_ALL", "C"}},
      .unset = {"KILN_TOKEN"},
      .descriptors = {{kParentSocketFd, ends.socket.get()}},
      .own_process_group = true,
  });
  if (!process.ok()) return FailedPrecondition("{}", process.status().message());
  ends.socket = {};  // Or the child's death would not close it.

  std::array<pollfd, 2> events = {{{process->exit_fd(), POLLIN}, {ends.leash.get(), POLLRDHUP}}};
  while (poll(events.data(), events.size(), -1) < 0) {
  }
  // Before it is reaped: until then its group's id cannot be reused. One that is already exiting
  // keeps its own status.
  kill(-process->id(), SIGKILL);
  return process->Wait(std::chrono::seconds(5)).value_or(ExitStatus{.signal = SIGKILL});
}

absl::Status KeepChild(LaunchOptions options, Target target, LaunchedChild ends,
                       std::shared_ptr<void> children) {
  auto keep = [options = std::move(options), target = std::move(target), ends = std::move(ends),
               children = std::move(children)] mutable {
    const absl::StatusOr<ExitStatus> exit = RunChild(options, target, ends);
    children.reset();
    if (!exit.ok()) return RefuseLaunch(std::move(ends.socket), exit.status());
    send(ends.leash.get(), &*exit, sizeof *exit, MSG_DONTWAIT | MSG_NOSIGNAL);
  };
  try {
    std::thread(std::move(keep)).detach();
    return absl::OkStatus();
  } catch (const std::system_error& error) {
    return ResourceExhausted("cannot start a thread for a compiler: {}", error.what());
  }
}

// The user's ends, and the far ones.
absl::StatusOr<std::pair<LaunchedChild, LaunchedChild>> MakeEnds() {
  KILN_ASSIGN_OR_RETURN(auto socket, SocketPair(SOCK_STREAM));
  KILN_ASSIGN_OR_RETURN(auto leash, SocketPair(SOCK_STREAM));
  return std::pair(LaunchedChild{std::move(socket.first), std::move(leash.first)},
                   LaunchedChild{std::move(socket.second), std::move(leash.second)});
}

}  // namespace

absl::StatusOr<LaunchedChild> LaunchHere(const LaunchOptions& options, const Target& target) {
  KILN_ASSIGN_OR_RETURN(auto ends, MakeEnds());
  KILN_RETURN_IF_ERROR(KeepChild(options, target, std::move(ends.second), nullptr));
  return std::move(ends.first);
}

absl::StatusOr<LaunchedChild> LaunchThrough(int launcher, const Target& target) {
  KILN_ASSIGN_OR_RETURN(auto ends, MakeEnds());
  const std::array far = {std::move(ends.second.socket), std::move(ends.second.leash)};
  if (SendWithDescriptors(launcher, Format("{} {}", target.backend, target.architecture), far) <
      0) {
    return SystemError("cannot ask for a compiler");
  }
  return std::move(ends.first);
}

bool ServeLaunch(int launcher, const LaunchOptions& options, const std::shared_ptr<void>& children,
                 int most_children) {
  std::array<char, 256> bytes = {};
  std::vector<UniqueFd> ends;
  const ssize_t size = ReceiveWithDescriptors(launcher, bytes, ends);
  if (size <= 0) return size < 0 && errno == EAGAIN;
  if (ends.size() != 2 || !ends.back()) return true;
  if (children.use_count() > most_children) {
    RefuseLaunch(
        std::move(ends[0]),
        ResourceExhausted("the worker has {} compilers, which is the limit", most_children));
    return true;
  }
  // The child checks both words.
  const std::pair<std::string, std::string> words =
      absl::StrSplit(std::string_view(bytes.data(), size), ' ');
  // On a failure the sockets close, which their user takes for a crash.
  KeepChild(options, {words.first, words.second}, {std::move(ends[0]), std::move(ends[1])},
            children)
      .IgnoreError();
  return true;
}

}  // namespace kiln::compile
