// The front's rules for faults, on a clock that the tests set.

#include <chrono>
#include <vector>

#include "server/front/supervise/restart_policy.h"
#include "server/front/supervise/suspects.h"
#include "server/front/supervise/watchdog.h"
#include "tests/status_matchers.h"

namespace kiln::front {
namespace {

using namespace std::chrono_literals;

constexpr Clock::time_point kNoon(12h);

std::string Accusation(const std::vector<Flight>& flights, FaultSite site = FaultSite::kEither) {
  return Accuse(SuspectsAmong(flights, site),
                [](uint64_t session) { return Format("#{}", session); });
}

TEST_CASE("the board shows what is posted, in order, and only as plain text") {
  const UniqueFd memory = testing::Ok(FlightBoard::CreateMemory());
  FlightBoard worker = testing::Ok(FlightBoard::Open(memory));
  const FlightBoard front = testing::Ok(FlightBoard::Open(memory));
  FlightBoard::Posting first = worker.Post(1);
  FlightBoard::NameKernels(first, "gone");
  const FlightBoard::Posting second = worker.Post(2);
  FlightBoard::NameKernels(second, "a\nb\xff");
  FlightBoard::NameKernels(second, "too late");
  first.reset();
  const FlightBoard::Posting third = worker.Post(3, Flight::Kind::kHandling);

  const std::vector<Flight> flights = front.Read();
  REQUIRE(flights.size() == 2);
  CHECK((flights[0].session == 2 && flights[0].kernels == "ab"));
  CHECK((flights[1].session == 3 && flights[1].kernels.empty()));
  CHECK(flights[1].kind == Flight::Kind::kHandling);
}

TEST_CASE("only sessions that ran kernels are suspected, unless none did") {
  CHECK(Accusation({{1}, {2, {}, "a"}, {2, {}, "b"}, {2, {}, "a"}}) ==
        "the fault is that of #2 (a or b)");
  CHECK(Accusation({{2, {}, "a"}, {1, {}, "b"}}) == "the suspects are #2 (a) and #1 (b)");
  CHECK(Accusation({{1}}) == "the fault is that of #1");
  std::vector<Flight> crowd;
  for (uint64_t session = 1; session <= 100; ++session) crowd.push_back({session, {}, "a"});
  CHECK(Accusation(crowd).ends_with("#6 (a) and 94 more"));
}

TEST_CASE("a session that ran only Kiln's kernels is no suspect beside one that ran its own") {
  const Flight own = {.session = 1, .kernels = "a", .runs_own_kernels = true};
  const Flight frame = {.session = 2, .kernels = "trace"};
  const Flight handling = {.session = 2, .kind = Flight::Kind::kHandling};
  CHECK(Accusation({frame, own}) == "the fault is that of #1 (a)");
  CHECK(Accusation({frame, own, handling}, FaultSite::kOtherThread) ==
        "the fault is that of #1 (a)");
  CHECK(Accusation({frame, {3}}) == "the fault is that of #2 (trace)");
}

TEST_CASE("a neighbour's kernel does not hide the worker's own work for a session") {
  for (const Flight::Kind kind : {Flight::Kind::kHandling, Flight::Kind::kBackground}) {
    const std::vector<Flight> flights = {{1, {}, "a"}, {2, {}, "", kind}};
    CHECK(Accusation(flights, FaultSite::kEither) == "the suspects are #1 (a) and #2");
    CHECK(Accusation(flights, FaultSite::kOwnCode) == "the fault is that of #2");
    CHECK(Accusation(flights, FaultSite::kDevice) == "the fault is that of #1 (a)");
  }
  CHECK(SuspectsAmong({{1, {}, "a"}}, FaultSite::kOwnCode).empty());
}

TEST_CASE("the watchdog does not time work on other threads") {
  Watchdog watchdog(60s);
  const Flight load = {1, kNoon, "", Flight::Kind::kBackground};
  CHECK(watchdog.Look({load}, kNoon).empty());
  CHECK(watchdog.Look({load}, kNoon + 1h).empty());
}

TEST_CASE("a fault counts only against a session that was alone, and not for ever") {
  FaultLedger ledger;
  CHECK(ledger.NoteFault({{1}, {2}}, kNoon, kNoon + 30s) == 0);
  CHECK(ledger.NoteFault({{1}}, kNoon + 20s, kNoon + 50s) == 1);
  CHECK(ledger.probation_left(2, kNoon + 40s) == 10s);
  CHECK(ledger.faults(2, kNoon + 40s) == 0);
  CHECK(ledger.NoteFault({{1}}, kNoon + 5min, kNoon + 6min) == 2);
  CHECK(ledger.probation_left(2, kNoon + 5min) == 0s);
  CHECK(ledger.NoteFault({{1}}, kNoon + 16min, kNoon + 17min) == 1);
}

TEST_CASE("suspects are cleared when the known culprit leaves, and not when another does") {
  FaultLedger ledger;
  ledger.NoteFault({{1}, {2}, {3}}, kNoon, kNoon + 30s);
  ledger.Forget(3);
  CHECK(ledger.probation_left(2, kNoon) == 30s);
  ledger.NoteFault({{1}}, kNoon, kNoon + 30s);
  ledger.Forget(1);
  CHECK(ledger.probation_left(2, kNoon) == 0s);
}

TEST_CASE("the watchdog times a submission from when it became the oldest") {
  Watchdog watchdog(60s);
  const Flight first = {1, kNoon};
  const Flight second = {2, kNoon + 1s};
  const Flight third = {3, kNoon + 2s};
  CHECK(watchdog.Look({first, second, third}, kNoon + 2s).empty());
  CHECK(watchdog.Look({first, second, third}, kNoon + 50s).empty());
  CHECK(watchdog.Look({second, third}, kNoon + 55s).empty());
  CHECK(watchdog.Look({second, third}, kNoon + 114s).empty());
  const Flight passer_by = {4, kNoon + 114s};
  CHECK(Accusation(watchdog.Look({second, third, passer_by}, kNoon + 115s)) ==
        "the suspects are #2 and #3");
}

TEST_CASE("restarts back off while workers die young, and not after one has lasted") {
  RestartPolicy policy(1s);
  for (const auto delay : {0ms, 50ms, 100ms, 200ms, 400ms, 800ms}) {
    CHECK(policy.AfterDeath(1s, /*provoked=*/true) == delay);
  }
  for (int i = 0; i < 100; ++i) REQUIRE(policy.AfterDeath(1s, /*provoked=*/true) == 1s);
  CHECK(policy.AfterDeath(10s, /*provoked=*/true) == 0s);
}

TEST_CASE("an adapter is given up when its workers keep failing by themselves") {
  RestartPolicy unstartable(1s);
  RestartPolicy unsteady(1s);
  for (int i = 0; i < 7; ++i) {
    CHECK(unstartable.AfterFailedStart() == 100ms * (1 << i));
    CHECK(unsteady.AfterDeath(1s, /*provoked=*/false).has_value());
  }
  CHECK(!unstartable.AfterFailedStart());
  CHECK(!unsteady.AfterDeath(1s, /*provoked=*/false));
}

}  // namespace
}  // namespace kiln::front
