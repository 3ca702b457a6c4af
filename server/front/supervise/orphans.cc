#include "server/front/supervise/orphans.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace kiln::front {
namespace {

constexpr std::chrono::milliseconds kOrphanInterval(250);
// A worker takes a moment to hear of a session's end, and may start its work until then.
constexpr std::chrono::seconds kNewsDelay(1);
constexpr std::chrono::milliseconds kHaltInterval(5);
// Others' kernels may be waiting for the orphan's, or be long themselves.
constexpr std::chrono::milliseconds kLongestHalt(50);
constexpr std::chrono::seconds kBetweenHalts(2);

}  // namespace

void Orphans::Add(v1::SessionSummary session) {
  if (orphans_.empty()) timer_ = loop_.After(kOrphanInterval, [this] { Look(); });
  const uint64_t number = session.number();
  orphans_[number] = {std::move(session), Clock::now()};
}

const v1::SessionSummary* Orphans::Find(uint64_t session) const {
  const auto found = orphans_.find(session);
  return found != orphans_.end() ? &found->second.summary : nullptr;
}

void Orphans::Look() {
  const Clock::time_point now = Clock::now();
  const std::vector<Flight> flights = worker_ ? worker_->flights() : std::vector<Flight>();
  std::erase_if(orphans_, [&](const auto& entry) {
    return now - entry.second.end > kNewsDelay &&
           !std::ranges::contains(flights, entry.first, &Flight::session);
  });
  const auto overdue = std::ranges::find_if(flights, [&](const Flight& flight) {
    const auto orphan = orphans_.find(flight.session);
    return orphan != orphans_.end() && !flight.kernels.empty() &&
           now - orphan->second.end >= timeout_;
  });
  if (timeout_.count() == 0 || overdue == flights.end()) {
    if (!orphans_.empty()) timer_ = loop_.After(kOrphanInterval, [this] { Look(); });
    return;
  }
  worker_->SetHalted(true);
  KillWhenHarmless(
      Format("was ended, since {} ran on for {} s after its session {} (--orphan-timeout)",
             overdue->kernels, std::chrono::duration<double>(timeout_).count(), overdue->session),
      now + kLongestHalt);
}

void Orphans::KillWhenHarmless(std::string account, Deadline give_up) {
  timer_ = loop_.After(kHaltInterval, [=, this, account = std::move(account)] {
    const std::vector<Flight> flights = worker_ ? worker_->flights() : std::vector<Flight>();
    const auto is_orphan = [this](const Flight& flight) {
      return orphans_.contains(flight.session);
    };
    const bool is_harmless = std::ranges::all_of(flights, [&](const Flight& flight) {
      return is_orphan(flight) || flight.kind != Flight::Kind::kSubmitted;
    });
    const bool runs_on = std::ranges::any_of(flights, is_orphan);
    if (runs_on && !is_harmless && Clock::now() < give_up)
      return KillWhenHarmless(account, give_up);
    if (runs_on && is_harmless) {
      worker_->Kill(Worker::Death::Kind::kIntended, account);
    } else if (worker_) {
      worker_->SetHalted(false);
    }
    timer_ = loop_.After(kBetweenHalts, [this] { Look(); });
  });
}

}  // namespace kiln::front
