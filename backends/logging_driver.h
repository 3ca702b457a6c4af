#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "backends/driver.h"

namespace kiln::backends {

// Passes each call on to `driver`, and then gives `log` a line with its arguments and its result.
// `log` runs on the caller's thread, so two may run at once.
std::unique_ptr<Driver> WithCallLog(std::unique_ptr<Driver> driver,
                                    std::function<void(std::string_view line)> log);

}  // namespace kiln::backends
