#include "server/front/supervise/adapter.h"

#include <algorithm>
#include <utility>

namespace kiln::front {

Adapter::Adapter(EventLoop& loop, v1::Adapter description, AdapterOptions options, Meters meters,
                 WorkerGroup::Callbacks callbacks)
    : description_(std::move(description)),
      options_(std::move(options)),
      group_(loop, description_, options_, std::move(meters), std::move(callbacks)) {}

v1::Adapter Adapter::Describe() const {
  v1::Adapter adapter = description_;
  adapter.MergeFrom(group_.status());
  return adapter;
}

v1::AdapterLoad Adapter::Load() {
  v1::AdapterLoad load = group_.Load();
  const uint64_t limit_bytes = options_.worker.memory_limit_bytes();
  const uint64_t all_bytes = description_.memory_bytes();
  load.set_device_limit_bytes(limit_bytes != 0 ? std::min(limit_bytes, all_bytes) : all_bytes);
  return load;
}

absl::StatusOr<std::vector<UniqueFd>> Adapter::OpenSession(const v1::SessionSummary& identity,
                                                           const std::string& caller,
                                                           UniqueFd client_process) {
  if (group_.session_count() >= options_.max_sessions && !group_.EndClosedSession()) {
    return ResourceExhausted("adapter {} has {} sessions, which is the limit (--max-sessions)",
                             name(), group_.session_count());
  }
  return group_.OpenSession(identity, caller, std::move(client_process));
}

}  // namespace kiln::front
