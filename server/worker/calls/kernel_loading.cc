#include "server/worker/calls/kernel_loading.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "base/log.h"
#include "base/text.h"
#include "server/worker/session/session.h"

namespace kiln::worker {
namespace {

constexpr auto kDaemon = compile::Compiler::Author::kDaemon;

// Counts, logs and traces a compile that has just ended.
void ReportCompile(const Session& session, std::string name, Clock::time_point start,
                   const absl::StatusOr<compile::Compiler::Result>& result) {
  using enum compile::Compiler::Origin;
  const Clock::time_point end = Clock::now();
  const Services& services = session.services();
  AdapterMeters& meters = services.meters.adapter();
  const compile::Compiler::Origin origin = result.ok() ? result->origin : kCompiled;
  (origin == kCompiled ? meters.compiles
   : origin == kMemory ? meters.memory_cache_hits
                       : meters.disk_cache_hits)
      .Add();
  if (name.empty() && result.ok()) name = result->kernel->signature().entry();
  name = Format("{} {}", origin == kCompiled ? "compile of" : "cache hit for",
                ObjectName("kernel", name));
  kCompileLog.Debug("session {}: {} took {} ms{}", session.number(), name,
                    Nanoseconds(end - start) / 1'000'000, result.ok() ? "" : ", and failed");
  if (runtime::Tracer& tracer = services.device.tracer(); tracer.IsRecording()) {
    tracer.Add({v1::Span::KIND_COMPILE, std::move(name)}, session.number(), start, end);
  }
}

// Has one of a compiler's threads pass its result to `finish`, on the executor's.
auto OnExecutor(EventLoop& loop, auto finish) {
  return [&loop, finish = std::move(finish)](auto result) mutable {
    loop.Post(std::bind_front(std::move(finish), std::move(result)));
  };
}

// The table keeps the object, and so its entry, for as long as it has the kernel.
void AddBuiltin(Workspace& workspace, std::string key, const SharedObject& object) {
  workspace.kernels().Add(std::move(key), {object, object->As<const runtime::Kernel>().get()});
}

Task<> LoadBuiltin(Call& call, std::string key, const internal::CompiledKernel& compiled) {
  internal::Description description;
  description.set_builtin(key);
  const SharedObject object = co_await LoadKernel(call, compiled, std::move(description));
  AddBuiltin(call.workspace(), std::move(key), object);
}

Task<> CompileAndLoad(Call& call, runtime::KernelList kernels) {
  if (kernels.empty()) co_return;
  Workspace& workspace = call.workspace();
  const Quota::Claim claim = co_await workspace.quotas().TakeCompile();
  const Compilers::Choice own = co_await workspace.services().compilers.For("");
  std::vector<Future<compile::Compiler::Result>> compiles;
  for (const runtime::BuiltinKernel& kernel : kernels) {
    compiles.push_back(Compile(call, own.compiler, kernel.source(), claim, kDaemon));
  }
  for (const auto& [kernel, compile] : std::views::zip(kernels, compiles)) {
    const auto compiled = co_await compile;
    co_await LoadBuiltin(call, kernel.key, *compiled.kernel);
  }
}

Future<bool> IsCompiled(const Services& services, const runtime::BuiltinKernel& kernel) {
  const Future<bool> answer;
  services.compilers.own().Probe(
      kernel.source(), OnExecutor(services.loop, [answer](bool found) { answer.Set(found); }));
  return answer;
}

// Whether its general kernel would spare the call a compile.
Task<bool> TakesStandIn(const Services& services, const runtime::BuiltinKernel& kernel) {
  if (kernel.general == nullptr || services.options.waits_for_kernels()) co_return false;
  const bool is_compiled = co_await IsCompiled(services, kernel);
  if (is_compiled) co_return false;
  co_return co_await IsCompiled(services, *kernel.general);
}

// The turn lasts as long as the pointer that it gives.
Future<std::shared_ptr<void>> BackgroundTurn(const Services& services) {
  TurnQueue& queue = services.compilers.background();
  // Another session's turn must not start within this one's.
  const auto end = [&queue, &loop = services.loop](void* /*none*/) {
    loop.Post([&queue] { queue.OnFinished(); });
  };
  const Future<std::shared_ptr<void>> turn;
  queue.Add([turn, end] { turn.Set(std::shared_ptr<void>(nullptr, end)); });
  return turn;
}

// A load waits for all that the device runs, and holds up all launches meanwhile. So this waits
// until nothing has been running for long. What counts as long grows, since some queues never
// empty, but more slowly than the age of a kernel that goes on.
Task<> AwaitLull(Call& call) {
  constexpr std::chrono::milliseconds kShort(2);
  constexpr int kPatience = 16;
  const Clock::time_point start = Clock::now();
  while (true) {
    const std::vector<Flight> flights = call.session().services().flights.Read();
    const auto oldest = std::ranges::find(flights, Flight::Kind::kSubmitted, &Flight::kind);
    const Clock::time_point now = Clock::now();
    if (oldest == flights.end() || now - oldest->start < kShort + ((now - start) / kPatience))
      break;
    co_await call.Sleep(kShort);
  }
}

// Compiles and loads a kernel that has a stand-in.
Task<> Specialize(Call& call, runtime::BuiltinKernel kernel) {
  // A scene that is being put together soon wants another, and its client's own compiles come
  // first.
  constexpr std::chrono::milliseconds kDelay(200);
  const Services& services = call.session().services();
  runtime::BuiltinKernels& kernels = call.workspace().kernels();
  call.set_subject("its frames keep a general kernel, which is slower");
  co_await call.Sleep(kDelay);
  std::shared_ptr<void> turn = co_await BackgroundTurn(services);
  if (!kernels.IsAwaited(kernel)) {
    kernels.DropStandIn(kernel);
    co_return;
  }
  // The compile outlasts the session, or a series of short ones would never get the kernel.
  const Future<compile::Compiler::Result> compiled;
  auto finish = [compiled, turn = std::move(turn)](auto result) {
    compiled.Set(std::move(result));
  };
  const Clock::time_point start = Clock::now();
  services.compilers.own().Compile(kernel.source(), OnExecutor(services.loop, std::move(finish)),
                                   {}, kDaemon);
  const compile::Compiler::Result result = co_await compiled;
  ReportCompile(call.session(), "", start, result);
  co_await AwaitLull(call);
  if (kernels.IsAwaited(kernel)) {
    co_await LoadBuiltin(call, kernel.key, *result.kernel);
  } else {
    kernels.DropStandIn(kernel);
  }
}

}  // namespace

Future<compile::Compiler::Result> Compile(Call& call,
                                          const std::shared_ptr<compile::Compiler>& compiler,
                                          v1::KernelSource source, Quota::Claim claim,
                                          compile::Compiler::Author author) {
  const Future<compile::Compiler::Result> compiled;
  Session& session = call.session();
  session.compiles().Add([=, &session, source = std::move(source)] mutable {
    // For the executor's thread. Another session may share the compile, which then outlives this.
    auto finish = [compiled, compiler, claim = std::move(claim), alive = session.weak_from_this(),
                   entry = source.entry(), start = Clock::now()](auto result) {
      const std::shared_ptr<Session> owner = alive.lock();
      if (owner == nullptr || !owner->is_open()) return;
      ReportCompile(*owner, entry, start, result);
      owner->compiles().OnFinished();
      compiled.Set(std::move(result));
    };
    compiler->Compile(std::move(source), OnExecutor(session.services().loop, std::move(finish)),
                      session.ended(), author);
  });
  return compiled;
}

Task<SharedObject> LoadKernel(Call& call, const internal::CompiledKernel& compiled,
                              internal::Description description) {
  runtime::LoadedKernels& kernels = call.workspace().device().kernels();
  // Holding it keeps it loaded until the executor asks for it.
  absl::StatusOr<std::shared_ptr<const runtime::Kernel>> loaded;
  co_await call.Turn();
  co_await call.Offload([&] { loaded = kernels.Load(compiled); });
  co_await loaded.status();
  *description.mutable_kernel() = compiled;
  co_return call.objects().Make(std::move(description));
}

Task<> LoadBuiltins(Call& call, runtime::KernelList kernels, bool keeps_order) {
  Workspace& workspace = call.workspace();
  std::erase_if(kernels, [&](const auto& kernel) { return workspace.kernels().Has(kernel); });
  if (kernels.empty()) co_return;
  if (keeps_order) call.ServeAlone();
  runtime::KernelList now;
  runtime::KernelList later;
  for (const runtime::BuiltinKernel& kernel : kernels) {
    const bool takes_stand_in = co_await TakesStandIn(workspace.services(), kernel);
    if (takes_stand_in) later.push_back(kernel);
    const runtime::BuiltinKernel& first = takes_stand_in ? *kernel.general : kernel;
    if (!workspace.kernels().Has(first)) now.push_back(first);
  }
  co_await CompileAndLoad(call, std::move(now));
  co_await call.Turn();
  for (const runtime::BuiltinKernel& kernel : later) {
    if (workspace.kernels().Has(kernel)) continue;  // Another call has seen to it meanwhile.
    workspace.kernels().AddStandIn(kernel);
    call.session().RunInBackground([&](Call& own) { return Specialize(own, kernel); });
  }
}

Task<> LoadAwaitedBuiltins(Call& call) {
  // A compile that is under way in the background serves for both.
  return CompileAndLoad(call, call.workspace().kernels().Awaited());
}

absl::Status RestoreKernel(Restoration& restoration, const KeptEntry& kept,
                           internal::Description& description) {
  KILN_ASSIGN_OR_RETURN(const SharedObject object, restoration.RestoreObject(kept, description));
  if (!description.builtin().empty()) {
    AddBuiltin(restoration.workspace(), description.builtin(), object);
  }
  return absl::OkStatus();
}

}  // namespace kiln::worker
