#pragma once

#include "kiln/internal/control.pb.h"

namespace kiln {

// A session's worker and the front each keep its losses, and so must add to them alike.
inline void AddLoss(const internal::LostWork& work, internal::Losses& losses) {
  constexpr int kLossesKept = 64;
  if (work.first_ticket() > work.last_ticket()) return;
  auto& all = *losses.mutable_work();
  // A session that had not been resumed lost its work to the earlier cause.
  if (all.empty() || all.rbegin()->first_ticket() != work.first_ticket()) *all.Add() = work;
  all.rbegin()->set_last_ticket(work.last_ticket());
  if (all.size() > kLossesKept) all.erase(all.begin());
  losses.set_unacknowledged(true);
}

}  // namespace kiln
