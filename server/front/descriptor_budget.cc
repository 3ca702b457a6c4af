#include "server/front/descriptor_budget.h"

#include <algorithm>
#include <cstdint>

#include <sys/resource.h>

#include "base/log.h"

namespace kiln::front {
namespace {

rlimit OpenFileLimit() {
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  return files;
}

}  // namespace

void AllowAllDescriptors() {
  rlimit files = OpenFileLimit();
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

int MaxTcpConnections() {
  return static_cast<int>(std::min<uint64_t>(OpenFileLimit().rlim_cur / 4, 4096));
}

void ShareOutDescriptors(size_t adapters, AdapterOptions& options) {
  constexpr uint64_t kEachSession = 6;
  const uint64_t files = OpenFileLimit().rlim_cur;
  // For gRPC, and for clients that have no session yet.
  const uint64_t reserve = MaxTcpConnections() + std::min<uint64_t>(files / 4, 768);
  const uint64_t share = (files - reserve) / 2 / std::max<size_t>(adapters, 1);
  options.max_sessions = std::min(options.max_sessions, share / 2 / kEachSession);
  internal::Limits& limits = *options.worker.mutable_limits();
  limits.set_descriptors(
      std::min(limits.descriptors(), share - (options.max_sessions * kEachSession)));
  kDaemonLog.Info("with {} open files, each adapter may have {} sessions and {} descriptors", files,
                  options.max_sessions, limits.descriptors());
}

}  // namespace kiln::front
