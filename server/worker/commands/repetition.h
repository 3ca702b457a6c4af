#pragma once

#include <map>
#include <set>

#include "server/runtime/accesses.h"
#include "server/worker/commands/steps.h"

namespace kiln::worker {

// Decides whether work that a fault cut off, at any point, is made good by running all of it again
// with the same serials. It is given that work in order.
class Repetition {
 public:
  // These say why not. No kernel of the submission's may be missing.
  absl::Status Add(const Submission& submission);
  absl::Status AddWriteOf(const runtime::Buffer* buffer);

 private:
  absl::Status Add(const Action& action);

  std::set<const runtime::Buffer*> read_;
  std::map<const runtime::Dependency*, uint32_t> runs_;
  bool has_signalled_ = false;
};

// Adds all that a submission reads and writes. No kernel of its may be missing.
absl::Status AddAccesses(const Submission& submission, runtime::Accesses& accesses);

}  // namespace kiln::worker
