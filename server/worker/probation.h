#pragma once

#include <memory>
#include <vector>

#include "base/poll.h"
#include "server/worker/session.h"

namespace kiln::worker {

// Has the suspects of a fault take turns. While one has work under way, the others' requests stay
// in their rings: so the next fault shows its author, and costs the rest nothing.
class Probation {
 public:
  void Add(const std::shared_ptr<Session>& session, Deadline end) {
    suspects_.push_back({session, end});
  }
  bool empty() const { return suspects_.empty(); }

  // Decides whose requests may be taken. Call it before each round of serving.
  void Advance();

 private:
  struct Suspect {
    std::shared_ptr<Session> session;
    Deadline end;
  };

  // The first has the turn, and the rest follow in order.
  std::vector<Suspect> suspects_;
  Deadline turn_end_;
};

}  // namespace kiln::worker
