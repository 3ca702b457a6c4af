// kiln-worker: owns one context on an adapter, and one tenant's sessions there. The front starts
// it, and says what it is for in the first message on its socket.

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <thread>
#include <utility>

#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/allocator.h"
#include "base/child_process.h"
#include "base/event_loop.h"
#include "base/log.h"
#include "base/message_socket.h"
#include "base/thread_pool.h"
#include "kiln/internal/control.pb.h"
#include "server/precompile/bundles.h"
#include "server/runtime/device.h"
#include "server/worker/adapters.h"
#include "server/worker/calls/calls.h"
#include "server/worker/confine_worker.h"
#include "server/worker/render_api/render_calls.h"
#include "server/worker/session/compilers.h"
#include "server/worker/session/executor.h"

namespace kiln::worker {
namespace {

// More than one, so that a load which waits for running kernels does not hold up loaded ones.
constexpr int kLoaderThreads = 4;

// No destructor runs: they would wait for kernels, and tell the front to forget the sessions.
[[noreturn]] void Exit(MessageSocket& front, const absl::Status& status) {
  if (!status.ok()) {
    internal::ToFront message;
    message.set_failure(status.message());
    front.Send(message).IgnoreError();
  }
  std::_Exit(status.ok() ? EXIT_SUCCESS : EXIT_FAILURE);
}

// The executor may be stuck in its driver, and must not keep its clients waiting for ever.
[[noreturn]] void ExitWithFront() {
  WaitForEvents(kParentSocketFd, POLLRDHUP, kNoDeadline);
  std::_Exit(EXIT_SUCCESS);
}

// Clients' buffers are shared mappings. Dumping them would put every session's data on disk, and
// make them all wait for it. core(5) has the bits: private memory and ELF headers remain.
void KeepBuffersOutOfCoreDumps() { std::ofstream("/proc/self/coredump_filter") << "0x11"; }

// Has the board say so if this thread crashes, which tells the worker's own fault from a kernel's.
void NoteOwnCrashesOn([[maybe_unused]] const FlightBoard& flights) {
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  static const FlightBoard* board = &flights;
  const auto on_crash = [](int signal) {
    if (syscall(SYS_gettid) == getpid()) board->NoteOwnCrash();
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  };
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGABRT}) std::signal(signal, on_crash);
#endif
}

// `descriptors` are those of ToWorker.start.
[[noreturn]] void Serve(MessageSocket& front, const internal::WorkerOptions& options,
                        std::vector<UniqueFd> descriptors) {
  const absl::StatusOr<std::string_view> remark = ConfineWorker(options);
  if (!remark.ok()) Exit(front, remark.status());
  StartLog(Format("{}:{}", options.backend(), options.ordinal()),
           {options.log_levels(), options.log_json()});
  if (!remark->empty()) kAccessLog.Info("{}", *remark);
  const std::jthread watcher(ExitWithFront);
  absl::StatusOr<FlightBoard> flights = FlightBoard::Open(descriptors[0]);
  if (!flights.ok()) Exit(front, flights.status());
  const absl::StatusOr<MeterBoard> meters = MeterBoard::Open(descriptors[1]);
  if (!meters.ok()) Exit(front, meters.status());
  absl::StatusOr<UsageAccount> account = UsageAccount::Open(descriptors[2], options.usage_slot());
  if (!account.ok()) Exit(front, account.status());
  const UniqueFd launcher = std::move(descriptors[3]);
  descriptors.clear();
  NoteOwnCrashesOn(*flights);
  auto driver = OpenAdapter(options);
  if (!driver.ok()) Exit(front, driver.status());
  // Only now, since it closes some of /proc/self to the process too. No session has come yet.
  if (!options.is_sole() && !options.is_unconfined()) prctl(PR_SET_DUMPABLE, 0);

  EventLoop loop;
  runtime::Device device(
      *std::move(driver),
      {.memory_bytes = options.memory_limit_bytes(), .pinned_bytes = options.pinned_limit_bytes()},
      &*flights);
  if (options.blocking_launches()) device.launch_gate().emplace();
  device.tracer().profiler() = backends::Profiler::Attached();
  const internal::Limits& limits = options.limits();
  const backends::AdapterInfo& adapter = device.driver().info();
  const compile::Target target = {adapter.backend, adapter.architecture};
  Compilers compilers({
      .cache_folder = options.cache_folder(),
      .target = target,
      .launcher = launcher.get(),
      .bundle = precompile::BundleFor(target),
      .max_children = static_cast<int>(limits.compiler_processes()),
      .time_limit = std::chrono::seconds(limits.compile_seconds()),
      .child_memory_bytes = limits.compile_memory_bytes(),
      .cache_disk_bytes = options.cache_limit_bytes(),
  });
  if (adapter.traits->warms_compiler) compilers.own().WarmUp();
  AdapterQuotas quotas(*account, device, front);
  ThreadPool loaders(kLoaderThreads);
  SharedAssets assets(device, loop, limits, meters->adapter());
  const Services services = {options, front,     *flights, *meters, loop,
                             device,  compilers, loaders,  quotas,  assets};
  Registry registry;
  AddDeviceApi(registry);
  AddRenderApi(registry);
  Executor executor(services, registry);

  internal::ToFront ready;
  ready.set_ready(true);
  Exit(front, front.Send(ready).ok() ? executor.Run() : absl::OkStatus());
}

int Main() {
  KeepFreedBlocks();
  KeepBuffersOutOfCoreDumps();
  fcntl(kParentSocketFd, F_SETFD, FD_CLOEXEC);  // Compiler children must not hold it open.
  MessageSocket front{UniqueFd(kParentSocketFd)};
  internal::ToWorker task;
  absl::StatusOr<std::vector<UniqueFd>> descriptors = front.Receive(task);
  if (!descriptors.ok() || descriptors->size() != (task.has_start() ? 4 : 0)) {
    std::fputs("kiln-worker is started by kilnd, not by hand\n", stderr);
    return EXIT_FAILURE;
  }
  if (task.has_start()) Serve(front, task.start(), *std::move(descriptors));
  const absl::StatusOr<v1::ListAdaptersResponse> listing = ListAdapters(task.list());
  if (!listing.ok()) Exit(front, listing.status());
  internal::ToFront answer;
  *answer.mutable_listing() = *listing;
  for (v1::Adapter& adapter : *answer.mutable_listing()->mutable_adapters()) {
    adapter.set_precompiled_kernels(
        !precompile::BundleFor({adapter.backend(), adapter.architecture()}).empty());
  }
  Exit(front, front.Send(answer));
}

}  // namespace
}  // namespace kiln::worker

int main() { return kiln::worker::Main(); }
