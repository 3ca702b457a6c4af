// The back ends that this program has.

#pragma once

#include <memory>
#include <string_view>

#include "backends/driver.h"
#include "kiln/internal/control.pb.h"
#include "kiln/v1/adapters.pb.h"

namespace kiln::worker {

// Fails with the reason if the back end has no adapter on this machine.
absl::StatusOr<v1::ListAdaptersResponse> ListAdapters(std::string_view backend_name);

// Finds the adapter by its UUID, unless that is empty.
absl::StatusOr<std::unique_ptr<backends::Driver>> OpenAdapter(
    const internal::WorkerOptions& options);

}  // namespace kiln::worker
