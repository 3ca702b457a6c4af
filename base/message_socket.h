#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <google/protobuf/message_lite.h>

#include "base/poll.h"
#include "base/status.h"
#include "base/unique_fd.h"

namespace kiln {

// Two connected Unix sockets of `type`, such as SOCK_STREAM.
absl::StatusOr<std::pair<UniqueFd, UniqueFd>> SocketPair(int type);

// sendmsg(2) and recvmsg(2), with at most MessageSocket::kMaxDescriptors. Neither blocks.
ssize_t SendWithDescriptors(int socket, std::string_view bytes,
                            std::span<const UniqueFd> descriptors);
// Appends to `descriptors`. If some were lost, since too many files are open, the last is empty.
ssize_t ReceiveWithDescriptors(int socket, std::span<char> bytes,
                               std::vector<UniqueFd>& descriptors);

// Protocol buffers, each with a few descriptors, over a Unix stream socket between two of Kiln's
// processes. Once the peer has gone, calls fail with UNAVAILABLE. Not thread-safe.
class MessageSocket {
 public:
  using Message = google::protobuf::MessageLite;

  static constexpr size_t kMaxDescriptors = 4;
  static constexpr uint32_t kMaxMessageBytes = 256 << 20;

  // It refuses to receive a message of over `limit_bytes`.
  explicit MessageSocket(UniqueFd socket, uint32_t limit_bytes = kMaxMessageBytes)
      : socket_(std::move(socket)), limit_bytes_(limit_bytes) {}

  int fd() const { return socket_.get(); }

  // These two block, and fail with DEADLINE_EXCEEDED. What Send wrote arrives even if this process
  // is killed right after.
  absl::Status Send(const Message& message, std::vector<UniqueFd> descriptors = {},
                    Deadline deadline = kNoDeadline);
  absl::StatusOr<std::vector<UniqueFd>> Receive(Message& message, Deadline deadline = kNoDeadline);

  // These three never block, for event loops. Flush returns whether all that was queued has left,
  // and TryReceive whether a whole message has come.
  void Queue(const Message& message, std::vector<UniqueFd> descriptors = {});
  absl::StatusOr<bool> Flush();
  absl::StatusOr<bool> TryReceive(Message& message, std::vector<UniqueFd>& descriptors);

 private:
  // A message behind its length, of which `done` bytes have crossed the socket.
  struct Packet {
    std::string bytes;
    std::vector<UniqueFd> descriptors;
    size_t done = 0;
  };

  // Reads until `incoming_` has `size` bytes, and returns whether it has.
  absl::StatusOr<bool> ReadUpTo(size_t size);

  UniqueFd socket_;
  uint32_t limit_bytes_;
  std::deque<Packet> outgoing_;
  Packet incoming_;
};

}  // namespace kiln
