#include "server/front/supervise/suspects.h"

#include <algorithm>
#include <ranges>

#include <absl/strings/str_join.h>

namespace kiln::front {
namespace {

// An error must fit a channel's notice, and gRPC's header.
constexpr size_t kMostNamed = 6;
constexpr size_t kMostKernelsNamed = 3;

std::string Listed(const std::vector<std::string>& items, size_t most, std::string_view separator) {
  const std::string first = absl::StrJoin(items | std::views::take(most), separator);
  return items.size() > most ? Format("{}{}{} more", first, separator, items.size() - most) : first;
}

}  // namespace

std::vector<Suspect> SuspectsAmong(const std::vector<Flight>& flights, FaultSite site) {
  const auto runs_kernels = [](const Flight& flight) { return !flight.kernels.empty(); };
  const auto weight = [&](const Flight& flight) {
    return flight.runs_own_kernels ? 2 : runs_kernels(flight) ? 1 : 0;
  };
  int heaviest = 0;
  for (const Flight& flight : flights) heaviest = std::max(heaviest, weight(flight));
  const auto is_suspect = [&](const Flight& flight) {
    if (flight.kind == Flight::Kind::kSubmitted) {
      return site != FaultSite::kOwnCode && weight(flight) == heaviest;
    }
    if (flight.kind == Flight::Kind::kHandling && site == FaultSite::kOtherThread) return false;
    return site != FaultSite::kDevice;
  };
  std::vector<Suspect> suspects;
  for (const Flight& flight : flights) {
    if (!is_suspect(flight)) continue;
    auto suspect = std::ranges::find(suspects, flight.session, &Suspect::session);
    if (suspect == suspects.end()) suspect = suspects.insert(suspect, {flight.session});
    suspect->ran_own_kernels |= flight.runs_own_kernels;
    if (runs_kernels(flight) && !std::ranges::contains(suspect->kernels, flight.kernels)) {
      suspect->kernels.push_back(flight.kernels);
    }
  }
  return suspects;
}

std::string Accuse(const std::vector<Suspect>& suspects,
                   absl::FunctionRef<std::string(uint64_t session)> name_of) {
  std::vector<std::string> names;
  for (const auto& [session, kernels, ran_own_kernels] : suspects) {
    std::string& name = names.emplace_back(name_of(session));
    if (!kernels.empty()) name += Format(" ({})", Listed(kernels, kMostKernelsNamed, " or "));
  }
  if (names.size() == 1) return Format("the fault is that of {}", names.front());
  return Format("the suspects are {}", Listed(names, kMostNamed, " and "));
}

int FaultLedger::NoteFault(const std::vector<Suspect>& suspects, Clock::time_point now,
                           Deadline end) {
  for (auto& [session, account] : accounts_) {
    if (account.probation_end > now) account.probation_end = std::max(account.probation_end, end);
  }
  for (const Suspect& suspect : suspects) {
    Deadline& own_end = accounts_[suspect.session].probation_end;
    own_end = std::max(own_end, end);
  }
  last_culprit_ = suspects.size() == 1 ? std::optional(suspects.front().session) : std::nullopt;
  if (!last_culprit_) return 0;
  Account& account = accounts_[*last_culprit_];
  account.faults = faults(*last_culprit_, now) + 1;
  account.last_fault = now;
  return account.faults;
}

void FaultLedger::Forget(uint64_t session) {
  accounts_.erase(session);
  if (last_culprit_ != session) return;
  for (auto& [other, account] : accounts_) account.probation_end = {};
}

int FaultLedger::faults(uint64_t session, Clock::time_point now) const {
  const auto found = accounts_.find(session);
  if (found == accounts_.end() || now - found->second.last_fault > kMemory) return 0;
  return found->second.faults;
}

Clock::duration FaultLedger::probation_left(uint64_t session, Clock::time_point now) const {
  const auto found = accounts_.find(session);
  return found != accounts_.end() ? std::max(found->second.probation_end, now) - now
                                  : Clock::duration();
}

}  // namespace kiln::front
