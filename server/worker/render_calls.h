// The calls of the Render service. See Handle for what each must do.

#pragma once

#include "kiln/v1/render.pb.h"
#include "server/worker/session.h"

namespace kiln::worker {

absl::Status CreateMesh(const Call& call, const v1::CreateMeshRequest& request);
absl::Status CreateScene(const Call& call, const v1::CreateSceneRequest& request);
absl::Status AddInstances(const Call& call, const v1::AddInstancesRequest& request);
absl::Status RemoveInstances(const Call& call, const v1::RemoveInstancesRequest& request);
absl::Status CreateCamera(const Call& call, const v1::CreateCameraRequest& request);

}  // namespace kiln::worker
