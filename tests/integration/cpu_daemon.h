// A daemon for tests that do not depend on the adapter.

#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "client/cpp/kiln.h"
#include "tests/status_matchers.h"

namespace kiln::testing {

inline LocalDaemon StartOnCpu(std::vector<std::string> flags = {}) {
  flags.append_range(std::array{"--backends", "cpu"});
  return Ok(LocalDaemon::Start({.flags = std::move(flags)}));
}

// Returns when `condition` holds. The test's own time limit ends one that never does.
inline void Eventually(const std::function<bool()>& condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

}  // namespace kiln::testing
