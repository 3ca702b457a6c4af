// The checks of a camera that has a kiln.v1.ClassicLook.

#pragma once

#include "server/worker/objects/object.h"
#include "server/worker/render_api/sensor_kinds.h"

namespace kiln::worker {

// `camera` has all else that the request gives.
void CheckClassicLook(const v1::CreateCameraRequest& request, render::SensorSettings& camera,
                      ValueChecker& check);

// Adds the look's buffers to the description's, if each has the size that it should.
absl::Status NameClassicBuffers(const v1::CreateCameraRequest& request, const Resolver& objects,
                                SensorDescription& description);

}  // namespace kiln::worker
