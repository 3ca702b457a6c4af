#pragma once

#include <functional>

#include "base/status.h"

namespace kiln {

struct LoadOptions {
  // What would change the picture and cannot be read is left out with a warning, and is no error.
  bool allow_losses = false;
  // Called about every 50 ms while a file is read. An error ends the load, which returns it.
  std::function<absl::Status()> check_interrupt;
};

}  // namespace kiln
