// Kiln's reader of model files, as the archive installs it. Start from kiln::Load.

#pragma once

// It comes first, since it checks the compiler and decides how Abseil is included.
#include <kiln/kiln.h>  // IWYU pragma: export

#ifdef KILN_ABSEIL
#include "client/import/load_image.h"  // IWYU pragma: export
#include "client/import/model.h"       // IWYU pragma: export
#endif
