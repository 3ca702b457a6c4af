#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>

#include "base/event_loop.h"
#include "base/unique_fd.h"

namespace kiln::front {

// The front's end of the socket on which a local client says which of its session's slabs it has
// mapped; see wire/view_notice.h. Those stay in memory after the session, and so go on counting. It
// belongs to its loop's thread.
class ViewLease {
 public:
  struct Bytes {
    uint64_t device = 0;
    uint64_t host = 0;
  };

  // `socket` may be anything that a client has sent.
  ViewLease(EventLoop& loop, UniqueFd socket);
  ViewLease(const ViewLease&) = delete;
  ViewLease& operator=(const ViewLease&) = delete;

  // At the session's end, with its slabs by their keys. From then on, `on_shrink` is called when
  // the client lets go of any, and may destroy this.
  void Outlive(std::map<uint64_t, Bytes> slabs, std::function<void()> on_shrink);
  // After that: those that are still mapped.
  Bytes bytes() const;
  bool empty() const { return outliving_.empty(); }

 private:
  // Returns whether there was a notice.
  bool ReadNotice();

  UniqueFd socket_;
  EventLoop::Watch readable_;
  std::set<uint64_t> mapped_;
  std::map<uint64_t, Bytes> outliving_;
  std::function<void()> on_shrink_;
};

}  // namespace kiln::front
