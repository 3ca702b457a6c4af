#pragma once

#include <string>
#include <string_view>

#include "client/cpp/kiln.h"

namespace kiln::soak {

// Opens a session on the daemon's only adapter. If that is the CPU, it was meant.
inline absl::StatusOr<Session> Join(const std::string& address, const std::string& name,
                                    bool shared_memory = true) {
  return Connect({.address = address,
                  .name = name,
                  .shared_memory = shared_memory,
                  .on_warning = [](std::string_view /*warning*/) {}});
}

}  // namespace kiln::soak
