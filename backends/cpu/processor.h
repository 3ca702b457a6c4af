#pragma once

#include "backends/driver.h"

namespace kiln::backends {

// The host as an adapter. Its compute units are the cores that this process may use.
AdapterInfo DescribeProcessor();

}  // namespace kiln::backends
