#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>

#include "server/control/request_log.h"
#include "server/worker/objects/workspace.h"

namespace kiln::worker {

// Ends a session's handles. The next worker must find all that an open request names, so while
// there is one, the front does not hear of the release, which stays open too.
class Releases {
 public:
  // Gives the last open request among some, or 0.
  using FindOpen = std::function<uint64_t(Object::Naming)>;

  Releases(Workspace& workspace, FindOpen find_open)
      : workspace_(workspace), find_open_(std::move(find_open)) {}

  bool empty() const { return put_off_.empty(); }

  // `entry` is the release's own.
  absl::Status Release(uint64_t handle, const RequestLog::Hold& entry);
  // Call it when a request's work has ended, or its reply has left.
  void OnClosed(uint64_t request);
  // For an object that has been given its handle again.
  void Cancel(uint64_t handle) { put_off_.erase(handle); }
  void Clear() { put_off_.clear(); }

 private:
  // Members end in the reverse order, so the release is open until the front has heard of it.
  struct PutOff {
    RequestLog::Hold entry;
    std::shared_ptr<void> leaving;
    SharedObject object;
  };

  Workspace& workspace_;
  FindOpen find_open_;
  // By handle.
  std::map<uint64_t, PutOff> put_off_;
  // Those handles, by the request that each waits for.
  std::multimap<uint64_t, uint64_t> waiting_;
};

}  // namespace kiln::worker
