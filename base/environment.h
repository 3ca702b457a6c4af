#pragma once

#include <cstdlib>
#include <string>

namespace kiln {

// Empty if the variable is not set, so that setting it to nothing is the same.
inline std::string EnvironmentValue(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace kiln
