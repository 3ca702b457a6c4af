#include "base/format.h"

namespace kiln {

std::string FormatErased(std::string_view format, std::format_args args) {
  return std::vformat(format, args);
}

}  // namespace kiln
