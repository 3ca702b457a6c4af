#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "base/status.h"
#include "server/control/usage_board.h"

namespace kiln::worker {

// A limit on how much of something a session, or a worker's sessions together, may hold.
class Quota {
 public:
  // Gives back what was taken, when its last copy goes. That may be on any thread, and after the
  // quota has gone.
  using Claim = std::shared_ptr<void>;

  // The texts are literals, for errors.
  struct Terms {
    std::string_view holder;
    std::string_view unit;
    std::string_view flag;
    uint64_t limit = 0;
  };

  // Where what is taken is counted with what the adapter's other workers hold.
  struct Wider {
    // It must outlive every claim.
    const UsageAccount& account;
    Resource resource;
    uint64_t adapter_limit = UINT64_MAX;
  };

  // NOLINTNEXTLINE(modernize-pass-by-value): it is passed by value, and has nothing to move.
  explicit Quota(Terms terms, std::optional<Wider> wider = std::nullopt)
      : terms_(terms), wider_(wider) {}

  // For one thread at a time.
  absl::StatusOr<Claim> Take(uint64_t amount = 1) {
    if (const uint64_t held = *held_; amount > terms_.limit - held) {
      return ResourceExhausted("{} has {} {}, and {} more would pass the limit of {} ({})",
                               terms_.holder, held, terms_.unit, amount, terms_.limit, terms_.flag);
    }
    *held_ += amount;
    if (wider_) wider_->account.Add(wider_->resource, amount);
    Claim claim(held_.get(), [held = held_, amount, wider = wider_](void* /*unused*/) {
      *held -= amount;
      if (wider) wider->account.GiveBack(wider->resource, amount);
    });
    if (wider_)
      KILN_RETURN_IF_ERROR(wider_->account.Check(wider_->resource, amount, wider_->adapter_limit));
    return claim;
  }

 private:
  Terms terms_;
  std::optional<Wider> wider_;
  std::shared_ptr<std::atomic<uint64_t>> held_ = std::make_shared<std::atomic<uint64_t>>();
};

}  // namespace kiln::worker
