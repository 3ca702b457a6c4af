#pragma once

#include <filesystem>
#include <functional>
#include <thread>
#include <vector>

#include "kiln/v1/adapters.pb.h"

namespace kiln::front {

// Follows the sessions of the daemons that drain beside this one, until the last has exited. They
// may be of any release, so it asks them as an operator would.
class Predecessors {
 public:
  // `on_listing` gets all of their sessions, several times a second and on another thread.
  Predecessors(std::vector<std::filesystem::path> sockets,
               std::function<void(v1::ListSessionsResponse)> on_listing);

 private:
  std::jthread thread_;
};

}  // namespace kiln::front
