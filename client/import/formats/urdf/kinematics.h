#pragma once

#include <urdf_model/pose.h>

#include "base/status.h"
#include "client/import/data/load_context.h"
#include "client/import/data/robot.h"
#include "client/import/formats/urdf/document.h"

namespace kiln {

Pose FromUrdf(const urdf::Pose& pose);

// The document's links and joints. INVALID_ARGUMENT if a joint's type is unknown, or the links form
// a loop or too long a chain.
absl::StatusOr<Robot> ReadKinematics(const UrdfDocument& document, LoadContext& context);

}  // namespace kiln
