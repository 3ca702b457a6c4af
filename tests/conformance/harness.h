// The conformance suite runs through a real daemon, against every adapter that is present.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "client/cpp/kiln.h"
#include "tests/status_matchers.h"

namespace kiln::testing {

using enum absl::StatusCode;

// One way to reach one adapter.
struct Target {
  std::string adapter;  // Such as "cuda:0".
  bool remote = false;
};

// Kept between runs.
std::string CacheFolder();

// One with these flags, and with the back ends that Targets lists.
LocalDaemon StartDaemon(std::vector<std::string> flags);

// The daemon that the tests share. It checks the bounds of the renderer's own kernels too,
// unless $KILN_TEST_UNCHECKED_RENDERER is set.
const LocalDaemon& Daemon();

// Each adapter, through shared memory; and if `remote_too`, over TCP. $KILN_TEST_BACKEND leaves
// only that back end's.
std::vector<Target> Targets(bool remote_too);

Session Open(const Target& target);

// As Session::Compile. With $KILN_TEST_AMD set, what compiles must do so for AMD's GPUs too.
absl::StatusOr<Kernel> Compile(const Session& session, std::string_view source,
                               const CompileOptions& options = {});

// Whether kernels run on the host's cores: on the CPU adapter, or on the stand-in for HIP.
bool RunsOnHost(const Session& session);

// Skips the test if that is among the adapter's `missing_features`.
void Require(const Session& session, std::string_view feature);

// The session's adapter, as the daemon lists it now.
Adapter ListingOf(const Session& session);
// Returns once the daemon has noticed.
void KillWorker(const Session& session);

// A view on a GPU is read by writing it to a buffer of `reader`, after the process's GPU streams.
std::vector<uint32_t> WordsIn(const View& view, const Session& reader);

// The calls that the worker's driver got while `work` ran, but for those that only look.
std::map<std::string, uint64_t> DriverCallsOf(const Session& session,
                                              const std::function<void()>& work);

inline constexpr std::string_view kSaxpy = R"(
[shader("compute")] [numthreads(256, 1, 1)]
void saxpy(uint3 id : SV_DispatchThreadID, uniform float a, uniform uint n,
           StructuredBuffer<float> x, RWStructuredBuffer<float> y) {
  if (id.x < n) y[id.x] += a * x[id.x];
})";

// A kernel that runs until another stream lets it go, or for a few seconds if none does. That shows
// what can happen meanwhile, with no clock in the test.
class Blocker {
 public:
  explicit Blocker(const Session& session, bool repeatable = false);

  Ticket Start() const;
  void LetGo() const;
  // Lets it go, and checks that it had not given up.
  void Finish() const;

 private:
  const Session& session_;
  Kernel kernel_;
  Buffer flags_;
  Stream side_;
};

}  // namespace kiln::testing

// Runs the rest of the test case once for each target, with `session` open on it.
#define KILN_FOR_EACH_TARGET(session, remote_too)                 \
  const ::kiln::testing::Target target =                          \
      GENERATE(from_range(::kiln::testing::Targets(remote_too))); \
  CAPTURE(target.adapter, target.remote);                         \
  const ::kiln::Session session = ::kiln::testing::Open(target)
#define ON_EVERY_ADAPTER(session) KILN_FOR_EACH_TARGET(session, false)
#define ON_EVERY_ADAPTER_AND_TRANSPORT(session) KILN_FOR_EACH_TARGET(session, true)
