// Who is blamed for a fault, and what it costs the others.

#include <csignal>
#include <filesystem>
#include <vector>

#include <catch2/generators/catch_generators.hpp>

#include "base/child_process.h"
#include "base/poll.h"
#include "tests/integration/actor.h"
#include "wire/address.h"

namespace kiln::testing {
namespace {

using enum absl::StatusCode;

SessionSummary SummaryOf(const LocalDaemon& daemon, const Session& session) {
  const auto sessions = Ok(ListSessions(daemon.address())).sessions;
  const auto found = std::ranges::find(sessions, session.number(), &SessionSummary::number);
  REQUIRE(found != sessions.end());
  return *found;
}

// The worker serves sessions in turn, so by then it has taken all that it would of the others.
void LetOthersBeServed(const Session& session) {
  for (int i = 0; i < 20; ++i) Ok(session.GetStatistics());
}

TEST_CASE("a fault names its session and kernel, and an idle neighbour only pauses") {
  const LocalDaemon daemon = StartOnCpu();
  const Actor culprit(daemon, "care\nless");
  const Session neighbour =
      Ok(Connect({.address = daemon.address(), .shared_memory = GENERATE(true, false)}));
  const Buffer data = Ok(neighbour.CreateBuffer(4));

  CheckFails(culprit.Fault(), kAborted,
             {"SIGSEGV", R"(the fault is that of session 1 'care\nless' (kernel 'act of care\n)"});
  Ok(neighbour.Fill(data, 7));
  CHECK(Ok(data.Read<int>()) == std::vector{7});
  CHECK(Ok(neighbour.Resume()).last_lost_ticket == 0);
  CHECK(SummaryOf(daemon, culprit.session).faults == 1);
  CHECK(!SummaryOf(daemon, neighbour).suspect);
}

TEST_CASE("suspects take turns, so the next fault shows its author and costs the others nothing") {
  const LocalDaemon daemon = StartOnCpu({"--probation", "600", "--max-session-faults", "2"});
  const Actor culprit(daemon, "culprit");
  const Actor innocent(daemon, "innocent");
  const Actor outsider(daemon, "outsider");

  const Ticket lost = innocent.Submit();
  innocent.AwaitStart();
  CheckFails(culprit.Fault(), kAborted,
             {"the suspects are session 2 'innocent' (kernel 'act of innocent') and session 1"});
  CheckFails(lost.Wait(), kAborted, {"suspects"});
  for (const Actor* suspect : {&culprit, &innocent}) {
    Ok(suspect->session.Resume());
    CHECK(SummaryOf(daemon, suspect->session).suspect);
    CHECK(SummaryOf(daemon, suspect->session).faults == 0);
  }

  const Ticket first = innocent.Submit();
  innocent.AwaitStart();
  const Ticket fault = culprit.SubmitFault();
  const Ticket unhindered = outsider.Submit();
  outsider.LetGo();
  Ok(unhindered.Wait());
  LetOthersBeServed(outsider.session);
  CHECK(!culprit.has_started());
  innocent.LetGo();

  culprit.AwaitStart();
  // Any sooner, the wait could become a request, which is not taken during the culprit's turn.
  Ok(first.Wait());
  const Ticket second = innocent.Submit();
  innocent.LetGo();
  LetOthersBeServed(outsider.session);
  culprit.LetGo();
  CheckFails(fault.Wait(), kAborted, {"the fault is that of session 1 'culprit'"});
  Ok(second.Wait());
  CHECK(innocent.runs() == 2);

  Ok(culprit.session.Resume());
  CheckFails(culprit.Fault(), kFailedPrecondition, {"ended after 2 faults", "SIGSEGV"});
  CheckFails(culprit.session.Resume(), kFailedPrecondition, {"ended"});
  CHECK(!SummaryOf(daemon, innocent.session).suspect);
  CHECK(innocent.runs() == 2);
}

TEST_CASE("nobody is blamed for a worker that is killed or restarted from outside") {
  const LocalDaemon daemon = StartOnCpu({"--max-session-faults", "1"});
  const Actor actor(daemon);
  for (const bool by_operator : {true, false}) {
    const Ticket ticket = actor.Submit();
    actor.AwaitStart();
    if (by_operator) {
      Ok(RestartAdapter("cpu:0", daemon.address()));
    } else {
      REQUIRE(kill(WorkerOf(daemon), SIGKILL) == 0);
    }
    CheckFails(ticket.Wait(), kAborted, {by_operator ? "operator" : "SIGKILL"});
    Ok(actor.session.Resume());
    CHECK(!SummaryOf(daemon, actor.session).suspect);
  }
  CheckFails(RestartAdapter("cpu:1", daemon.address()), kNotFound, {"'cpu:1'"});
  CheckFails(EndSession(99, daemon.address()), kNotFound, {"99"});
}

TEST_CASE("the watchdog ends the endless kernel of a session that has gone") {
  const LocalDaemon daemon = StartOnCpu({"--watchdog", "1.5"});
  const Actor actor(daemon, "gone");
  actor.Submit();
  actor.AwaitStart();
  Ok(EndSession(actor.session.number(), daemon.address()));
  CheckFails(actor.session.Wait(), kCancelled, {"operator"});
  const auto failure = [&] {
    return Ok(ListAdapters(daemon.address())).adapters.at(0).last_failure;
  };
  Eventually([&] { return !failure().empty(); });
  CHECK(failure().contains("watchdog, whose limit is 1.5 s"));
  CHECK(failure().contains("session 1, which has ended (kernel 'act of gone')"));
}

TEST_CASE("a kernel that runs on after its session is shown, and then ended at nobody's cost") {
  const LocalDaemon daemon = StartOnCpu({"--orphan-timeout", "0.1"});
  const Actor gone(daemon, "gone");
  const Actor neighbour(daemon, "neighbour");
  gone.Submit();
  gone.AwaitStart();
  const Ticket ticket = neighbour.Submit();
  neighbour.AwaitStart();
  Ok(EndSession(gone.session.number(), daemon.address()));
  const SessionSummary orphan = SummaryOf(daemon, gone.session);
  CHECK(orphan.activity == SessionSummary::ACTIVITY_ENDED);
  CHECK(orphan.running == "kernel 'act of gone'");

  // This outlasts the first try at ending it.
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  neighbour.LetGo();
  Ok(ticket.Wait());
  Eventually([&] { return Ok(ListSessions(daemon.address())).sessions.size() == 1; });
  CHECK(neighbour.runs() == 1);
  CHECK(
      Ok(ListAdapters(daemon.address())).adapters.at(0).last_failure.contains("--orphan-timeout"));
}

TEST_CASE("a worker that is frozen while it has no work is replaced") {
  const LocalDaemon daemon = StartOnCpu({"--watchdog", "0.5"});
  const Session session = Ok(Connect({.address = daemon.address()}));
  const Buffer data = Ok(session.CreateBufferFrom(std::vector{7}));
  REQUIRE(kill(WorkerOf(daemon), SIGSTOP) == 0);
  Eventually([&] { return Ok(ListAdapters(daemon.address())).adapters.at(0).restarts != 0; });
  CHECK(Ok(data.Read<int>()) == std::vector{7});
}

TEST_CASE("when the front dies, its worker ends in the middle of a kernel") {
  const LocalDaemon daemon = StartOnCpu();
  const Actor actor(daemon);
  const UniqueFd worker = OpenProcess(WorkerOf(daemon));
  const Ticket ticket = actor.Submit();
  actor.AwaitStart();
  REQUIRE(kill(daemon.process_id(), SIGKILL) == 0);
  CheckFails(ticket.Wait(), kUnavailable);
  CHECK(WaitForEvents(worker.get(), POLLIN, kNoDeadline));
  std::filesystem::remove_all(UnixSocketPath(daemon.address()).value_or("").parent_path());
}

// Returns a descriptor that is readable once the daemon has exited.
UniqueFd StartDraining(const LocalDaemon& daemon) {
  UniqueFd process = OpenProcess(daemon.process_id());
  REQUIRE(kill(daemon.process_id(), SIGTERM) == 0);
  Eventually([&] { return !Connect({.address = daemon.address()}).ok(); });
  return process;
}

TEST_CASE("SIGTERM refuses new sessions, and lets the old ones finish") {
  const LocalDaemon daemon = StartOnCpu({"--drain-timeout", "3600"});
  Actor actor(daemon);
  actor.Submit();
  const UniqueFd process = StartDraining(daemon);
  for (const bool local : {true, false}) {
    CheckFails(Connect({.address = daemon.address(), .shared_memory = local}), kUnavailable,
               {"stopping"});
  }
  actor.LetGo();
  CHECK(actor.runs() == 1);
  Ok(actor.session.Close());
  CHECK(WaitForEvents(process.get(), POLLIN, kNoDeadline));
}

TEST_CASE("draining ends at its deadline or a second SIGTERM, whatever still runs or idles") {
  const bool twice = GENERATE(false, true);
  const LocalDaemon daemon = StartOnCpu({"--drain-timeout", twice ? "3600" : "0.2"});
  const Session idle = Ok(Connect({.address = daemon.address(), .shared_memory = false}));
  const Actor actor(daemon);
  const UniqueFd worker = OpenProcess(WorkerOf(daemon));
  const Ticket ticket = actor.Submit();
  actor.AwaitStart();
  const UniqueFd front = StartDraining(daemon);
  if (twice) REQUIRE(kill(daemon.process_id(), SIGTERM) == 0);
  CheckFails(ticket.Wait(), kUnavailable, {"stopping"});
  CHECK(WaitForEvents(front.get(), POLLIN, kNoDeadline));
  CHECK(WaitForEvents(worker.get(), POLLIN, kNoDeadline));
  CheckFails(idle.Wait(), kUnavailable);
}

TEST_CASE("a malformed address is refused, and not read as another") {
  for (const char* address : {"127.0.0.1:65536", "tcp://127.0.0.1:1", "unix://a.sock"}) {
    CheckFails(Connect({.address = address}), kInvalidArgument, {address, "neither"});
  }
}

TEST_CASE("a client sends no token in the clear beyond loopback") {
  const LocalDaemon daemon = StartOnCpu({"--listen", "127.0.0.1:0", "--insecure"});
  const std::string& address = daemon.tcp_address();
  const Credentials credentials = {.token = "0123456789abcdef"};
  Ok(Connect({.address = address, .credentials = credentials}));
  // The same daemon, by a name that does not show where it is.
  const std::string unknown = "0.0.0.0" + address.substr(address.rfind(':'));
  CheckFails(Connect({.address = unknown, .credentials = credentials}), kInvalidArgument,
             {"in the clear", "tls_ca"});
}

TEST_CASE("a second daemon on the same port exits, and leaves the first alone") {
  const LocalDaemon first = StartOnCpu({"--listen", "127.0.0.1:0", "--insecure"});
  const Session session = Ok(Connect({.address = first.tcp_address()}));
  const std::string port = first.tcp_address().substr(first.tcp_address().rfind(':'));
  for (const char* host : {"127.0.0.1", "localhost"}) {
    CheckFails(
        LocalDaemon::Start({.flags = {"--backends", "cpu", "--listen", host + port, "--insecure"}}),
        kUnavailable, {"exited with status 1"});
  }
  Ok(session.CreateBuffer(4));
  CHECK(Ok(ListSessions(first.tcp_address())).sessions.size() == 1);
}

}  // namespace
}  // namespace kiln::testing
