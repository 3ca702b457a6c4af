// The Render service's messages, turned into checked values.

#pragma once

#include "kiln/v1/render.pb.h"
#include "server/render/camera.h"
#include "server/render/scene.h"
#include "server/worker/object.h"

namespace kiln::worker {

// All but the poses.
absl::StatusOr<render::Scene::Options> CheckScene(const v1::CreateSceneRequest& request);

absl::StatusOr<render::Instance> CheckInstance(const v1::Instance& message,
                                               const render::Scene& scene, const Resolver& objects);

absl::StatusOr<render::CameraSettings> CheckCamera(const v1::CreateCameraRequest& request,
                                                   const render::Scene& scene);

}  // namespace kiln::worker
