// Starts and ends compiler children. A confined worker can do neither, so it has the front do both.

#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "base/status.h"
#include "base/unique_fd.h"
#include "server/compile/target.h"

namespace kiln::compile {

// That one worker compiles for at once. Each keeps children.
inline constexpr int kMostTargets = 9;

// What a child's user holds.
struct LaunchedChild {
  // To the child. If that cannot be started, its first reply says why.
  UniqueFd socket;
  // Shutting this down for writing kills the child and all that it started. Once they have ended
  // and their files are removed, it gives the child's ExitStatus, and closes.
  UniqueFd leash;
};

struct LaunchOptions {
  std::filesystem::path program;
  uint64_t memory_bytes = 0;
};

// Both are thread-safe, and return at once. The second asks the ServeLaunch at the other end of
// `launcher`, a socket of packets.
absl::StatusOr<LaunchedChild> LaunchHere(const LaunchOptions& options, const Target& target);
absl::StatusOr<LaunchedChild> LaunchThrough(int launcher, const Target& target);

// Answers a request that `launcher` has, whose sender it does not trust. Each child holds a copy of
// `children` until it has gone. Returns false if the sender has.
bool ServeLaunch(int launcher, const LaunchOptions& options, const std::shared_ptr<void>& children,
                 int most_children);

}  // namespace kiln::compile
