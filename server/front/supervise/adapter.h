#pragma once

#include <span>
#include <string>
#include <vector>

#include "kiln/v1/adapters.pb.h"
#include "server/front/config/options.h"
#include "server/front/supervise/worker_group.h"

namespace kiln::front {

// One device: what it is, the limits that all of its sessions share, and the groups that they run
// in. It belongs to its loop's thread.
class Adapter {
 public:
  // Starts a worker for it.
  Adapter(EventLoop& loop, v1::Adapter description, AdapterOptions options, Meters meters,
          WorkerGroup::Callbacks callbacks);

  // Such as "cuda:0".
  const std::string& name() const { return group_.adapter_name(); }
  const std::string& uuid() const { return description_.uuid(); }
  // All sessions share one.
  std::span<WorkerGroup> groups() { return {&group_, 1}; }
  // Whether a new session can expect a worker.
  bool is_working() const { return group_.is_working(); }

  // With its state, and without its load.
  v1::Adapter Describe() const;
  v1::AdapterLoad Load();

  // See WorkerGroup::OpenSession.
  absl::StatusOr<std::vector<UniqueFd>> OpenSession(const v1::SessionSummary& identity,
                                                    const std::string& caller,
                                                    UniqueFd client_process);

 private:
  const v1::Adapter description_;
  const AdapterOptions options_;
  WorkerGroup group_;
};

}  // namespace kiln::front
