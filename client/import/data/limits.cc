#include "client/import/data/limits.h"

namespace kiln {

absl::Status ModelLimit::Check(uint64_t count) const {
  if (count <= most) return absl::OkStatus();
  return InvalidArgument("it has at least {} {}, and the limit is {}", count, unit, most);
}

}  // namespace kiln
