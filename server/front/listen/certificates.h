#pragma once

#include <string>

#include "base/status.h"
#include "server/front/listen/access.h"

namespace kiln::front {

// Names the flag whose file is wrong. gRPC would notice only as it takes its ports, which for a
// standby is after the old daemon has given them up.
absl::Status CheckTls(const Access::Tls& tls);

// Whether one of `authorities` vouches for the first of `chain`, by way of the rest. Both are in
// PEM. Dates are not checked: a session may outlast the certificate that opened it.
bool IsSignedBy(const std::string& authorities, const std::string& chain);

}  // namespace kiln::front
