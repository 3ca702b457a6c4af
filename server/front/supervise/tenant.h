#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "base/poll.h"
#include "kiln/v1/adapters.pb.h"
#include "server/control/usage_board.h"
#include "server/front/supervise/caller.h"
#include "server/front/supervise/restart_policy.h"
#include "server/front/supervise/view_lease.h"

namespace kiln::front {

// What one tenant has on one adapter, apart from its workers, which come and go. It belongs to its
// loop's thread.
class Tenant {
 public:
  // `number` is its own on `board`, which outlives it.
  Tenant(TenantId id, uint32_t number, const UsageBoard& board, RestartPolicy::Delay longest_delay)
      : id_(std::move(id)), number_(number), board_(board), backoff_(longest_delay) {}
  Tenant(const Tenant&) = delete;
  Tenant& operator=(const Tenant&) = delete;

  const TenantId& id() const { return id_; }
  const UsageBoard& board() const { return board_; }
  absl::StatusOr<uint32_t> TakeSlot() const { return board_.TakeSlot(number_); }

  // Each fault stalls the whole device. So one that follows another puts off the start of all the
  // tenant's workers, new ones too, for longer and longer.
  void NoteFault(Clock::time_point now);
  Deadline next_start() const { return next_start_; }

  // Counts what the client of a session that has ended still maps, until it lets go.
  void KeepViews(std::unique_ptr<ViewLease> lease, std::map<uint64_t, ViewLease::Bytes> slabs);
  ViewLease::Bytes view_bytes() const;

  // What its groups that have gone had done.
  v1::AdapterLoad past;
  uint32_t restarts = 0;
  uint64_t peak_device_bytes = 0;

 private:
  void PostViews();

  TenantId id_;
  uint32_t number_;
  const UsageBoard& board_;
  RestartPolicy backoff_;
  Clock::time_point last_fault_;
  Deadline next_start_;
  std::list<std::unique_ptr<ViewLease>> leases_;
  std::optional<uint32_t> views_slot_;
};

}  // namespace kiln::front
