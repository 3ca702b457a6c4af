#include "server/front/supervise/adapter.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace kiln::front {
namespace {

// Whether it will never have another session.
bool IsSpent(const WorkerGroup& group) {
  return group.kind() != WorkerGroup::Kind::kHome && (group.is_dormant() || group.has_failed());
}

v1::TenantLoad DescribeTenant(const Tenant& tenant, const v1::AdapterLoad& load, uint32_t workers) {
  v1::TenantLoad part;
  part.set_tenant(tenant.id().name);
  part.set_sessions(load.sessions());
  part.set_workers(workers);
  part.set_device_bytes(load.device_bytes());
  part.set_host_bytes(load.host_bytes());
  part.set_peak_device_bytes(tenant.peak_device_bytes);
  part.set_requests(load.requests());
  part.set_kernel_ns(load.kernel_ns());
  part.set_copy_ns(load.copy_ns());
  part.set_restarts(tenant.restarts);
  return part;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Adapter>> Adapter::Create(EventLoop& loop, v1::Adapter description,
                                                         AdapterOptions options,
                                                         const TenantId& home,
                                                         WorkerGroup::Callbacks callbacks) {
  KILN_ASSIGN_OR_RETURN(UsageBoard board, UsageBoard::Create());
  std::unique_ptr<Adapter> adapter(new Adapter(loop, std::move(description), std::move(options),
                                               std::move(board), std::move(callbacks)));
  KILN_RETURN_IF_ERROR(
      adapter->AddGroup(adapter->TenantOf(home), WorkerGroup::Kind::kHome).status());
  return adapter;
}

Adapter::Adapter(EventLoop& loop, v1::Adapter description, AdapterOptions options, UsageBoard board,
                 WorkerGroup::Callbacks callbacks)
    : loop_(loop),
      description_(std::move(description)),
      options_(std::move(options)),
      board_(std::move(board)),
      callbacks_(std::move(callbacks)) {
  callbacks_.on_state_change = [this, tell = std::move(callbacks_.on_state_change)] {
    sweep_ = loop_.After({}, [this] { Sweep(); });
    tell();
  };
  callbacks_.on_growth = [this](const WorkerGroup& group) { NoteGrowth(group.tenant()); };
  callbacks_.on_shortage = [this](const WorkerGroup& asker) {
    for (WorkerGroup& group : groups_) {
      if (&group != &asker) group.Trim();
    }
  };
  Reconfigure(auto(options_));
}

void Adapter::Reconfigure(const AdapterOptions& options) {
  const internal::Limits& quotas = options.worker.limits();
  board_.SetQuota(Resource::kDeviceBytes, quotas.tenant_memory_bytes());
  board_.SetQuota(Resource::kPinnedBytes, quotas.tenant_pinned_bytes());
  board_.SetQuota(Resource::kHostBytes, quotas.tenant_object_bytes());
  board_.SetQuota(Resource::kCompiles, quotas.tenant_compiles());
  options_.worker.mutable_limits()->set_tenant_sessions(quotas.tenant_sessions());
  options_.worker.mutable_limits()->set_tenant_workers(quotas.tenant_workers());
  *options_.worker.mutable_hidden_paths() = options.worker.hidden_paths();
}

v1::Adapter Adapter::Describe(const Caller& viewer) const {
  v1::Adapter adapter = description_;
  adapter.set_state(groups_.front().status().state());
  const WorkerGroup* last_failed = groups_.front().has_failed() ? &groups_.front() : nullptr;
  for (const WorkerGroup& group : groups_) {
    const TenantId& owner = group.tenant().id();
    // An operator who is no tenant here sees the home tenant's.
    if (group.kind() != WorkerGroup::Kind::kIsolated &&
        (owner.key == viewer.tenant.key || (viewer.is_operator && &group == &groups_.front()))) {
      adapter.set_worker_process(group.status().worker_process());
    }
    if (viewer.Sees(owner) && !groups_.front().has_failed() &&
        (last_failed == nullptr || group.last_failure_time() > last_failed->last_failure_time())) {
      last_failed = &group;
    }
  }
  if (last_failed != nullptr) {
    adapter.set_last_failure(viewer.Sees(last_failed->tenant().id())
                                 ? last_failed->status().last_failure()
                                 : "see the daemon's log");
  }
  for (const Tenant& tenant : std::views::values(tenants_))
    adapter.set_restarts(adapter.restarts() + tenant.restarts);
  return adapter;
}

v1::AdapterLoad Adapter::Load(const Caller& viewer) {
  v1::AdapterLoad all;
  for (const Tenant& tenant : std::views::values(tenants_)) {
    v1::AdapterLoad load = tenant.past;
    load.set_device_bytes(tenant.view_bytes().device);
    load.set_host_bytes(tenant.view_bytes().host);
    uint32_t workers = 0;
    for (WorkerGroup& group : groups_) {
      if (&group.tenant() != &tenant) continue;
      AddLoad(group.Load(), load);
      if (group.status().worker_process() != 0) ++workers;
    }
    AddLoad(load, all);
    if (viewer.Sees(tenant.id())) *all.add_tenants() = DescribeTenant(tenant, load, workers);
  }
  const uint64_t limit_bytes = options_.worker.memory_limit_bytes();
  const uint64_t all_bytes = description_.memory_bytes();
  all.set_device_limit_bytes(limit_bytes != 0 ? std::min(limit_bytes, all_bytes) : all_bytes);
  return all;
}

absl::StatusOr<std::vector<UniqueFd>> Adapter::OpenSession(const v1::SessionSummary& identity,
                                                           const Caller& caller,
                                                           WorkerGroup::LocalClient local,
                                                           Deadline trace_end) {
  if (!HasRoomForSession(nullptr, options_.max_sessions)) {
    return ResourceExhausted("adapter {} has {} sessions, which is the limit (--max-sessions)",
                             name(), options_.max_sessions);
  }
  Tenant& tenant = TenantOf(caller.tenant);
  if (const uint64_t limit = options_.worker.limits().tenant_sessions();
      !HasRoomForSession(&tenant, limit)) {
    return ResourceExhausted("tenant {} may have {} sessions on adapter {} (--max-tenant-sessions)",
                             tenant.id().name, limit, name());
  }
  KILN_ASSIGN_OR_RETURN(WorkerGroup * group, GroupFor(tenant, identity.isolated()));
  if (Clock::now() < trace_end) group->TraceUntil(trace_end);
  return group->OpenSession(identity, caller, std::move(local));
}

Tenant& Adapter::TenantOf(const TenantId& id) {
  return tenants_.try_emplace(id.key, id, tenants_.size() + 1, board_, options_.max_restart_delay)
      .first->second;
}

bool Adapter::HasRoomForSession(const Tenant* tenant, uint64_t limit) {
  auto groups = groups_ | std::views::filter([&](const WorkerGroup& group) {
                  return tenant == nullptr || &group.tenant() == tenant;
                });
  uint64_t count = 0;
  for (const WorkerGroup& group : groups) count += group.session_count();
  return count < limit ||
         (count == limit && std::ranges::any_of(groups, &WorkerGroup::EndClosedSession));
}

absl::StatusOr<WorkerGroup*> Adapter::GroupFor(Tenant& tenant, bool is_isolated) {
  using enum WorkerGroup::Kind;
  uint64_t isolated = 0;
  for (WorkerGroup& group : groups_) {
    if (&group.tenant() != &tenant || IsSpent(group)) continue;
    if (!is_isolated && group.kind() != kIsolated) return &group;
    if (group.kind() == kIsolated && is_isolated) group.EndClosedSession();
    if (group.kind() == kIsolated) isolated += group.session_count();
  }
  if (const uint64_t limit = options_.worker.limits().tenant_workers();
      is_isolated && isolated >= limit) {
    return ResourceExhausted(
        "tenant {} may have {} isolated sessions on adapter {} (--max-tenant-isolated)",
        tenant.id().name, limit, name());
  }
  return AddGroup(tenant, is_isolated ? kIsolated : kTenant);
}

absl::StatusOr<WorkerGroup*> Adapter::AddGroup(Tenant& tenant, WorkerGroup::Kind kind) {
  KILN_ASSIGN_OR_RETURN(Meters meters, Meters::Create());
  KILN_ASSIGN_OR_RETURN(const uint32_t slot, tenant.TakeSlot());
  return &groups_.emplace_back(loop_,
                               WorkerGroup::Place{description_, options_, tenant, kind, slot},
                               std::move(meters), callbacks_);
}

void Adapter::NoteGrowth(Tenant& tenant) const {
  uint64_t bytes = tenant.view_bytes().device;
  for (const WorkerGroup& group : groups_)
    bytes += &group.tenant() == &tenant ? group.device_bytes() : 0;
  tenant.peak_device_bytes = std::max(tenant.peak_device_bytes, bytes);
}

void Adapter::Sweep() {
  // The home group's state is the adapter's, so it finds out whether the device is to blame.
  if (std::ranges::any_of(groups_, &WorkerGroup::has_failed)) groups_.front().Wake();
  groups_.remove_if([](WorkerGroup& group) {
    if (!IsSpent(group) || group.has_lingering_worker()) return false;
    AddLoad(group.Load(), group.tenant().past);
    return true;
  });
}

}  // namespace kiln::front
