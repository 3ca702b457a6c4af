#pragma once

#include "client/import/reader/reader.h"

namespace kiln {

// glTF 2, as text or as GLB, whichever its first bytes say: its default scene, at rest.
Reader ReadGltf;

}  // namespace kiln
