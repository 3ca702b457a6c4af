#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/event_loop.h"
#include "base/message_socket.h"
#include "base/unique_fd.h"
#include "kiln/internal/control.pb.h"
#include "proto/channel.h"

namespace kiln::front {

// What the front keeps of one session, so that it outlives its worker: the channel, and a record of
// each object. The records of slabs hold the descriptors that keep the session's data alive.
class SessionRecord {
 public:
  SessionRecord(uint64_t number, ChannelAnchor channel)
      : number_(number), channel_(std::move(channel)) {}

  // Ends the session when a process does, given its pidfd. The channel's socket cannot show that,
  // since the process's forks keep it open. This object must then stay where it is.
  void EndWithProcess(EventLoop& loop, UniqueFd process);

  void Keep(internal::Record record, UniqueFd descriptor);
  void SetHasHandle(uint64_t key, bool has_handle);
  void Forget(uint64_t key) { objects_.erase(key); }

  // Sends one record if there is such, and as much of it as `socket` takes without blocking.
  void Show(uint64_t key, MessageSocket& socket) const;

  // Queues all that `worker` needs to take the session on.
  absl::Status HandTo(MessageSocket& worker) const;

  // Fails the calls that the dead worker had taken, and notes what work it took with it.
  void OnWorkerDeath(const std::string& cause);
  void OnResumed(uint64_t last_lost_ticket);
  // Tells the client why the session is about to end.
  void NotifyEnd(const absl::Status& reason) const;

 private:
  struct Kept {
    internal::Record record;
    UniqueFd descriptor;
  };

  uint64_t number_;
  ChannelAnchor channel_;
  std::map<uint64_t, Kept> objects_;
  uint64_t last_key_ = 0;
  internal::Losses losses_;
  UniqueFd client_process_;
  EventLoop::Watch client_exit_;
};

}  // namespace kiln::front
