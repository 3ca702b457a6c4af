#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "kiln/v1/adapters.pb.h"
#include "server/control/usage_board.h"
#include "server/front/config/options.h"
#include "server/front/supervise/worker_group.h"

namespace kiln::front {

// One device: what it is, its tenants, the limits that they share, and the groups that their
// sessions run in. It belongs to its loop's thread.
class Adapter {
 public:
  // Starts a worker for the tenant `home`. It fills in the last two callbacks itself.
  static absl::StatusOr<std::unique_ptr<Adapter>> Create(EventLoop& loop, v1::Adapter description,
                                                         AdapterOptions options,
                                                         const TenantId& home,
                                                         WorkerGroup::Callbacks callbacks);

  // Such as "cuda:0".
  const std::string& name() const { return groups_.front().adapter_name(); }
  const std::string& uuid() const { return description_.uuid(); }
  // The first is the home tenant's, and stays.
  std::list<WorkerGroup>& groups() { return groups_; }
  // Whether a new session can expect a worker.
  bool is_working() const { return groups_.front().is_working(); }

  // With its state, and without its load. Only what `viewer` may see names a worker or a session.
  v1::Adapter Describe(const Caller& viewer) const;
  v1::AdapterLoad Load(const Caller& viewer);

  // See WorkerGroup::OpenSession. The group's worker is told of a trace that ends at `trace_end`.
  absl::StatusOr<std::vector<UniqueFd>> OpenSession(const v1::SessionSummary& identity,
                                                    const Caller& caller,
                                                    WorkerGroup::LocalClient local,
                                                    Deadline trace_end);

  // Takes the tenants' quotas and the hidden paths from `options`. What is
  // held already stays.
  void Reconfigure(const AdapterOptions& options);

 private:
  Adapter(EventLoop& loop, v1::Adapter description, AdapterOptions options, UsageBoard board,
          WorkerGroup::Callbacks callbacks);

  Tenant& TenantOf(const TenantId& id);
  // Of one tenant, or with null of all. If it is at `limit`, it first ends one that its client has
  // closed.
  bool HasRoomForSession(const Tenant* tenant, uint64_t limit);
  absl::StatusOr<WorkerGroup*> GroupFor(Tenant& tenant, bool is_isolated);
  absl::StatusOr<WorkerGroup*> AddGroup(Tenant& tenant, WorkerGroup::Kind kind);
  void NoteGrowth(Tenant& tenant) const;
  // Removes the groups that have no more to do.
  void Sweep();

  EventLoop& loop_;
  const v1::Adapter description_;
  AdapterOptions options_;
  UsageBoard board_;
  WorkerGroup::Callbacks callbacks_;
  // By their keys.
  std::map<std::string, Tenant> tenants_;
  std::list<WorkerGroup> groups_;
  EventLoop::Watch sweep_;
};

}  // namespace kiln::front
