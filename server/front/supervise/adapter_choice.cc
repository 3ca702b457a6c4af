#include "server/front/supervise/adapter_choice.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "backends/registry.h"
#include "base/text.h"
#include "proto/adapter_name.h"

namespace kiln::front {
namespace {

std::optional<std::string_view> ValueOf(const v1::ClientDevices& client, const char* name) {
  const auto found = client.environment().find(name);
  if (found == client.environment().end()) return std::nullopt;
  return found->second;
}

// `backend`'s adapters, in the order in which the client's driver would number them.
backends::Devices VisibleAdapters(const v1::ClientDevices& client, std::string_view backend,
                                  std::span<const v1::Adapter> machine) {
  backends::Devices devices;
  for (const v1::Adapter& adapter : machine) {
    if (adapter.backend() == backend) devices.emplace_back(adapter.uuid(), adapter.pci_id());
  }
  const auto filter = backends::FindTraits(backend)->visible_devices;
  return filter != nullptr ? filter(std::bind_front(ValueOf, std::cref(client)), devices) : devices;
}

// Such as "CUDA_VISIBLE_DEVICES='2,3'", for errors; empty if the client sets nothing.
std::string DescribeVisibility(const v1::ClientDevices& client) {
  std::vector<std::string> settings;
  for (const char* name : backends::VisibilityVariables()) {
    if (const auto value = ValueOf(client, name))
      settings.push_back(Format("{}={}", name, Quoted(*value)));
  }
  return absl::StrJoin(settings, ", ");
}

// One of the daemon's adapters that the client sees, under the client's name for it.
struct Seen {
  size_t index = 0;
  std::string name;
};

// Back ends come in the daemon's order, and each one's adapters in the client's. But another's
// driver for the CPU comes after Kiln's own.
std::vector<Seen> SeenBy(const v1::OpenSessionRequest& request, const Candidates& candidates) {
  const auto& adapters = candidates.listing.adapters();
  std::vector<Seen> seen;
  for (int i = 0; i < adapters.size(); ++i) {
    const std::string& backend = adapters[i].backend();
    if (!request.has_client_devices()) {
      seen.emplace_back(i, Format("{}:{}", backend, adapters[i].ordinal()));
    } else if (i == 0 || adapters[i - 1].backend() != backend) {
      const auto devices = VisibleAdapters(request.client_devices(), backend, candidates.machine);
      for (const auto& [ordinal, device] : std::views::enumerate(devices)) {
        const auto owned = std::ranges::find(adapters, device.uuid, &v1::Adapter::uuid);
        if (owned == adapters.end()) continue;
        seen.emplace_back(owned - adapters.begin(), Format("{}:{}", backend, ordinal));
      }
    }
  }
  std::ranges::stable_partition(seen, [&](const Seen& each) {
    const v1::Adapter& adapter = adapters[static_cast<int>(each.index)];
    return adapter.is_gpu() || !backends::FindTraits(adapter.backend())->is_opt_in;
  });
  return seen;
}

absl::Status NoSuchAdapter(const v1::OpenSessionRequest& request, const Candidates& candidates,
                           const std::vector<Seen>& seen) {
  const std::string_view wanted = request.adapter();
  for (const v1::UnavailableBackend& backend : candidates.listing.unavailable_backends()) {
    if (wanted.substr(0, wanted.find(':')) == backend.backend()) {
      return NotFound("there is no adapter {}: {}", Quoted(wanted), backend.reason());
    }
  }
  const backends::Traits* traits = backends::FindTraits(wanted.substr(0, wanted.find(':')));
  if (traits != nullptr && traits->is_opt_in &&
      !std::ranges::contains(candidates.listing.adapters(), traits->name, &v1::Adapter::backend)) {
    return NotFound("there is no adapter {}; start kilnd with `--backends {}`", Quoted(wanted),
                    traits->name);
  }
  if (candidates.listing.adapters().empty()) {
    std::string reasons;
    for (const v1::UnavailableBackend& backend : candidates.listing.unavailable_backends()) {
      reasons += Format("; {}: {}", backend.backend(), backend.reason());
    }
    return NotFound("the daemon has no adapter{}", reasons);
  }
  const std::string settings = DescribeVisibility(request.client_devices());
  return NotFound("there is no adapter {}; {}the daemon has: {}", Quoted(wanted),
                  settings.empty() ? "" : Format("as a client with {} numbers them, ", settings),
                  absl::StrJoin(seen | std::views::transform(&Seen::name), ", "));
}

// Empty if the daemon was told to use nothing but the CPU.
std::string WhyNoGpu(const v1::OpenSessionRequest& request, const Candidates& candidates,
                     const std::vector<Seen>& seen) {
  std::vector<std::string> reasons;
  for (const auto& [index, adapter] : std::views::enumerate(candidates.listing.adapters())) {
    if (!adapter.is_gpu()) continue;
    const auto found = std::ranges::find(seen, index, &Seen::index);
    reasons.push_back(found != seen.end() ? Format("{}: {}", found->name, adapter.last_failure())
                                          : Format("{} is hidden by {}", adapter.uuid(),
                                                   DescribeVisibility(request.client_devices())));
  }
  if (reasons.empty()) {
    for (const v1::UnavailableBackend& backend : candidates.listing.unavailable_backends()) {
      reasons.push_back(Format("{}: {}", backend.backend(), backend.reason()));
    }
  }
  if (reasons.empty()) return "";
  return Format("using the CPU, for want of a GPU ({}); ask for the adapter 'cpu' if that is meant",
                absl::StrJoin(reasons, "; "));
}

}  // namespace

absl::StatusOr<Choice> ChooseAdapter(const v1::OpenSessionRequest& request,
                                     const Candidates& candidates) {
  const std::string& wanted = request.adapter();
  const auto& adapters = candidates.listing.adapters();
  for (const auto& [index, adapter] : std::views::enumerate(adapters)) {
    if (absl::EqualsIgnoreCase(backends::CanonicalUuid(wanted), adapter.uuid()))
      return Choice{static_cast<size_t>(index)};
  }
  const std::vector<Seen> seen = SeenBy(request, candidates);
  std::optional<Choice> troubled;
  for (const auto& [index, name] : seen) {
    const std::string& backend = adapters[index].backend();
    if (!wanted.empty() && wanted != backend && wanted != name) continue;
    if (candidates.working[index]) {
      const bool fell_back = wanted.empty() && !adapters[index].is_gpu();
      return Choice{index, fell_back ? WhyNoGpu(request, candidates, seen) : ""};
    }
    troubled = Choice{index};
  }
  if (troubled) return *troubled;
  return NoSuchAdapter(request, candidates, seen);
}

absl::Status KeepAdapters(std::span<const std::string> names, v1::ListAdaptersResponse& listing) {
  if (names.empty()) return absl::OkStatus();
  const auto fits = [](const std::string& name, const v1::Adapter& adapter) {
    return absl::EqualsIgnoreCase(backends::CanonicalUuid(name), adapter.uuid()) ||
           name == adapter.backend() || name == NameOf(adapter);
  };
  auto& adapters = *listing.mutable_adapters();
  for (const std::string& name : names) {
    if (std::ranges::any_of(adapters, std::bind_front(fits, name))) continue;
    v1::OpenSessionRequest request;
    request.set_adapter(name);
    const Candidates candidates = {.listing = listing};
    return NoSuchAdapter(request, candidates, SeenBy(request, candidates));
  }
  const auto unwanted = [&](const v1::Adapter& adapter) {
    return std::ranges::none_of(names, std::bind_back(fits, adapter));
  };
  adapters.erase(std::ranges::remove_if(adapters, unwanted).begin(), adapters.end());
  return absl::OkStatus();
}

}  // namespace kiln::front
