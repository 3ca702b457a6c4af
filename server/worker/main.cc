// kiln-worker: owns one adapter's context, and every session on it. The front starts it, and says
// what it is for in the first message on its socket.

#include <cstdlib>
#include <utility>

#include "base/allocator.h"
#include "base/child_process.h"
#include "base/event_loop.h"
#include "base/log.h"
#include "base/message_socket.h"
#include "kiln/internal/control.pb.h"
#include "server/runtime/device.h"
#include "server/worker/adapters.h"
#include "server/worker/compilers.h"
#include "server/worker/executor.h"

namespace kiln::worker {
namespace {

// No destructor runs: they would wait for kernels, and tell the front to forget the sessions.
[[noreturn]] void Exit(MessageSocket& front, const absl::Status& status) {
  if (!status.ok()) {
    internal::ToFront message;
    message.set_failure(status.message());
    front.Send(message).IgnoreError();
  }
  std::_Exit(status.ok() ? EXIT_SUCCESS : EXIT_FAILURE);
}

[[noreturn]] void Serve(MessageSocket& front, const internal::WorkerOptions& options) {
  StartLog(Format("{}:{}", options.backend(), options.ordinal()), options.log_level());
  auto driver = OpenAdapter(options.backend(), options.ordinal(), options.log_driver_calls());
  if (!driver.ok()) Exit(front, driver.status());

  EventLoop loop;
  runtime::Device device(*std::move(driver), {.memory_bytes = options.memory_limit_bytes(),
                                              .pinned_bytes = options.pinned_limit_bytes()});
  if (options.blocking_launches()) device.launch_gate().emplace([](std::string_view) {});
  const std::string& architecture = device.driver().info().architecture;
  Compilers compilers({
      .program = SiblingProgram("kiln-compiler"),
      .cache_folder = options.cache_folder(),
      .target = {.backend = options.backend(), .architecture = architecture},
      .cache_disk_bytes = options.cache_limit_bytes(),
  });
  // Kernels for the host's cores wait for g++, which no warming helps.
  if (options.backend() != "cpu" && architecture != "host") compilers.own().WarmUp();
  const Services services = {options, front, loop, device, compilers};
  Executor executor(services);

  internal::ToFront ready;
  ready.set_ready(true);
  Exit(front, front.Send(ready).ok() ? executor.Run() : absl::OkStatus());
}

int Main() {
  KeepFreedBlocks();
  fcntl(kParentSocketFd, F_SETFD, FD_CLOEXEC);  // Compiler children must not hold it open.
  MessageSocket front{UniqueFd(kParentSocketFd)};
  internal::ToWorker task;
  if (!front.Receive(task).ok()) {
    Log(LogLevel::kError, "kiln-worker is started by kilnd, not by hand");
    return EXIT_FAILURE;
  }
  if (task.has_start()) Serve(front, task.start());
  const absl::StatusOr<v1::ListAdaptersResponse> listing = ListAdapters(task.list());
  if (!listing.ok()) Exit(front, listing.status());
  internal::ToFront answer;
  *answer.mutable_listing() = *listing;
  Exit(front, front.Send(answer));
}

}  // namespace
}  // namespace kiln::worker

int main() { return kiln::worker::Main(); }
