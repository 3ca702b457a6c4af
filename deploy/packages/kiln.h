// Kiln's C++ client, as the archive installs it. Start from kiln::Connect.

#pragma once

// The archive's Abseil and protobuf were built with NDEBUG and without sanitizers. Their inline
// code must agree with that, whatever flags the program has.
#pragma push_macro("NDEBUG")
#undef NDEBUG
#define NDEBUG
#include <absl/base/config.h>
#undef ABSL_HAVE_ADDRESS_SANITIZER
#undef ABSL_HAVE_THREAD_SANITIZER

#include "base/version.h"     // IWYU pragma: export
#include "client/cpp/kiln.h"  // IWYU pragma: export
#pragma pop_macro("NDEBUG")

// This gives the program its own `assert` back.
#include <cassert>
