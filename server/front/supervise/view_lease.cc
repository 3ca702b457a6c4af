#include "server/front/supervise/view_lease.h"

#include <cerrno>
#include <ranges>
#include <utility>

#include <sys/socket.h>

#include "wire/view_notice.h"

namespace kiln::front {
namespace {

// More than a session has slabs, or a socket holds notices.
constexpr size_t kMostViewNotices = 1 << 16;

}  // namespace

ViewLease::ViewLease(EventLoop& loop, UniqueFd socket) : socket_(std::move(socket)) {
  int type = 0;
  socklen_t size = sizeof type;
  if (getsockopt(socket_.get(), SOL_SOCKET, SO_TYPE, &type, &size) != 0 || type != SOCK_SEQPACKET) {
    socket_ = {};
    return;
  }
  readable_ = loop.WhileReadable(socket_.get(), [this] {
    const size_t before = outliving_.size();
    ReadNotice();
    if (outliving_.size() == before) return;
    const auto on_shrink = on_shrink_;  // It may destroy the lease.
    on_shrink();
  });
}

bool ViewLease::ReadNotice() {
  ViewNotice notice;
  const ssize_t size = recv(socket_.get(), &notice, sizeof notice, MSG_DONTWAIT);
  if (size < 0 && errno == EAGAIN) return false;
  if (size != sizeof notice) {
    readable_ = {};
    socket_ = {};
    mapped_.clear();
    outliving_.clear();
    return false;
  }
  if (notice.is_mapped == 0) {
    mapped_.erase(notice.slab);
    outliving_.erase(notice.slab);
  } else if (mapped_.size() < kMostViewNotices) {
    mapped_.insert(notice.slab);
  }
  return true;
}

void ViewLease::Outlive(std::map<uint64_t, Bytes> slabs, std::function<void()> on_shrink) {
  for (size_t read = 0; read < kMostViewNotices && ReadNotice(); ++read) {
  }
  std::erase_if(slabs, [this](const auto& slab) { return !mapped_.contains(slab.first); });
  outliving_ = std::move(slabs);
  on_shrink_ = std::move(on_shrink);
}

ViewLease::Bytes ViewLease::bytes() const {
  Bytes sum;
  for (const Bytes& slab : std::views::values(outliving_)) {
    sum.device += slab.device;
    sum.host += slab.host;
  }
  return sum;
}

}  // namespace kiln::front
