#include "client/import/protocol/byte_stream.h"

#include <algorithm>

#include <sys/socket.h>

namespace kiln {
namespace {

constexpr size_t kBufferBytes = 256 << 10;
constexpr std::chrono::milliseconds kCheckInterval(50);

}  // namespace

void ByteStream::Read(std::span<std::byte> bytes) {
  buffer_.resize(kBufferBytes);
  while (!bytes.empty() && status_.ok()) {
    if (unread_.empty()) {
      unread_ = std::span(buffer_).first(Transfer(
          POLLIN, [&] { return recv(socket_, buffer_.data(), buffer_.size(), MSG_DONTWAIT); }));
    }
    const size_t count = std::min(bytes.size(), unread_.size());
    std::ranges::copy(unread_.first(count), bytes.begin());
    unread_ = unread_.subspan(count);
    bytes = bytes.subspan(count);
  }
}

void ByteStream::Write(std::span<const std::byte> bytes) {
  while (!bytes.empty() && status_.ok()) {
    const size_t count = std::min(bytes.size(), kBufferBytes - buffer_.size());
    buffer_.append_range(bytes.first(count));
    bytes = bytes.subspan(count);
    if (buffer_.size() == kBufferBytes) Flush();
  }
}

void ByteStream::Flush() {
  for (std::span rest = buffer_; !rest.empty() && status_.ok();) {
    rest = rest.subspan(Transfer(POLLOUT, [&] {
      return send(socket_, rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    }));
  }
  buffer_.clear();
}

size_t ByteStream::Transfer(short events, const std::function<ssize_t()>& transfer) {
  while (true) {
    if (Clock::now() >= next_check_) {
      if (check_interrupt_) status_ = check_interrupt_();
      if (!status_.ok()) return 0;
      next_check_ = DeadlineIn(kCheckInterval);
    }
    const ssize_t count = transfer();
    if (count > 0) return count;
    if (count == 0 || errno != EAGAIN) {
      status_ = Unavailable("the other side has gone");
      return 0;
    }
    WaitForEvents(socket_, events, next_check_);
  }
}

}  // namespace kiln
