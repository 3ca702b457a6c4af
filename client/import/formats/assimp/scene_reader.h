#pragma once

#include "client/import/reader/reader.h"

namespace kiln {

Reader ReadThroughAssimp;

}  // namespace kiln
