#include "server/front/visible_adapters.h"

#include <algorithm>
#include <optional>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "base/text.h"
#include "proto/visibility.h"

namespace kiln::front {
namespace {

using Adapters = std::vector<const v1::Adapter*>;

std::optional<std::string_view> ValueOf(const v1::ClientDevices& client, const char* name) {
  const auto found = client.environment().find(name);
  if (found == client.environment().end()) return std::nullopt;
  return found->second;
}

// `entry` is an index, or the start of one UUID. Null if it names none.
const v1::Adapter* Find(const Adapters& adapters, std::string_view entry) {
  if (size_t index = 0; absl::SimpleAtoi(entry, &index)) {
    return index < adapters.size() ? adapters[index] : nullptr;
  }
  const auto starts_so = [&](const v1::Adapter* adapter) {
    return !entry.empty() && absl::StartsWithIgnoreCase(adapter->uuid(), entry);
  };
  return std::ranges::count_if(adapters, starts_so) == 1
             ? *std::ranges::find_if(adapters, starts_so)
             : nullptr;
}

// As in the drivers, an entry that names nothing ends the list, and a repeated one empties it.
Adapters Filter(Adapters adapters, std::optional<std::string_view> list) {
  if (!list) return adapters;
  Adapters visible;
  for (const std::string_view entry : absl::StrSplit(*list, ',')) {
    const v1::Adapter* adapter = Find(adapters, absl::StripAsciiWhitespace(entry));
    if (adapter == nullptr) break;
    if (std::ranges::contains(visible, adapter)) return {};
    visible.push_back(adapter);
  }
  return visible;
}

Adapters VisibleToCuda(const v1::ClientDevices& client, Adapters adapters) {
  // A container holds only these. Indices there are its host's, which a daemon in it cannot know.
  if (const auto contained = ValueOf(client, "NVIDIA_VISIBLE_DEVICES");
      contained && contained->starts_with("GPU-")) {
    std::erase_if(adapters, [&](const v1::Adapter* adapter) {
      return !absl::StrContainsIgnoreCase(*contained, adapter->uuid());
    });
  }
  if (ValueOf(client, "CUDA_DEVICE_ORDER") == "PCI_BUS_ID") {
    std::ranges::stable_sort(adapters, {}, &v1::Adapter::pci_id);
  }
  return Filter(std::move(adapters), ValueOf(client, "CUDA_VISIBLE_DEVICES"));
}

Adapters VisibleToHip(const v1::ClientDevices& client, Adapters adapters) {
  const auto own = ValueOf(client, "HIP_VISIBLE_DEVICES");
  return Filter(Filter(std::move(adapters), ValueOf(client, "ROCR_VISIBLE_DEVICES")),
                own ? own : ValueOf(client, "CUDA_VISIBLE_DEVICES"));
}

}  // namespace

std::vector<std::string> VisibleAdapters(const v1::ClientDevices& client, std::string_view backend,
                                         std::span<const v1::Adapter> machine) {
  Adapters adapters;
  for (const v1::Adapter& adapter : machine) {
    if (adapter.backend() == backend) adapters.push_back(&adapter);
  }
  if (backend == "cuda") adapters = VisibleToCuda(client, std::move(adapters));
  if (backend == "hip") adapters = VisibleToHip(client, std::move(adapters));
  return adapters | std::views::transform(&v1::Adapter::uuid) | std::ranges::to<std::vector>();
}

std::string DescribeVisibility(const v1::ClientDevices& client) {
  std::vector<std::string> settings;
  for (const char* name : kVisibilityVariables) {
    if (const auto value = ValueOf(client, name))
      settings.push_back(Format("{}={}", name, Quoted(*value)));
  }
  return absl::StrJoin(settings, ", ");
}

}  // namespace kiln::front
