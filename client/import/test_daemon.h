#pragma once

#include "client/cpp/local_daemon.h"
#include "tests/status_matchers.h"

namespace kiln::testing {

// One for all of a program's tests, so that each kernel is compiled once.
inline const LocalDaemon& SharedDaemon() {
  static const LocalDaemon kDaemon = Ok(LocalDaemon::Start());
  return kDaemon;
}

}  // namespace kiln::testing
