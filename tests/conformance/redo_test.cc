// Work that can be done again after a fault is, and its client sees only a pause.

#include <algorithm>
#include <array>
#include <future>
#include <vector>

#include "tests/conformance/props.h"

namespace kiln::testing {
namespace {

constexpr bool kRepeatable = true;

TEST_CASE("work that had not begun runs once, whatever it is and has been released", "[redo]") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  // The larger goes through the staging buffers, or fills many frames of the channel.
  const uint32_t count = GENERATE(2, 700'000);
  const Blocker blocker(session, kRepeatable);
  const Buffer y = Ok(session.CreateBufferFrom(Floats(count, 1)));
  const uint64_t used_bytes = Ok(session.GetStatistics()).used_bytes;
  {
    const Kernel saxpy = Ok(Compile(session, kSaxpy));
    const Buffer x = Ok(session.CreateBuffer(y.size_bytes()));
    const Stream side = Ok(session.CreateStream());
    const Event added = Ok(session.CreateEvent());
    const Arguments args = {{"a", 2}, {"n", count}, {"x", x}, {"y", y}};
    blocker.Start();
    Ok(x.Write(Floats(count, 10)));
    Ok(session.Dispatch(saxpy, {count}, args));
    Ok(x.Write(Floats(count, 100)));
    Ok(session.RecordEvent(added));
    Ok(session.WaitEvent(added, {.stream = side}));
    Ok(session.Dispatch(saxpy, {count}, args, {.stream = side}));
  }
  auto waiting = std::async(std::launch::async, [&] { return session.Wait(); });
  KillWorker(session);
  KillWorker(session);
  blocker.Finish();
  Ok(waiting.get());
  CHECK((Ok(y.Read<float>()) == Floats(count, 221)));
  CHECK(Ok(session.Resume()).last_lost_ticket == 0);
  CHECK(Ok(session.GetStatistics()).used_bytes == used_bytes);
}

TEST_CASE("frames that wait are drawn from their own poses, and counted once", "[redo]") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Scene scene = Ok(session.CreateScene({.worlds = 1, .bodies = 1}));
  Ok(scene.AddPlane({.body = 0}));
  const Camera camera = Probe(scene);
  Ok(Ok(camera.Render()).Wait());
  const Buffer depth = std::ranges::find(camera.outputs(), "depth", &Array::name)->buffer;
  const std::array kept = {Ok(session.CreateBuffer(4)), Ok(session.CreateBuffer(4))};
  const Blocker blocker(session, kRepeatable);
  // Its frame has been counted by the time that the fault cuts it off.
  Capture capture = Ok(session.BeginCapture());
  Ok(camera.Render());
  blocker.Start();
  Ok(Ok(capture.End()).Launch());
  for (const size_t index : {0, 1}) {
    Ok(scene.poses().Write(std::array{Pose{.position = {0, 0, index == 0 ? 3.0F : 4.0F}}}));
    Ok(camera.Render());
    Ok(session.Copy(depth, kept.at(index)));
  }
  const Frame last = Ok(camera.Render());
  KillWorker(session);
  blocker.Finish();
  CHECK(Ok(last.Read<uint32_t>("numbers")) == std::vector{5U});
  CheckNear(Ok(kept[0].Read<float>()), {7}, 1e-5);
  CheckNear(Ok(kept[1].Read<float>()), {6}, 1e-5);
}

TEST_CASE("a frame is not drawn again from a scene that has been edited since", "[redo]") {
  ON_EVERY_ADAPTER(session);
  const Scene scene = Ok(session.CreateScene({.worlds = 1}));
  Ok(scene.AddPlane());
  const Camera camera = Probe(scene);
  Ok(Ok(camera.Render()).Wait());
  const Blocker blocker(session, kRepeatable);
  blocker.Start();
  const Frame frame = Ok(camera.Render());
  Ok(scene.Add(Sphere{1}));
  KillWorker(session);
  CheckFails(frame.Wait(), kAborted, {"SIGKILL", "edited"});
}

TEST_CASE("a command that may have overwritten its input is not done again", "[redo]") {
  ON_EVERY_ADAPTER(session);
  const Buffer latest = Ok(session.CreateBuffer(4, "latest"));
  const Buffer previous = Ok(session.CreateBuffer(4));
  const Blocker blocker(session, kRepeatable);
  Capture capture = Ok(session.BeginCapture());
  Ok(session.Copy(latest, previous));
  Ok(session.Fill(latest, 1));
  blocker.Start();
  const Ticket ticket = Ok(Ok(capture.End()).Launch());
  KillWorker(session);
  CheckFails(ticket.Wait(), kAborted, {"SIGKILL", "'latest'"});
  CHECK(Ok(session.Resume()).first_lost_ticket == ticket.number());
}

TEST_CASE("a failure that nobody has heard outlives its worker, and is raised once", "[redo]") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Kernel saxpy = Ok(Compile(session, kSaxpy));
  const Buffer x = Ok(session.CreateBuffer(4));
  Ok(session.Dispatch(saxpy, {2}, {{"a", 1}, {"n", 2}, {"x", x}, {"y", x}}));
  Ok(session.GetStatistics());
  while (ListingOf(session).load.value().queued_submissions != 0) Ok(session.GetStatistics());
  KillWorker(session);
  CheckFails(session.Wait(), kOutOfRange, {"'saxpy'"});
  KillWorker(session);
  Ok(session.Wait());
}

TEST_CASE("a repeatable kernel that faults is not run again", "[redo]") {
  ON_EVERY_ADAPTER(session);
  const Kernel stray = Ok(Compile(session, R"(
    [shader("compute")] [numthreads(1, 1, 1)]
    void stray(uniform uint* data, uniform uint64_t far) { data[far] = 1; })",
                                  {.repeatable = true}));
  const Buffer word = Ok(session.CreateBuffer(4));
  const uint32_t restarts = ListingOf(session).restarts;
  const Ticket ticket = Ok(session.Dispatch(stray, {1}, {{"data", word}, {"far", 1ULL << 34}}));
  CheckFails(ticket.Wait(), kAborted, {"the fault is that of", "'stray'"});
  CHECK(ListingOf(session).restarts == restarts + 1);
}

}  // namespace
}  // namespace kiln::testing
