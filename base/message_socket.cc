#include "base/message_socket.h"

#include <array>
#include <cstring>

#include <absl/log/absl_check.h>
#include <sys/socket.h>

namespace kiln {
namespace {

using Length = uint32_t;

struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(MessageSocket::kMaxDescriptors * sizeof(int))> bytes = {};
};

absl::Status PeerGone() { return Unavailable("the other process closed its socket"); }

}  // namespace

absl::StatusOr<std::pair<UniqueFd, UniqueFd>> SocketPair(int type) {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemError("cannot make a socket pair");
  }
  return std::pair(UniqueFd(ends[0]), UniqueFd(ends[1]));
}

ssize_t SendWithDescriptors(int socket, std::string_view bytes,
                            std::span<const UniqueFd> descriptors) {
  iovec data = {const_cast<char*>(bytes.data()), bytes.size()};
  msghdr header = {.msg_iov = &data, .msg_iovlen = 1};
  ControlBuffer control;
  if (!descriptors.empty()) {
    const size_t size = descriptors.size() * sizeof(int);
    header.msg_control = control.bytes.data();
    header.msg_controllen = CMSG_SPACE(size);
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_len = CMSG_LEN(size);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    auto* numbers = reinterpret_cast<int*>(CMSG_DATA(rights));
    for (const UniqueFd& descriptor : descriptors) *numbers++ = descriptor.get();
  }
  return sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL);
}

ssize_t ReceiveWithDescriptors(int socket, std::span<char> bytes,
                               std::vector<UniqueFd>& descriptors) {
  iovec data = {bytes.data(), bytes.size()};
  ControlBuffer control;
  msghdr header = {.msg_iov = &data,
                   .msg_iovlen = 1,
                   .msg_control = control.bytes.data(),
                   .msg_controllen = control.bytes.size()};
  const ssize_t received = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (received < 0) return received;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&header); rights != nullptr) {
    const auto* numbers = reinterpret_cast<const int*>(CMSG_DATA(rights));
    for (size_t i = 0; i < (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int); ++i) {
      descriptors.emplace_back(numbers[i]);
    }
  }
  if ((header.msg_flags & MSG_CTRUNC) != 0) descriptors.emplace_back();
  return received;
}

absl::Status MessageSocket::Send(const Message& message, std::vector<UniqueFd> descriptors,
                                 Deadline deadline) {
  Queue(message, std::move(descriptors));
  do {
    KILN_ASSIGN_OR_RETURN(const bool flushed, Flush());
    if (flushed) return absl::OkStatus();
  } while (WaitForEvents(fd(), POLLOUT, deadline));
  return DeadlineExceeded("the other process did not read in time");
}

absl::StatusOr<std::vector<UniqueFd>> MessageSocket::Receive(Message& message, Deadline deadline) {
  std::vector<UniqueFd> descriptors;
  do {
    KILN_ASSIGN_OR_RETURN(const bool received, TryReceive(message, descriptors));
    if (received) return descriptors;
  } while (WaitForEvents(fd(), POLLIN, deadline));
  return DeadlineExceeded("the other process did not answer in time");
}

void MessageSocket::Queue(const Message& message, std::vector<UniqueFd> descriptors) {
  ABSL_CHECK_LE(descriptors.size(), kMaxDescriptors);
  const auto length = static_cast<Length>(message.ByteSizeLong());
  std::string bytes(reinterpret_cast<const char*>(&length), sizeof length);
  message.AppendToString(&bytes);
  outgoing_.push_back({.bytes = std::move(bytes), .descriptors = std::move(descriptors)});
}

absl::StatusOr<bool> MessageSocket::Flush() {
  while (!outgoing_.empty()) {
    Packet& packet = outgoing_.front();
    const ssize_t sent = SendWithDescriptors(
        fd(), std::string_view(packet.bytes).substr(packet.done), packet.descriptors);
    if (sent < 0 && errno == EAGAIN) return false;
    if (sent < 0) return errno == EPIPE ? PeerGone() : SystemError("cannot send a message");
    packet.descriptors.clear();
    packet.done += sent;
    if (packet.done == packet.bytes.size()) outgoing_.pop_front();
  }
  return true;
}

absl::StatusOr<bool> MessageSocket::TryReceive(Message& message,
                                               std::vector<UniqueFd>& descriptors) {
  KILN_ASSIGN_OR_RETURN(const bool has_length, ReadUpTo(sizeof(Length)));
  if (!has_length) return false;
  Length length = 0;
  std::memcpy(&length, incoming_.bytes.data(), sizeof length);
  if (length > limit_bytes_) {
    return ResourceExhausted("a message of {} bytes exceeds {}", length, limit_bytes_);
  }
  KILN_ASSIGN_OR_RETURN(const bool whole, ReadUpTo(sizeof length + length));
  if (!whole) return false;

  Packet packet = std::exchange(incoming_, {});
  if (!message.ParseFromString(std::string_view(packet.bytes).substr(sizeof length))) {
    return InvalidArgument("a message of {} bytes is no {}", length, message.GetTypeName());
  }
  descriptors = std::move(packet.descriptors);
  return true;
}

absl::StatusOr<bool> MessageSocket::ReadUpTo(size_t size) {
  while (incoming_.done < size) {
    incoming_.bytes.resize(size);
    std::vector<UniqueFd>& descriptors = incoming_.descriptors;
    const ssize_t received = ReceiveWithDescriptors(
        fd(), std::span(incoming_.bytes).subspan(incoming_.done), descriptors);
    if (received < 0 && errno == EAGAIN) return false;
    if (received == 0 || (received < 0 && errno == ECONNRESET)) return PeerGone();
    if (received < 0) return SystemError("cannot receive a message");
    incoming_.done += received;
    if (descriptors.size() > kMaxDescriptors || (!descriptors.empty() && !descriptors.back())) {
      return ResourceExhausted("a message lost descriptors: too many files are open");
    }
  }
  return true;
}

}  // namespace kiln
