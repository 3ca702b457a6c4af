// The demo's simulation: a robot arm among crates and a ball, which moves in each world its own
// way.

#pragma once

#include <cstdint>
#include <vector>

#include "client/cpp/kiln.h"

namespace kiln::examples {

absl::StatusOr<Scene> CreateWorkshop(const Session& session, uint32_t worlds);

// For Scene::poses(): every body of every world, at a time.
std::vector<Pose> WorkshopPoses(uint32_t worlds, float seconds);

}  // namespace kiln::examples
