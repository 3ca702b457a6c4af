#include "client/child/python_child.h"

#include <array>
#include <chrono>
#include <cstdint>
#include <utility>

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/environment.h"

namespace kiln {
namespace {

constexpr std::chrono::seconds kExitTimeout(10);

// As `python -P -m`, which imports nothing from the folder that it is run in, but needs 3.11.
constexpr std::string_view kRunModule =
    "import sys; sys.path[:] = filter(None, sys.path); import runpy; "
    "runpy.run_module('{}', run_name='__main__', alter_sys=True)";

// The wheel's `kiln` command names the Python that it is installed for.
std::string Interpreter() {
  const std::string named = EnvironmentValue("KILN_PYTHON");
  return named.empty() ? "python3" : named;
}

// See tools/package/archive.py.
std::string PythonPath(std::vector<std::string> path) {
  if (path.empty()) path.push_back(SiblingProgram("../python"));
  if (std::string others = EnvironmentValue("PYTHONPATH"); !others.empty()) {
    path.push_back(std::move(others));
  }
  return absl::StrJoin(path, ":");
}

}  // namespace

absl::StatusOr<PythonChild> PythonChild::Start(Options options) {
  std::array<int, 2> pair = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair.data()) != 0) {
    return SystemError("cannot make a socket for Python");
  }
  UniqueFd ours(pair[0]);
  UniqueFd theirs(pair[1]);
  UniqueFd printed(memfd_create("printed", MFD_CLOEXEC));
  if (!printed) return SystemError("cannot make a file for what Python prints");
  const std::string interpreter = options.interpreter.empty() ? Interpreter() : options.interpreter;
  std::vector<std::string> command = {interpreter, "-c", Format(kRunModule, options.module)};
  command.append_range(options.arguments);
  options.environment["PYTHONPATH"] = PythonPath(std::move(options.path));
  KILN_ASSIGN_OR_RETURN(ChildProcess process,
                        ChildProcess::Start({.command = std::move(command),
                                             .environment = std::move(options.environment),
                                             .descriptors = {{STDOUT_FILENO, printed.get()},
                                                             {STDERR_FILENO, printed.get()},
                                                             {kParentSocketFd, theirs.get()}}}));
  theirs = {};
  PythonChild child(std::move(process), std::move(ours), std::move(printed),
                    std::move(options.remark));
  std::array<std::byte, sizeof(uint64_t)> greeting{};
  if (child.Read(greeting)) return child;
  std::vector<std::string> traceback;
  return InContext(Format("`{} -m {}` did not start", interpreter, options.module),
                   child.Ending(traceback));
}

absl::Status PythonChild::Send(std::span<const std::byte> message) {
  const uint64_t size = message.size();
  return Write(std::as_bytes(std::span(&size, 1))) && Write(message) ? absl::OkStatus() : Failure();
}

absl::StatusOr<std::vector<std::byte>> PythonChild::Receive() {
  uint64_t size = 0;
  if (!Read(std::as_writable_bytes(std::span(&size, 1)))) return Failure();
  std::vector<std::byte> message(size);
  if (!Read(message)) return Failure();
  for (const std::string& line : TakeLines()) remark_(line);
  return message;
}

absl::StatusOr<std::string> PythonChild::ReceiveText() {
  KILN_ASSIGN_OR_RETURN(const std::vector<std::byte> message, Receive());
  return std::string(reinterpret_cast<const char*>(message.data()), message.size());
}

bool PythonChild::Write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (count <= 0) return false;
    bytes = bytes.subspan(count);
  }
  return true;
}

bool PythonChild::Read(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(socket_.get(), bytes.data(), bytes.size()));
    if (count <= 0) return false;
    bytes = bytes.subspan(count);
  }
  return true;
}

std::vector<std::string> PythonChild::TakeLines() {
  std::string text;
  std::array<char, 4096> block{};
  ssize_t count = 0;
  while ((count = pread(printed_.get(), block.data(), block.size(), printed_taken_)) > 0) {
    text.append(block.data(), count);
    printed_taken_ += count;
  }
  return absl::StrSplit(text, '\n', absl::SkipWhitespace());
}

absl::Status PythonChild::Ending(std::vector<std::string>& lines) {
  const std::optional<ExitStatus> exit = process_.Wait(kExitTimeout);

  lines = TakeLines();
  if (!exit || exit->signal != 0 || lines.empty()) {
    return Aborted("python3 {}", exit ? exit->Describe() : "stopped answering");
  }
  absl::Status error = absl::FailedPreconditionError(lines.back());
  lines.pop_back();
  return error;
}

absl::Status PythonChild::Failure() {
  std::vector<std::string> lines;
  absl::Status error = Ending(lines);
  for (const std::string& line : lines) remark_(line);
  return error;
}

}  // namespace kiln
