// Replies that carry errors or bulk data, and those that nobody receives.

#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "base/status.h"
#include "kiln/v1/device.pb.h"
#include "proto/errors.h"
#include "wire/channel.h"

namespace kiln {

// Reply.failed_through, once the session has ended.
inline constexpr uint64_t kEveryRequest = std::numeric_limits<uint64_t>::max();

// Whether the reply may be the only word of earlier work's failure, and so must not be dropped.
inline bool RaisesFailures(const v1::Request& request) {
  return (request.has_wait() && !request.wait().keep_failures()) ||
         (request.has_download() && !request.download().keep_failures()) ||
         request.create_texture().data() != 0 || request.has_create_mesh() ||
         request.has_create_lidar() || request.has_lend_buffer();
}

inline v1::Reply ErrorReply(const absl::Status& error) {
  v1::Reply reply;
  *reply.mutable_error() = ToProto(error);
  return reply;
}

// The answer to every unanswered request up to `last_id`.
inline v1::Reply FailureThrough(uint64_t last_id, const absl::Status& error) {
  v1::Reply reply = ErrorReply(error);
  reply.set_failed_through(last_id);
  return reply;
}

// As Channel::Queue, but a download's data is not copied.
void QueueReply(Channel& channel, uint64_t id, v1::Reply reply);

// The requests that take back all that a call made, for a reply that its caller will never see.
// They have no ids yet. Send one again if IsLostCall, and ignore any other answer: what it names
// may be gone already.
std::vector<v1::Request> RequestsToUndo(const v1::Reply& reply);

// Whether a fault lost the call, and the session goes on.
inline bool IsLostCall(const v1::Reply& reply) {
  return reply.failed_through() != 0 && reply.failed_through() != kEveryRequest;
}

}  // namespace kiln
