// The back ends that this program has.

#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "backends/driver.h"
#include "kiln/v1/adapters.pb.h"

namespace kiln::worker {

// Fails with the reason if the back end has no adapter on this machine.
absl::StatusOr<v1::ListAdaptersResponse> ListAdapters(std::string_view backend_name);

// With `log_calls`, each call of the driver is logged with its arguments and its result.
absl::StatusOr<std::unique_ptr<backends::Driver>> OpenAdapter(std::string_view backend_name,
                                                              uint32_t ordinal,
                                                              bool log_calls = false);

}  // namespace kiln::worker
