#include "proto/reply_reader.h"

#include <string_view>
#include <utility>

#include "proto/replies.h"

namespace kiln {

std::optional<v1::Reply> ReplyReader::Next() {
  // A notice speaks of what is unanswered, so the answers that came before it go first.
  while (channel_.has_input()) {
    const absl::StatusOr<const Channel::Message*> message = channel_.Receive();
    if (!message.ok()) return FailureThrough(kEveryRequest, message.status());
    if (*message == nullptr) continue;
    v1::Reply reply;
    if (!reply.ParseFromString((*message)->bytes)) {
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
  const bool open = channel_.ReadSocket([this](std::string_view packet) {
    if (v1::Reply notice; notice.ParseFromString(packet)) notices_.push_back(std::move(notice));
  });
  if (!open) notices_.push_back(FailureThrough(kEveryRequest, Unavailable("the daemon has gone")));
  return open;
}

}  // namespace kiln
