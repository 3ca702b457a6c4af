#include "tests/conformance/harness.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <thread>

#include <unistd.h>

#include "base/environment.h"
#include "tests/doubles/scoped_variable.h"

namespace kiln::testing {

std::string CacheFolder() {
  return std::filesystem::temp_directory_path() / Format("kiln-conformance-{}", getuid());
}

LocalDaemon StartDaemon(std::vector<std::string> flags) {
  // Some tests read views through the CPU adapter.
  if (const std::string only = EnvironmentValue("KILN_TEST_BACKEND"); !only.empty()) {
    flags.push_back(Format("--backends={}{}", only, only == "cpu" ? "" : ",cpu"));
  }
  return Ok(LocalDaemon::Start({.flags = flags}));
}

const LocalDaemon& Daemon() {
  static const LocalDaemon kDaemon = [] {
    std::vector<std::string> flags = {
        "--listen", "127.0.0.1:0",         "--insecure", "--compile-timeout",
        "600",      "--max-restart-delay", "0",          "--log-level",
        "off",      "--cache-folder",      CacheFolder()};
    // It takes a minute to compile for the CPU, and far longer for OpenCL, which inlines it all.
    if (EnvironmentValue("KILN_TEST_UNCHECKED_RENDERER").empty()) {
      flags.emplace_back("--checked-renderer");
    }
    return StartDaemon(flags);
  }();
  return kDaemon;
}

std::vector<Target> Targets(bool remote_too) {
  const std::string only = EnvironmentValue("KILN_TEST_BACKEND");
  std::vector<Target> targets;
  for (const Adapter& adapter : Ok(ListAdapters(Daemon().address())).adapters) {
    if (!only.empty() && adapter.backend != only) continue;
    const std::string name = Format("{}:{}", adapter.backend, adapter.ordinal);
    targets.push_back({.adapter = name});
    if (remote_too) targets.push_back({.adapter = name, .remote = true});
  }
  REQUIRE(!targets.empty());
  // A stand-in that failed to load must not quietly halve the suite.
  if (std::getenv("KILN_HIP_LIBRARY") != nullptr) {
    REQUIRE(std::ranges::contains(targets, "hip:0", &Target::adapter));
  }
  return targets;
}

Session Open(const Target& target) {
  Session session =
      Ok(Connect({.address = target.remote ? Daemon().tcp_address() : Daemon().address(),
                  .adapter = target.adapter}));
  REQUIRE(session.uses_shared_memory() == !target.remote);
  return session;
}

absl::StatusOr<Kernel> Compile(const Session& session, std::string_view source,
                               const CompileOptions& options) {
  absl::StatusOr<Kernel> kernel = session.Compile(source, options);
  if (!kernel.ok() || std::getenv("KILN_TEST_AMD") == nullptr) return kernel;
  // This one has the real hipRTC, whatever stands in for it in the other.
  static const LocalDaemon kDaemon = [] {
    const ScopedVariable hiprtc("KILN_HIPRTC_LIBRARY", "");
    const ScopedVariable comgr("KILN_COMGR_LIBRARY", "");
    return Ok(
        LocalDaemon::Start({.flags = {"--backends", "cpu", "--cache-folder", CacheFolder()}}));
  }();
  const Session checker = Ok(Connect({.address = kDaemon.address()}));
  const auto start = [&](const char* architecture) {
    return std::async(std::launch::async, [&, architecture] {
      return checker.Check(source, architecture, options).status();
    });
  };
  for (auto& check : std::array{start("gfx90a"), start("gfx942"), start("gfx1100")}) {
    CAPTURE(source);
    CHECK(check.get() == absl::OkStatus());
  }
  return kernel;
}

bool RunsOnHost(const Session& session) {
  return !session.adapter().is_gpu || session.adapter().name.starts_with("Fake HIP");
}

void Require(const Session& session, std::string_view feature) {
  if (std::ranges::contains(session.adapter().missing_features, feature)) {
    SKIP(session.adapter().name << " lacks " << feature);
  }
}

Adapter ListingOf(const Session& session) {
  for (const Adapter& adapter : Ok(ListAdapters(Daemon().address())).adapters) {
    if (adapter.uuid == session.adapter().uuid) return adapter;
  }
  FAIL("the session's adapter is not listed");
  return {};
}

void KillWorker(const Session& session) {
  Ok(session.GetStatistics());  // The worker has now dealt with all that was sent before.
  const Adapter before = ListingOf(session);
  REQUIRE(before.worker_process > 0);
  REQUIRE(kill(static_cast<pid_t>(before.worker_process), SIGKILL) == 0);
  while (ListingOf(session).restarts == before.restarts) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

std::vector<uint32_t> WordsIn(const View& view, const Session& reader) {
  if (!view.gpu()) {
    return {static_cast<uint32_t*>(view.data()),
            static_cast<uint32_t*>(view.data()) + (view.size_bytes() / 4)};
  }
  const Buffer copy = Ok(reader.CreateBuffer(view.size_bytes()));
  Ok(copy.WriteFromGpu({*view.gpu(), view.data(), view.size_bytes()}));
  return Ok(copy.Read<uint32_t>());
}

std::map<std::string, uint64_t> DriverCallsOf(const Session& session,
                                              const std::function<void()>& work) {
  auto before = Ok(session.GetStatistics()).driver_calls;
  work();
  std::map<std::string, uint64_t> calls;
  for (const auto& [name, count] : Ok(session.GetStatistics()).driver_calls) {
    if (count != before[name] && name != "CheckStream") calls[name] = count - before[name];
  }
  return calls;
}

Blocker::Blocker(const Session& session, bool repeatable)
    : session_(session),
      kernel_(Ok(Compile(session, R"(
        [shader("compute")] [numthreads(1, 1, 1)]
        void block(uniform uint patience, RWStructuredBuffer<uint> flags) {
          uint released = 0;
          for (uint i = 0; i < patience && released == 0; ++i) InterlockedOr(flags[0], 0, released);
          flags[1] = released;
        })",
                         {.repeatable = repeatable}))),
      flags_(Ok(session.CreateBuffer(8))),
      side_(Ok(session.CreateStream())) {}

Ticket Blocker::Start() const {
  const uint32_t patience = RunsOnHost(session_) ? 4'000'000'000 : 15'000'000;
  return Ok(session_.Dispatch(kernel_, {1}, {{"patience", patience}, {"flags", flags_}}));
}

void Blocker::LetGo() const { Ok(session_.Fill(flags_, 1, {.size_bytes = 4}, {.stream = side_})); }

void Blocker::Finish() const {
  LetGo();
  CHECK(Ok(flags_.Read<uint32_t>()) == std::vector<uint32_t>{1, 1});
}

}  // namespace kiln::testing
