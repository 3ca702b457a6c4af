#pragma once

#include <string>

#include "base/format.h"
#include "kiln/v1/adapters.pb.h"

namespace kiln {

// Such as "cuda:0", as its daemon numbers it.
inline std::string NameOf(const v1::Adapter& adapter) {
  return Format("{}:{}", adapter.backend(), adapter.ordinal());
}

}  // namespace kiln
