#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/status.h"

namespace kiln {

struct LoadOptions {
  // What would change the picture and cannot be read is left out with a warning, and is no error.
  bool allow_losses = false;
  // For URDF: folders that are ROS packages or hold some, which are searched before any other.
  std::vector<std::string> package_paths;
  // For xacro: the values of its arguments, by name.
  std::map<std::string, std::string> xacro_arguments;
  // For xacro and USD: the Python that reads them, by default $KILN_PYTHON or else python3; and
  // folders in which it looks for packages first.
  std::string python;
  std::vector<std::string> python_path;
  // Called about every 50 ms while a file is read. An error ends the load, which returns it.
  std::function<absl::Status()> check_interrupt;
};

}  // namespace kiln
