// One session's link to its worker: a ring each way in sealed shared memory, and a socket that
// wakes a sleeping end and shows when the other has gone.
//
// A channel outlives its worker, because the front holds a ChannelAnchor. Requests that a dead
// worker had not taken wait in the ring for the next one.

#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <absl/functional/function_ref.h>
#include <google/protobuf/message_lite.h>

#include "base/shared_memory.h"
#include "base/status.h"
#include "base/unique_fd.h"
#include "proto/wire_limits.h"
#include "wire/ring.h"

namespace kiln {

// Changes with the layout of the shared memory, or the meaning of what it holds.
inline constexpr uint32_t kChannelVersion = 4;

// The front puts an envelope around what gRPC let through.
inline constexpr uint64_t kMaxChannelMessageBytes = kMaxMessageBytes + 1024;

struct ChannelMemory;

// One end of a channel. Nothing here blocks. One thread may send while another receives and sleeps.
class Channel {
 public:
  enum class Side : uint8_t { kClient, kWorker };

  struct Message {
    uint64_t id = 0;
    std::string bytes;
  };

  // What a sleeping end wants to be woken for.
  struct Interest {
    bool message = false;
    bool room = false;
  };

  // What the worker has posted of a ticket, which spares its client a request.
  enum class Verdict : uint8_t {
    kPending,
    // A wait would say that it is done, and no more.
    kSucceeded,
    // It failed, was timed, or is too old.
    kAskTheWorker,
  };

  // What a worker leaves for the next about an event. The client can falsify it, which harms only
  // its own session.
  struct EventSlot {
    std::atomic<uint64_t> event;
    std::atomic<uint64_t> ticket;
  };

  // How a ticket ended.
  enum class Ending : uint8_t {
    // ABORTED refused it, so it counts as lost.
    kRefused,
    // It is over, but a wait has more to say.
    kOver,
    kSucceeded,
  };

  // What has come over the socket.
  struct Packet {
    // What ChannelAnchor::Notify sent; or with a descriptor, nothing.
    std::string_view notice;
    UniqueFd descriptor;
    // The request that the descriptor answers.
    uint64_t id = 0;
  };

  // `descriptors` are the memory and this side's socket.
  static absl::StatusOr<Channel> Open(Side side, std::vector<UniqueFd> descriptors);

  // Ids that a client sends must rise.
  void Queue(uint64_t id, const google::protobuf::MessageLite& message);
  // The same for a message that is encoded already, in two parts that are not copied to join them.
  void Queue(uint64_t id, std::string head, std::string tail);
  // Queue and then Flush, but quicker for a small message.
  void Send(uint64_t id, const google::protobuf::MessageLite& message);
  // Moves queued messages into the ring, and returns whether any bytes moved.
  bool Flush();
  uint64_t queued_bytes() const { return queued_bytes_; }
  // Where the last message that was queued will end, in bytes since the ring's start.
  uint64_t queued_end() const { return queued_end_; }
  // The same for what has gone into the ring.
  uint64_t sent_end() const { return writer_.written(); }

  // Whether Receive would find anything, if only a part of a message.
  bool has_input() const { return !reader_.empty(); }
  // Where the input that has been sent ends, and how far it has been received, since the start.
  uint64_t input_end() const { return reader_.end(); }
  uint64_t input_position() const { return reader_.position(); }
  // The next whole message, which is valid until the next call; null if there is none yet.
  absl::StatusOr<const Message*> Receive();
  // The bytes of the message that Receive has just given. A large one's are not copied.
  std::string TakeBytes();
  // For one who keeps messages in memory of its own, in place of those two.
  const RingReader& input() const { return reader_; }
  void MoveInputTo(uint64_t position);

  // Asks the other end to make socket_fd() readable when there is something of `interest`. Returns
  // false if there already is. Only the sending thread may be interested in room.
  bool PrepareToSleep(Interest interest);
  void WakeUp();
  int socket_fd() const { return socket_.get(); }
  // A copy of the socket hangs up when the channel ends, and serves for WakePeer.
  absl::StatusOr<UniqueFd> CopySocket() const { return socket_.Duplicate(); }
  // Has the other end look at its session, whatever it is interested in.
  static void WakePeer(const UniqueFd& socket);
  // Reads a few packets from the socket. False if the other end has gone.
  bool ReadSocket(absl::FunctionRef<void(Packet)> on_packet);

  // For the client, on any thread.
  Verdict VerdictOn(uint64_t ticket) const;
  // Whether the ticket is known to have ended, other than by a refusal.
  bool IsOver(uint64_t ticket) const;
  // No request up to this one has unfinished work, or a failure that is still to be raised.
  uint64_t finished() const;
  // How many workers have died under the session.
  uint64_t worker_deaths() const;

  // For the worker.
  void SetFinished(uint64_t id);
  void PostVerdict(uint64_t ticket, Ending ending);
  std::span<EventSlot> event_slots();
  // Whether the worker has printed text that no reply has taken, for the next worker to know.
  bool holds_text() const;
  void SetHoldsText(bool holds);
  // Send it before the reply to `id`, so that it is there when that arrives.
  absl::Status SendDescriptor(uint64_t id, const UniqueFd& descriptor);

 private:
  // Of a message that is queued.
  struct Part {
    uint64_t id = 0;
    std::string bytes;
    bool is_first = true;
    bool is_last = true;
  };

  Channel(Side side, Mapping mapping, UniqueFd socket);

  ChannelMemory& memory() const;
  void QueuePart(Part part);
  uint32_t NextPayloadBytes() const;
  void WakePeerFor(uint32_t reason);

  Side side_;
  Mapping mapping_;
  UniqueFd socket_;

  RingWriter writer_;
  std::deque<Part> queued_;
  uint64_t queued_bytes_ = 0;
  uint64_t queued_end_ = 0;
  size_t front_bytes_sent_ = 0;

  RingReader reader_;
  Message incoming_;
};

// The front's hold on the worker's side of a channel. The client sees the channel close only when
// this and the worker's end are both gone.
class ChannelAnchor {
 public:
  // Makes a channel. `client_descriptors` gets what the client's Channel::Open takes.
  static absl::StatusOr<ChannelAnchor> Create(std::vector<UniqueFd>& client_descriptors);

  // What a worker's Channel::Open takes.
  absl::StatusOr<std::vector<UniqueFd>> WorkerDescriptors() const;

  // As in Channel. The client can falsify this, which harms only its own session.
  uint64_t finished() const;
  // The same goes for this. A reply has reached the client if its Channel::queued_end is no
  // greater.
  uint64_t replies_end() const;

  // Also wakes a client whom the worker did not live to wake.
  void CountWorkerDeath() const;

  // Sends a short message to the client, past the ring, which may be full.
  void Notify(const google::protobuf::MessageLite& notice) const;

  // Whether the client has closed its end, which the worker may not have seen yet.
  bool IsClosed() const;
  // Has both ends see the channel close, whoever else still holds its sockets.
  void Close() const;

 private:
  ChannelAnchor(UniqueFd memory, Mapping mapping, UniqueFd socket)
      : memory_(std::move(memory)), mapping_(std::move(mapping)), socket_(std::move(socket)) {}

  UniqueFd memory_;
  Mapping mapping_;
  UniqueFd socket_;
};

}  // namespace kiln
