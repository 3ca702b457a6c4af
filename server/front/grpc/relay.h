#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/event_loop.h"
#include "base/spin.h"
#include "kiln/v1/device.pb.h"
#include "wire/channel.h"
#include "wire/reply_reader.h"

namespace kiln::front {

// The client's end of a channel, held for a client that speaks gRPC. Destroying it ends the
// session. It belongs to its loop's thread, and its callbacks may destroy it.
class Relay : public std::enable_shared_from_this<Relay> {
 public:
  struct Callbacks {
    std::function<void(v1::Reply)> on_reply;
    // In place of the above, for one who only passes replies on. It gets the two parts that
    // ReplyReader::Next gives.
    std::function<void(v1::Reply, std::string unparsed)> on_unparsed_reply;
    // Optional. Is called once after each Send, when little is left that has not gone into the
    // ring.
    std::function<void()> on_writable;
  };

  static absl::StatusOr<std::shared_ptr<Relay>> Create(EventLoop& loop,
                                                       std::vector<UniqueFd> descriptors,
                                                       Callbacks callbacks);

  void Send(const v1::Request& request);
  // While paused it takes no replies, so that a slow reader holds up only its own session.
  void SetPaused(bool paused);

  uint64_t unsent_bytes() const { return channel_.queued_bytes(); }

 private:
  Relay(EventLoop& loop, Channel channel, Callbacks callbacks)
      : loop_(loop), channel_(std::move(channel)), callbacks_(std::move(callbacks)) {}

  void Pump();
  // Returns whether there was one.
  bool PassOnReply();

  EventLoop& loop_;
  Channel channel_;
  ReplyReader replies_{channel_};
  Callbacks callbacks_;
  EventLoop::Watch readable_;
  EventLoop::Watch next_look_;
  Spinner spinner_;
  bool paused_ = false;
  bool sending_ = false;
  bool pumping_ = false;
};

}  // namespace kiln::front
