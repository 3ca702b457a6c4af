// Kiln's C++ client. Start from kiln::Connect.
//
// Buffers, kernels, scenes and the like are shared handles: copies name the same object, which is
// released when the last one goes. Every class may be used from several threads at once.

#pragma once

#include "client/cpp/adapters.h"      // IWYU pragma: export
#include "client/cpp/copy_across.h"   // IWYU pragma: export
#include "client/cpp/digest.h"        // IWYU pragma: export
#include "client/cpp/local_daemon.h"  // IWYU pragma: export
#include "client/cpp/session.h"       // IWYU pragma: export
