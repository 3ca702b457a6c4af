#include "server/compile/compiler_child.h"

#include <optional>
#include <utility>

#include <sys/socket.h>

#include "proto/errors.h"
#include "server/compile/confinement.h"

namespace kiln::compile {

absl::StatusOr<std::unique_ptr<CompilerChild>> CompilerChild::Start(
    const Compiler::Options& options, const std::stop_token& stop) {
  KILN_ASSIGN_OR_RETURN(
      LaunchedChild launched,
      options.launcher ? LaunchThrough(*options.launcher, options.target)
                       : LaunchHere({options.program, options.child_memory_bytes}, options.target));
  std::unique_ptr<CompilerChild> child(new CompilerChild(options, std::move(launched)));
  KILN_ASSIGN_OR_RETURN(const internal::CompilerReply greeting,
                        child->Ask(nullptr, options.time_limit, stop));
  child->fingerprint_ = greeting.fingerprint();
  return child;
}

CompilerChild::CompilerChild(const Compiler::Options& options, LaunchedChild child)
    : memory_limit_bytes_(options.child_memory_bytes),
      compiles_left_(options.compiles_per_child),
      leash_(std::move(child.leash)),
      socket_(std::move(child.socket)) {}

CompilerChild::~CompilerChild() { Kill(); }

absl::StatusOr<internal::CompiledKernel> CompilerChild::Compile(
    const v1::KernelSource& source, std::chrono::milliseconds time_limit,
    const std::stop_token& stop) {
  --compiles_left_;
  KILN_ASSIGN_OR_RETURN(internal::CompilerReply reply, Ask(&source, time_limit, stop));
  return std::move(*reply.mutable_kernel());
}

bool CompilerChild::IsUsable() const {
  // An idle child says nothing, so its socket can only have closed.
  return !killed_ && compiles_left_ > 0 && !WaitForEvents(socket_.fd(), POLLIN, Clock::now());
}

absl::StatusOr<internal::CompilerReply> CompilerChild::Ask(const v1::KernelSource* request,
                                                           std::chrono::milliseconds time_limit,
                                                           const std::stop_token& stop) {
  const std::stop_callback interrupt(stop, [this] { shutdown(socket_.fd(), SHUT_RDWR); });
  const Deadline deadline = DeadlineIn(time_limit);
  internal::CompilerReply reply;
  absl::Status status =
      request == nullptr ? absl::OkStatus() : socket_.Send(*request, {}, deadline);
  if (status.ok()) status = socket_.Receive(reply, deadline).status();
  if (absl::IsDeadlineExceeded(status)) {
    status = DeadlineExceeded("compiling took over the limit of {} ms", time_limit.count());
  }
  if (!status.ok()) return Abandon(status, stop);
  if (!reply.has_error()) return reply;
  const absl::Status error = FromProto(reply.error());
  // It may lack some of its files from now on.
  if (absl::IsAborted(error) || absl::IsResourceExhausted(error)) Kill();
  return absl::IsInternal(error) ? Abandon(error, stop) : error;
}

absl::Status CompilerChild::Abandon(const absl::Status& cause, const std::stop_token& stop) {
  const std::optional<ExitStatus> exit = Kill();
  if (stop.stop_requested()) return absl::CancelledError("the compile was stopped");
  if (absl::IsDeadlineExceeded(cause)) return cause;
  if (exit && exit->code == kOutOfMemoryExitCode) {
    return ResourceExhausted(
        "compiling needs more than the limit of {} MiB (--compile-memory-limit)",
        memory_limit_bytes_ >> 20);
  }
  const std::string what =
      absl::IsUnavailable(cause) && exit ? exit->Describe() : Format("failed: {}", cause.message());
  // Running out of memory can still look like any other failure.
  return Internal("the compiler {} (its memory limit is {} MiB)", what, memory_limit_bytes_ >> 20);
}

std::optional<ExitStatus> CompilerChild::Kill() {
  constexpr std::chrono::seconds kPatience(10);
  if (std::exchange(killed_, true)) return exit_;
  shutdown(leash_.get(), SHUT_WR);
  ExitStatus exit;
  if (WaitForEvents(leash_.get(), POLLIN, DeadlineIn(kPatience)) &&
      recv(leash_.get(), &exit, sizeof exit, MSG_DONTWAIT) == sizeof exit) {
    exit_ = exit;
  }
  return exit_;
}

}  // namespace kiln::compile
