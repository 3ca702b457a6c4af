#include "tests/bench/mps_daemon.h"

#include <chrono>
#include <cstdlib>
#include <utility>

#include <sys/socket.h>
#include <unistd.h>

#include "base/message_socket.h"
#include "tests/bench/measure.h"

namespace kiln::bench {
namespace {

constexpr const char* kPipeVariable = "CUDA_MPS_PIPE_DIRECTORY";

// It says that the daemon has started, and stops it once the socket closes.
constexpr const char* kKeeper = R"(
  exec >/dev/null 2>&1
  nvidia-cuda-mps-control -d 3>&- || exit
  echo >&3
  read -r _ <&3
  echo quit | nvidia-cuda-mps-control)";

}  // namespace

std::optional<MpsDaemon> MpsDaemon::Start(const std::string& folder) {
  auto [ours, theirs] = Must(SocketPair(SOCK_STREAM));
  ChildProcess keeper = Must(ChildProcess::Start(
      {.command = {"sh", "-c", kKeeper},
       .environment = {{kPipeVariable, folder}, {"CUDA_MPS_LOG_DIRECTORY", folder}},
       .descriptors = {{kParentSocketFd, theirs.get()}},
       .own_process_group = true}));
  theirs = {};
  char started = 0;
  if (read(ours.get(), &started, 1) != 1) return std::nullopt;
  return MpsDaemon(std::move(keeper), std::move(ours));
}

void MpsDaemon::Join(const std::string& folder) {
  setenv(kPipeVariable, folder.c_str(), /*replace=*/1);
}

MpsDaemon::~MpsDaemon() {
  if (!socket_) return;
  socket_ = {};
  keeper_.Wait(std::chrono::seconds(30));
}

}  // namespace kiln::bench
