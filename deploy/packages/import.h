// Kiln's reader of model files, as the archive installs it. Start from kiln::Load.

#pragma once

// It comes first, since it decides how Abseil and protobuf are included.
#include <kiln/kiln.h>  // IWYU pragma: export

#include "client/import/model.h"  // IWYU pragma: export
