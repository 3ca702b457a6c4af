// kiln-reader: parses one file for the client that started it. See client/import/read_file.h.

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <new>
#include <variant>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/child_process.h"
#include "base/version.h"
#include "client/import/formats/images/decode.h"
#include "client/import/program/formats.h"
#include "client/import/protocol/messages.h"
#include "client/import/reader/named_file.h"

namespace kiln {
namespace {

void SetSoftLimit(int resource, rlim_t value) {
  rlimit limit = {};
  getrlimit(resource, &limit);
  limit.rlim_cur = std::min(value, limit.rlim_max);
  setrlimit(resource, &limit);
}

// Several times what any sound file needs. It is for the faults of parsers, which no stated limit
// can foresee.
void AllowWorkOn(uint64_t size_bytes) {
  const uint64_t megabytes = (size_bytes >> 20) + 1;
  static uint64_t allowed_megabytes = 0;
  if (std::exchange(allowed_megabytes, megabytes) == megabytes) return;
  SetSoftLimit(RLIMIT_CPU, 10 + megabytes);
#ifndef __SANITIZE_ADDRESS__  // Which maps terabytes.
  SetSoftLimit(RLIMIT_AS, (1024 + (64 * megabytes)) << 20);
#endif
}

void Confine() {
  AllowWorkOn(0);
  SetSoftLimit(RLIMIT_CORE, 0);
  std::signal(SIGXCPU, SIG_DFL);
  std::set_new_handler([] { _exit(kReaderOutOfMemory); });
  // It ends with its client, and so does whatever it has started.
  std::signal(SIGTERM, [](int) {
    kill(-getpid(), SIGKILL);
    _exit(1);
  });
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  fcntl(kParentSocketFd, F_SETFD, FD_CLOEXEC);
}

template <typename Result>
ReadReply ReplyOf(absl::StatusOr<Result> result) {
  if (result.ok()) return *std::move(result);
  return ReadFailure{result.status().code(), std::string(result.status().message())};
}

absl::StatusOr<AnyImage> ReadImage(const ReadRequest& request, LoadContext& context) {
  KILN_ASSIGN_OR_RETURN(const std::string bytes, ReadWholeFile(request.path, context));
  KILN_ASSIGN_OR_RETURN(AnyImage image, DecodeImage(bytes, context));
  std::visit([&](auto& held) { held.name = std::filesystem::path(request.path).filename(); },
             image);
  return image;
}

absl::Status Serve() {
  KILN_ASSIGN_OR_RETURN(const auto request, ReceiveMessage<ReadRequest>(kParentSocketFd));
  Confine();
  LoadContext context(request.options, AllowWorkOn);
  return SendMessage(kParentSocketFd, request.kind == ReadRequest::Kind::kModelFile
                                          ? ReplyOf(ReadAnyModel(request.path, context))
                                          : ReplyOf(ReadImage(request, context)));
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  if (argc != 2 || argv[1] != kiln::kVersion) {
    std::fputs("kiln-reader is started by Kiln's clients of its own version\n", stderr);
    return kiln::kWrongReaderVersion;
  }
  return kiln::Serve().ok() ? 0 : 1;
}
