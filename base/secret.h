#pragma once

#include <string>

#include <absl/strings/escaping.h>
#include <unistd.h>

#include "base/status.h"

namespace kiln {

// 128 random bits, in hexadecimal.
inline absl::StatusOr<std::string> NewSecret() {
  std::string bytes(16, '\0');
  if (getentropy(bytes.data(), bytes.size()) != 0) return SystemError("cannot make a secret");
  return absl::BytesToHexString(bytes);
}

}  // namespace kiln
