#include "client/import/read_file.h"

#include <csignal>
#include <utility>
#include <vector>

#include <dlfcn.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/child_process.h"
#include "base/environment.h"
#include "base/version.h"
#include "client/import/protocol/messages.h"

namespace kiln {
namespace {

constexpr std::string_view kReaderName = "kiln-reader";

// The one that was installed with this code, if there is one.
std::filesystem::path FindReader() {
  std::vector<std::filesystem::path> places;
  if (Dl_info library; dladdr(&kReaderName, &library) != 0) {
    const std::filesystem::path folder = std::filesystem::path(library.dli_fname).parent_path();
    // From the wheel's module, and from the archive's libraries and module.
    for (const char* programs : {"bin", "../bin", "../../bin"}) {
      if (folder.is_absolute()) places.push_back(folder / programs / kReaderName);
    }
  }
  places.push_back(SiblingProgram(kReaderName));
  if (const std::string daemon = EnvironmentValue("KILN_DAEMON"); !daemon.empty()) {
    places.push_back(std::filesystem::absolute(daemon).replace_filename(kReaderName));
  }
  const auto found = std::ranges::find_if(
      places, [](const std::filesystem::path& place) { return access(place.c_str(), X_OK) == 0; });
  return found != places.end() ? *found : kReaderName;
}

absl::Status ExplainEnd(const std::filesystem::path& program, const ExitStatus& end) {
  if (end.code == kWrongReaderVersion) {
    return FailedPrecondition("{} is not of this client's version, {}", program.native(), kVersion);
  }
  if (end.code == kReaderOutOfMemory || end.signal == SIGXCPU) {
    return InvalidArgument("reading it takes more {} than a file of its size is allowed",
                           end.signal == SIGXCPU ? "time" : "memory");
  }
  if (end.signal == SIGKILL) {
    return ResourceExhausted("its reader was killed, perhaps for want of memory");
  }
  return InvalidArgument("it seems to be damaged: its reader {}", end.Describe());
}

absl::StatusOr<ReadReply> AskReader(const ReadRequest& request) {
  std::array<int, 2> pair = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair.data()) != 0) {
    return SystemError("cannot make a socket for {}", kReaderName);
  }
  const UniqueFd ours(pair[0]);
  UniqueFd theirs(pair[1]);
  const std::filesystem::path program = FindReader();
  absl::StatusOr<ChildProcess> reader =
      ChildProcess::Start({.command = {program, std::string(kVersion)},
                           .descriptors = {{kParentSocketFd, theirs.get()}},
                           .own_process_group = true});
  if (!reader.ok()) {
    return FailedPrecondition("{}. It comes with kilnd: put their folder in PATH",
                              reader.status().message());
  }
  theirs = {};

  // A fork of this process may hold the reader's end open, so its death is looked for too.
  bool was_interrupted = false;
  const auto check = [&] {
    const auto& check_interrupt = request.options.check_interrupt;
    const absl::Status status = check_interrupt ? check_interrupt() : absl::OkStatus();
    was_interrupted = !status.ok();
    const std::optional<ExitStatus> end = reader->Wait({});
    return status.ok() && end && !end->succeeded() ? Unavailable("the reader has gone") : status;
  };
  const absl::Status sent = SendMessage(ours.get(), request, check);
  absl::StatusOr<ReadReply> reply = sent.ok() ? ReceiveMessage<ReadReply>(ours.get(), check) : sent;
  if (reply.ok()) return reply;
  if (was_interrupted) reader->Signal(SIGTERM);  // It ends its own children too.
  const std::optional<ExitStatus> end = reader->Wait(std::chrono::seconds(5));
  return was_interrupted || !end ? reply.status() : ExplainEnd(program, *end);
}

template <typename Result>
absl::StatusOr<Result> ReadThroughReader(const ReadRequest& request) {
  absl::StatusOr<ReadReply> reply = AskReader(request);
  if (reply.ok()) {
    if (auto* result = std::get_if<Result>(&*reply)) return std::move(*result);
    const auto& [code, message] = std::get<ReadFailure>(*reply);
    reply = absl::Status(code, message);
  }
  return InContext(request.path, reply.status());
}

}  // namespace

absl::StatusOr<ModelFile> ReadModelFile(const std::filesystem::path& path,
                                        const LoadOptions& options) {
  return ReadThroughReader<ModelFile>({ReadRequest::Kind::kModelFile, path, options});
}

absl::StatusOr<AnyImage> ReadImageFile(const std::filesystem::path& path,
                                       const LoadOptions& options) {
  return ReadThroughReader<AnyImage>({ReadRequest::Kind::kImageFile, path, options});
}

}  // namespace kiln
