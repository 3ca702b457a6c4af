// What a client sees when a GPU's driver fails, through a real daemon on the stand-in.

#include <string>
#include <thread>
#include <vector>

#include <catch2/generators/catch_generators.hpp>

#include "client/cpp/kiln.h"
#include "tests/doubles/scoped_variable.h"
#include "tests/status_matchers.h"

namespace kiln::testing {
namespace {

using enum absl::StatusCode;
using Words = std::vector<uint32_t>;

LocalDaemon StartWith(const char* name, const char* value) {
  const ScopedVariable setting(name, value);
  return Ok(LocalDaemon::Start({.flags = {"--backends", "hip", "--log-level", "off"}}));
}

uint32_t Restarts(const LocalDaemon& daemon) {
  return Ok(ListAdapters(daemon.address())).adapters.at(0).restarts;
}

TEST_CASE("work that meets a sticky error or an abort is tried twice, and costs no data") {
  const auto [failure, fact] = GENERATE(std::pair{"hipGraphLaunch:700", "illegal memory access"},
                                        std::pair{"hipGraphLaunch:abort", "SIGABRT"});
  const LocalDaemon daemon = StartWith("KILN_FAKE_HIP_FAIL", failure);
  const Session session = Ok(Connect({.address = daemon.address()}));
  const Buffer data = Ok(session.CreateBufferFrom(Words{6}));
  Capture capture = Ok(session.BeginCapture());
  Ok(session.Fill(data, 0));
  const Graph graph = Ok(capture.End());
  Ok(session.Wait());

  CheckFails(Ok(graph.Launch()).Wait(), kAborted, {fact});
  Ok(session.Resume());
  CHECK(Ok(data.Read<uint32_t>()) == Words{6});
  CHECK(Restarts(daemon) == 2);
}

TEST_CASE("a context that is lost while a session is taken on does not end the session") {
  // An empty session reserves once, so the sixth fails. The next worker makes fewer such calls.
  const LocalDaemon daemon = StartWith("KILN_FAKE_HIP_FAIL", "hipMemAddressReserve:700:6");
  for (int i = 0; i < 5; ++i) {
    Session earlier = Ok(Connect({.address = daemon.address()}));
    Ok(earlier.Wait());
    Ok(earlier.Close());
  }
  while (!Ok(ListSessions(daemon.address())).sessions.empty()) std::this_thread::yield();

  const Session sixth = Ok(Connect({.address = daemon.address()}));
  CHECK(Ok(Ok(sixth.CreateBufferFrom(Words{6})).Read<uint32_t>()) == Words{6});
  CHECK(Restarts(daemon) == 1);
}

TEST_CASE("running out of memory costs only that call") {
  const LocalDaemon daemon = StartWith("KILN_FAKE_HIP_FAIL", "hipMemCreate:2");
  const Session session = Ok(Connect({.address = daemon.address()}));
  CheckFails(session.CreateBuffer(1000), kResourceExhausted, {"out of memory"});
  Ok(session.CreateStream());
  CHECK(Restarts(daemon) == 0);
}

TEST_CASE("a driver that refuses a kernel is named with its version, and so is the compiler") {
  const LocalDaemon daemon = StartWith("KILN_FAKE_HIP_FAIL", "hipModuleLoadData:200");
  const Session session = Ok(Connect({.address = daemon.address()}));
  const absl::Status status =
      session.Compile(R"([shader("compute")] [numthreads(1, 1, 1)] void idle() {})").status();
  CAPTURE(status);
  CHECK(status.message().contains(Format("driver (hip {})", session.adapter().api_version)));
  CHECK(status.message().contains("libfake_hiprtc.so"));
  CHECK(status.message().contains("made of kernel 'idle'"));
}

TEST_CASE("a kernel for which there is no memory is not blamed on the compiler") {
  const LocalDaemon daemon = StartWith("KILN_FAKE_HIP_FAIL", "hipModuleLoadData:2");
  const Session session = Ok(Connect({.address = daemon.address()}));
  CheckFails(session.Compile(R"([shader("compute")] [numthreads(1, 1, 1)] void idle() {})"),
             kResourceExhausted, {"cannot load kernel 'idle': out of memory"});
}

TEST_CASE("a copy between host buffers takes its scratch from the memory limit") {
  const LocalDaemon daemon =
      Ok(LocalDaemon::Start({.flags = {"--backends", "hip", "--memory-limit", "20MiB"}}));
  const Session session = Ok(Connect({.address = daemon.address()}));
  const HostBuffer from = Ok(session.CreateHostBuffer(4));
  const HostBuffer to = Ok(session.CreateHostBuffer(4));
  {
    const Buffer hog = Ok(session.CreateBuffer(8 << 20));
    CheckFails(Ok(session.Copy(from, to)).Wait(), kResourceExhausted, {"between host buffers"});
  }
  Ok(Ok(session.Copy(from, to)).Wait());
  CHECK(Ok(session.GetMemory()).device.held_bytes == 16 << 20);
}

TEST_CASE("each of several adapters has a worker of its own") {
  const LocalDaemon daemon = StartWith("KILN_FAKE_HIP_DEVICES", "2");
  const ListAdaptersResponse listing = Ok(ListAdapters(daemon.address()));
  REQUIRE(listing.adapters.size() == 2);
  const std::string& uuid = listing.adapters.at(1).uuid;
  const Session session = Ok(Connect({.address = daemon.address(), .adapter = uuid}));
  CHECK(session.adapter().name == "Fake HIP device 1");
  // The module loads on another thread, whose current device starts as the first.
  const Kernel kernel = Ok(session.Compile(R"(
    [shader("compute")] [numthreads(1, 1, 1)]
    void twice(RWStructuredBuffer<uint> data) { data[0] *= 2; })"));
  const Buffer data = Ok(session.CreateBufferFrom(Words{21}));
  Ok(session.Dispatch(kernel, {1}, {{"data", data}}));
  CHECK(Ok(data.Read<uint32_t>()) == Words{42});
}

}  // namespace
}  // namespace kiln::testing
