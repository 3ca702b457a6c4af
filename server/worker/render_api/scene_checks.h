// The messages that describe a scene and what it holds, turned into checked values.

#pragma once

#include "kiln/internal/limits.pb.h"
#include "kiln/v1/scene.pb.h"
#include "server/render/scene/scene.h"
#include "server/worker/objects/object_table.h"

namespace kiln::worker {

// Whether it may have poses for this many bodies.
absl::Status CheckPoseColumns(const render::Scene::Options& scene, uint32_t bodies);

// All but the poses.
absl::StatusOr<render::Scene::Options> CheckScene(const v1::CreateSceneRequest& request,
                                                  const internal::Limits& limits);

// All but its mesh and material. The first is null unless it has one.
absl::StatusOr<render::DeviceInstance> CheckInstance(const v1::Instance& message,
                                                     const render::Mesh* mesh,
                                                     const render::Scene::Options& scene);

}  // namespace kiln::worker
