// What a client keeps of a frame, and what it sees of one that was not finished.

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <string_view>
#include <vector>

#include "tests/conformance/props.h"

namespace kiln::testing {
namespace {

// One pixel that looks down at a plane, whose depth tells the frames apart.
struct Lift {
  explicit Lift(const Session& session)
      : scene(Ok(session.CreateScene({.worlds = 1, .bodies = 1}))), camera(Probe(scene)) {
    Ok(scene.AddPlane({.body = 0}));
    Ok(Draw(10).Wait());
  }

  void MoveTo(float depth) const {
    Ok(scene.poses().Write(std::array{Pose{.position = {0, 0, 10 - depth}}}));
  }
  Frame Draw(float depth) const {
    MoveTo(depth);
    return Ok(camera.Render());
  }
  const Buffer& live_depth() const {
    return std::ranges::find(camera.outputs(), "depth", &Array::name)->buffer;
  }

  Scene scene;
  Camera camera;
};

float DepthIn(const View& view) { return std::bit_cast<float>(WordsIn(view, Open({"cpu"})).at(0)); }

TEST_CASE("an export keeps its frame, through later renders, a fault and the session's end") {
  const Target target = GENERATE(from_range(Targets(/*remote_too=*/false)));
  CAPTURE(target.adapter);
  Session session = Open(target);
  const Lift lift(session);
  std::vector<View> kept;
  for (const float depth : {1.0F, 2.0F, 3.0F}) {
    kept.push_back(Ok(lift.Draw(depth).Export("depth")));
    Ok(lift.Draw(9).Export("depth"));  // Its memory goes to the next.
  }
  KillWorker(session);
  kept.push_back(Ok(lift.Draw(4).Export("depth")));
  Ok(session.Close());
  Floats depths;
  for (const View& view : kept) depths.push_back(DepthIn(view));
  CheckNear(depths, {1, 2, 3, 4}, 1e-5);
}

TEST_CASE("exports that are dropped are used again, and end with their sensor") {
  ON_EVERY_ADAPTER(session);
  std::optional<Lift> lift(session);
  void* const first = Ok(lift->Draw(1).Export("depth")).data();
  CHECK(Ok(lift->Draw(2).Export("depth")).data() == first);
  const uint64_t with_spare = Ok(session.GetStatistics()).used_bytes;
  Ok(session.TrimMemory());
  CHECK(Ok(session.GetStatistics()).used_bytes < with_spare);
  Ok(lift->Draw(3).Export("depth"));
  lift.reset();
  CHECK(Ok(session.GetStatistics()).used_bytes == 0);
}

TEST_CASE("a captured frame is exported by way of its copy, which outlasts later launches") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Lift lift(session);
  Capture capture = Ok(session.BeginCapture());
  const Frame frame = Ok(lift.camera.Render());
  const Graph graph = Ok(capture.End());
  lift.MoveTo(3);
  Ok(graph.Launch());
  CheckFails(frame.Export("depth"), kFailedPrecondition, {"frame.copy()", "sensor.outputs"});
  const Frame copy = Ok(frame.Copy());
  lift.MoveTo(5);
  Ok(graph.Launch());
  CheckNear(Ok(frame.Read<float>("depth")), {5}, 1e-5);
  CheckNear(Ok(copy.Read<float>("depth")), {3}, 1e-5);
  CHECK(Ok(copy.Read<uint32_t>("numbers")) == std::vector{2U});
  if (!target.remote) CheckNear(Floats{DepthIn(Ok(copy.Export("depth")))}, {3}, 1e-5);
}

TEST_CASE("a view of a sensor's outputs is read after the render, with no wait of the caller's") {
  ON_EVERY_ADAPTER(session);
  const auto ordering = GENERATE(ViewOptions::Ordering::kHoldStream, ViewOptions::Ordering::kWait);
  const Lift lift(session);
  const View view = Ok(lift.live_depth().Export({ordering}));
  // It takes some tens of milliseconds, in which a read that does not wait would overtake.
  const Buffer flag = Ok(session.CreateBuffer(4));
  const Kernel spin = Ok(Compile(session, R"(
    [shader("compute")] [numthreads(1, 1, 1)]
    void spin(uniform uint patience, RWStructuredBuffer<uint> flag) {
      uint released = 0;
      for (uint i = 0; i < patience && released == 0; ++i) InterlockedOr(flag[0], 0, released);
    })"));
  const uint32_t patience = RunsOnHost(session) ? 20'000'000 : 50'000;
  Ok(session.Dispatch(spin, {1}, {{"patience", patience}, {"flag", flag}}));
  lift.Draw(4);
  CheckNear(Floats{DepthIn(view)}, {4}, 1e-5);
}

TEST_CASE("a frame that was lost cannot be read") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Lift lift(session);
  const Blocker blocker(session);
  blocker.Start();
  const Frame lost = lift.Draw(4);
  KillWorker(session);
  Ok(session.Resume());
  CheckFails(lost.Read<float>("depth"), kAborted, {"frame", "lost"});
  CheckFails(lost.Find("depth"), kAborted, {"frame", "lost"});
  CheckFails(lost.Export("depth"), kAborted, {"frame", "lost"});
  CheckFails(lost.Copy(), kAborted, {"frame", "lost"});
  // The poses were lost with it, and sent again.
  CheckNear(Ok(Ok(lift.camera.Render()).Read<float>("depth")), {4}, 1e-5);
}

TEST_CASE("a stream that goes on after a failure finds no picture, and the next call raises") {
  ON_EVERY_ADAPTER(session);
  const std::string_view failure = GENERATE("overrun", "fault");
  CAPTURE(failure);
  const Lift lift(session);
  const Kernel saxpy = Ok(Compile(session, kSaxpy));
  const Buffer x = Ok(session.CreateBuffer(4));
  const Blocker blocker(session);
  const View view = Ok(lift.live_depth().Export());
  if (!view.gpu()) SKIP("with buffers_on_host, a view has no stream");

  if (failure == "fault") blocker.Start();
  Ok(session.Dispatch(saxpy, {2}, {{"a", 1}, {"n", 2}, {"x", x}, {"y", x}}));
  const Frame frame = Ok(lift.camera.Render());
  if (failure == "fault") KillWorker(session);
  CHECK(std::isnan(DepthIn(view)));
  const absl::StatusCode code = failure == "fault" ? kAborted : kOutOfRange;
  CheckFails(lift.camera.Render(), code);
  Ok(session.Resume());
  CheckFails(frame.Read<float>("depth"), code, {"frame"});
  lift.Draw(4);
  CheckNear(Floats{DepthIn(view)}, {4}, 1e-5);
}

TEST_CASE("sensors that are drawn together share a ticket") {
  ON_EVERY_ADAPTER_AND_TRANSPORT(session);
  const Lift near(session);
  const Lift far(session);
  near.MoveTo(2);
  far.MoveTo(7);
  const auto frames = Ok(Sensor::RenderTogether(std::vector<Sensor>{near.camera, far.camera}));
  CHECK(Ok(frames.at(0).ticket()).number() == Ok(frames.at(1).ticket()).number());
  CheckNear(Ok(frames[0].Read<float>("depth")), {2}, 1e-5);
  CheckNear(Ok(frames[1].Read<float>("depth")), {7}, 1e-5);
}

}  // namespace
}  // namespace kiln::testing
