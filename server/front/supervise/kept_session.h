#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/event_loop.h"
#include "base/message_socket.h"
#include "base/unique_fd.h"
#include "kiln/internal/control.pb.h"
#include "server/control/flight_board.h"
#include "server/front/supervise/caller.h"
#include "server/front/supervise/view_lease.h"
#include "wire/channel.h"

namespace kiln::front {

// What the front keeps of one session, so that it outlives its worker: the channel, its open
// requests, and an entry of each object. The entries of slabs hold the descriptors that keep the
// session's data alive.
class KeptSession {
 public:
  KeptSession(v1::SessionSummary identity, Caller caller, ChannelAnchor channel,
              UniqueFd request_log, uint32_t meter_slot)
      : summary_(std::move(identity)),
        caller_(std::move(caller)),
        channel_(std::move(channel)),
        request_log_(std::move(request_log)),
        meter_slot_(meter_slot) {}
  KeptSession(const KeptSession&) = delete;
  KeptSession& operator=(const KeptSession&) = delete;
  ~KeptSession();

  const std::string& name() const { return summary_.name(); }
  const Caller& caller() const { return caller_; }
  // Null unless its client is local.
  std::unique_ptr<ViewLease>& view_lease() { return view_lease_; }
  // By their keys.
  std::map<uint64_t, ViewLease::Bytes> Slabs() const;
  uint32_t meter_slot() const { return meter_slot_; }
  // Its identity, with the memory that it holds.
  const v1::SessionSummary& summary() const { return summary_; }
  bool HasClientLeft() const { return channel_.IsClosed(); }

  // Ends the session when a process does, given its pidfd. The channel's socket cannot show that,
  // since the process's forks keep it open. This object must then stay where it is.
  void EndWithProcess(EventLoop& loop, UniqueFd process);

  void Keep(internal::JournalEntry entry, UniqueFd descriptor);
  void SetHasHandle(uint64_t key, bool has_handle);
  void ChangeHandles(const internal::ToFront::HandleChanges& changes);
  void Forget(uint64_t key);

  // Sends the entry that has the key and the secret of `wanted`, if there is one, and as much of
  // it as `socket` takes without blocking. Its descriptor gives a whole slab away.
  void Show(const internal::JournalEntry& wanted, bool with_descriptor,
            MessageSocket& socket) const;

  // Queues the channel for `worker`, with the entries that come first. On an error, it has queued
  // nothing.
  absl::Status SendTo(MessageSocket& worker, Clock::duration probation);
  // After that, whether the worker lacks some of the others.
  bool has_more_to_send() const { return next_key_to_send_.has_value(); }
  // Queues as many of those as it can restore in a moment.
  void SendMoreTo(MessageSocket& worker);
  void OnAttached();

  // Takes back the handles that the dead worker's unanswered calls gave, and notes how far each
  // open request had come, for the next worker to go on from. See RequestLog::Aftermath.
  absl::Status OnWorkerDeath(internal::Interruption interruption, const LastPoints& points);
  // Fails the calls up to its last ticket.
  void OnLost(const internal::LostWork& work);
  void OnResumed(uint64_t last_lost_ticket);
  // Tells the client why the session ends, and closes the channel, which tells the worker.
  void End(const absl::Status& reason) const;

 private:
  struct Kept {
    internal::JournalEntry entry;
    UniqueFd descriptor;
  };

  void Erase(uint64_t key);
  // Makes the next entry to send the first from `key` on that does not come first.
  void SendNextFrom(uint64_t key);
  void DropDelivered();

  v1::SessionSummary summary_;
  Caller caller_;
  ChannelAnchor channel_;
  UniqueFd request_log_;
  uint32_t meter_slot_;
  std::map<uint64_t, Kept> objects_;
  // The keys of those that come first.
  std::set<uint64_t> first_keys_;
  std::optional<uint64_t> next_key_to_send_;
  // What a worker forgets before it has taken the session on. One that fails to restore the session
  // lets go of all that it had made, which the next worker needs again.
  std::optional<std::vector<uint64_t>> forgotten_while_attaching_;
  // Those whose last message is still to come, by request.
  std::map<uint64_t, internal::ToFront::HandleChanges> unfinished_changes_;
  // Those whose replies the client may not have, in the order of the replies.
  std::deque<internal::ToFront::HandleChanges> undelivered_changes_;
  uint64_t last_key_ = 0;
  internal::Interruption interruption_;
  internal::Losses losses_;
  // See RequestLog::Aftermath.
  uint64_t failed_through_ = 0;
  std::unique_ptr<ViewLease> view_lease_;
  UniqueFd client_process_;
  EventLoop::Watch client_exit_;
};

}  // namespace kiln::front
