#pragma once

#include "backends/driver.h"

namespace kiln::backends {

// The host as an adapter. Its compute units are the cores that this process may use.
AdapterInfo DescribeProcessor();

// What the host could give without swapping, by the kernel's estimate.
absl::StatusOr<uint64_t> AvailableHostBytes();

}  // namespace kiln::backends
