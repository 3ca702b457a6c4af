#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "base/status.h"
#include "kiln/v1/device.pb.h"

namespace kiln::front {

// What a daemon can choose from.
struct Candidates {
  // The daemon's own, in order of preference.
  const v1::ListAdaptersResponse& listing;
  // For each of those, whether its last worker started.
  std::span<const bool> working;
  // As VisibleAdapters takes it.
  std::span<const v1::Adapter> machine;
};

struct Choice {
  // In the listing.
  size_t index = 0;
  // See OpenSessionResponse.
  std::string warning;
};

// The first adapter that fits the request and works; or else one that fits, which may yet start.
absl::StatusOr<Choice> ChooseAdapter(const v1::OpenSessionRequest& request,
                                     const Candidates& candidates);

}  // namespace kiln::front
