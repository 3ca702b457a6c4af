#include "server/front/grpc/relay.h"

#include <optional>
#include <utility>

namespace kiln::front {
namespace {

// Lets gRPC take in the next chunk of an upload while the last goes through the ring.
constexpr uint64_t kReadAheadBytes = 2 << 20;

}  // namespace

absl::StatusOr<std::shared_ptr<Relay>> Relay::Create(EventLoop& loop,
                                                     std::vector<UniqueFd> descriptors,
                                                     Callbacks callbacks) {
  KILN_ASSIGN_OR_RETURN(Channel channel,
                        Channel::Open(Channel::Side::kClient, std::move(descriptors)));
  std::shared_ptr<Relay> relay(new Relay(loop, std::move(channel), std::move(callbacks)));
  relay->readable_ = loop.WhileReadable(relay->channel_.socket_fd(), [self = relay.get()] {
    if (!self->replies_.ReadSocket()) self->readable_ = {};
    self->Pump();
  });
  return relay;
}

void Relay::Send(const v1::Request& request) {
  channel_.Queue(request.id(), request);
  sending_ = true;
  spinner_.Restart();
  Pump();
}

void Relay::SetPaused(bool paused) {
  if (std::exchange(paused_, paused) && !paused) Pump();
}

bool Relay::PassOnReply() {
  std::string unparsed;
  std::optional<v1::Reply> reply = replies_.Next(callbacks_.on_reply ? nullptr : &unparsed);
  if (!reply) return false;
  if (callbacks_.on_reply) {
    callbacks_.on_reply(*std::move(reply));
  } else {
    callbacks_.on_unparsed_reply(*std::move(reply), std::move(unparsed));
  }
  return true;
}

void Relay::Pump() {
  if (std::exchange(pumping_, true)) return;  // A callback called; the loop below goes round again.
  // When this copy is the last, a callback has let go of the relay, and must not be called again.
  const std::shared_ptr<Relay> self = shared_from_this();
  while (self.use_count() > 1) {
    if (channel_.Flush()) spinner_.Restart();
    if (sending_ && channel_.queued_bytes() <= kReadAheadBytes) {
      sending_ = false;
      if (callbacks_.on_writable) callbacks_.on_writable();
    } else if (!paused_ && PassOnReply()) {
      spinner_.Restart();
    } else if (spinner_.Turn(Spinner::kBriefly)) {
      channel_.WakeUp();
      next_look_ = loop_.After({}, [this] { Pump(); });
      break;
    } else if (channel_.PrepareToSleep({.message = !paused_, .room = true})) {
      break;
    }
  }
  pumping_ = false;
}

}  // namespace kiln::front
