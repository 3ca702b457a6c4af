#pragma once

#include <cstdint>
#include <memory>

#include "server/render/frame/frame_plan.h"
#include "server/render/scene/snapshot.h"
#include "server/runtime/command_list.h"

namespace kiln::render {

// A frame of one sensor, ready to run: its launches, and the scene as it was. To run it, Load it
// into a submission's list and then Record it there, or launch a graph that it was recorded into.
//
// A world counts a frame once. So running a sensor's latest frame again with its serial, whether
// it had finished or not, gives the same `numbers` and the same noise. That does not hold of an
// earlier frame, or of a list with several `runs`.
struct Frame {
  // Adds what a graph cannot hold, and most frames do without: the tables of a scene that has
  // changed, and the serial. If the list has several `runs`, they are this frame and those after
  // it.
  void Load(runtime::CommandList& list, uint32_t runs = 1) const;
  // Adds the launches: to a submission, as one launch of a graph. `mask` has a byte for each world,
  // or is null.
  absl::Status Record(const runtime::SharedBuffer& mask, runtime::CommandList& list) const;

  // It covers `scene`.
  std::shared_ptr<FramePlan> plan;
  std::shared_ptr<const Snapshot> scene;
  // Tells it from the sensor's other frames.
  uint32_t serial = 0;
};

}  // namespace kiln::render
