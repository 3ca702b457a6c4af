#include "wire/reply_reader.h"

#include <utility>

#include "base/poll.h"
#include "wire/replies.h"

namespace kiln {

std::optional<v1::Reply> ReplyReader::Next(std::string* unparsed) {
  // A notice speaks of what is unanswered, so the answers that came before it go first.
  while (channel_.has_input()) {
    const absl::StatusOr<const Channel::Message*> message = channel_.Receive();
    if (!message.ok()) return FailureThrough(kEveryRequest, message.status());
    if (*message == nullptr) continue;
    v1::Reply reply;
    if (unparsed != nullptr) {
      *unparsed = channel_.TakeBytes();
    } else if (!reply.ParseFromString((*message)->bytes)) {
      reply = ErrorReply(Internal("the worker's reply does not parse"));
    }
    reply.set_id((*message)->id);
    return reply;
  }
  if (notices_.empty()) return std::nullopt;
  v1::Reply notice = std::move(notices_.front());
  notices_.pop_front();
  return notice;
}

bool ReplyReader::ReadSocket() {
  const bool open = channel_.ReadSocket([this](Channel::Packet packet) {
    if (packet.id != 0) {
      descriptors_[packet.id] = std::move(packet.descriptor);
    } else if (v1::Reply notice; notice.ParseFromString(packet.notice)) {
      notices_.push_back(std::move(notice));
    }
  });
  if (!open) notices_.push_back(FailureThrough(kEveryRequest, Unavailable("the daemon has gone")));
  return open;
}

UniqueFd ReplyReader::TakeDescriptor(uint64_t id) {
  while (!descriptors_.contains(id) && WaitForEvents(channel_.socket_fd(), POLLIN, Deadline()) &&
         ReadSocket()) {
  }
  auto entry = descriptors_.extract(id);
  return entry ? std::move(entry.mapped()) : UniqueFd();
}

}  // namespace kiln
