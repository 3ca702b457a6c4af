#include "wire/channel.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <utility>

#include <sys/socket.h>

#include "base/byte_range.h"
#include "base/message_socket.h"
#include "base/poll.h"

namespace kiln {

constexpr uint64_t kVerdicts = 512;
constexpr uint64_t kEventSlots = 1 << 18;

// All zero is its first state. Access to the ends is sequentially consistent, which sleeping needs:
// an end stores its wish and then looks at the ring, while the other does the reverse.
struct ChannelMemory {
  struct End {
    // Why this end wants to be woken; 0 while it is awake.
    alignas(64) std::atomic<uint32_t> wake_for;
    RingMemory outgoing;
  };

  std::array<End, 2> ends;  // By Channel::Side.
  alignas(64) uint64_t reserved;
  std::atomic<uint64_t> finished;
  std::atomic<uint32_t> holds_text;
  // On a line of its own, since every submission reads it.
  alignas(64) std::atomic<uint64_t> worker_deaths;
  // By ticket, round and round. See VerdictWord.
  alignas(64) std::array<std::atomic<uint64_t>, kVerdicts> verdicts;
  // Only the pages that are used take memory.
  std::array<Channel::EventSlot, kEventSlots> event_slots;

  End& own(Channel::Side side) { return ends[std::to_underlying(side)]; }
  End& peer(Channel::Side side) { return ends[1 - std::to_underlying(side)]; }
};

namespace {

constexpr uint32_t kWakeForMessage = 1;
constexpr uint32_t kWakeForRoom = 2;

// No protocol buffer starts with a zero byte. With a descriptor, a request's id follows it.
constexpr std::string_view kWakeUp("\0", 1);
constexpr size_t kMaxNoticeBytes = 8192;
// Bounds the time that a client can take by flooding its socket.
constexpr int kMaxPacketsPerRead = 16;

ChannelMemory& MemoryIn(const Mapping& mapping) {
  return *reinterpret_cast<ChannelMemory*>(mapping.data());
}

uint64_t VerdictWord(uint64_t ticket, Channel::Ending ending) {
  return (ticket * 4) + std::to_underlying(ending);
}

// A full socket already wakes its reader, and a closed one has none, so failure does not matter.
void SendPacket(const UniqueFd& socket, std::string_view packet) {
  send(socket.get(), packet.data(), packet.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace

absl::StatusOr<Channel> Channel::Open(Side side, std::vector<UniqueFd> descriptors) {
  if (descriptors.size() != 2) {
    return Internal("a channel came with {} descriptors, not 2", descriptors.size());
  }
  KILN_ASSIGN_OR_RETURN(Mapping mapping, Mapping::Of(descriptors[0]));
  if (mapping.size_bytes() != sizeof(ChannelMemory)) {
    return Internal("a channel has {} bytes, not {}", mapping.size_bytes(), sizeof(ChannelMemory));
  }
  return Channel(side, std::move(mapping), std::move(descriptors[1]));
}

Channel::Channel(Side side, Mapping mapping, UniqueFd socket)
    : side_(side),
      mapping_(std::move(mapping)),
      socket_(std::move(socket)),
      writer_(memory().own(side).outgoing),
      reader_(memory().peer(side).outgoing) {}

ChannelMemory& Channel::memory() const { return MemoryIn(mapping_); }

void Channel::Queue(uint64_t id, const google::protobuf::MessageLite& message) {
  QueuePart({.id = id, .bytes = message.SerializeAsString()});
}

void Channel::Queue(uint64_t id, std::string head, std::string tail) {
  QueuePart({.id = id, .bytes = std::move(head), .is_last = false});
  QueuePart({.id = id, .bytes = std::move(tail), .is_first = false});
}

void Channel::QueuePart(Part part) {
  const uint64_t size = queued_.emplace_back(std::move(part)).bytes.size();
  const uint64_t frames =
      std::max<uint64_t>(DivideRoundingUp(size, FrameHeader::kMaxPayloadBytes), 1);
  queued_bytes_ += size;
  queued_end_ = std::max(queued_end_, writer_.written()) + size + (frames * sizeof(FrameHeader));
}

void Channel::Send(uint64_t id, const google::protobuf::MessageLite& message) {
  std::array<uint8_t, 1024> bytes;
  const size_t size = message.ByteSizeLong();
  if (!queued_.empty() || size > bytes.size() || !writer_.HasRoom(size)) {
    Queue(id, message);
    Flush();
    return;
  }
  message.SerializeWithCachedSizesToArray(bytes.data());
  writer_.Write(
      {.message_id = id, .payload_bytes = static_cast<uint32_t>(size), .is_first = 1, .is_last = 1},
      {reinterpret_cast<const char*>(bytes.data()), size});
  WakePeerFor(kWakeForMessage);
}

uint32_t Channel::NextPayloadBytes() const {
  return std::min<size_t>(queued_.front().bytes.size() - front_bytes_sent_,
                          FrameHeader::kMaxPayloadBytes);
}

bool Channel::Flush() {
  bool moved = false;
  while (!queued_.empty() && writer_.HasRoom(NextPayloadBytes())) {
    const Part& part = queued_.front();
    const uint32_t size = NextPayloadBytes();
    const bool ends_part = front_bytes_sent_ + size == part.bytes.size();
    writer_.Write({.message_id = part.id,
                   .payload_bytes = size,
                   .is_first = part.is_first && front_bytes_sent_ == 0,
                   .is_last = part.is_last && ends_part},
                  std::string_view(part.bytes).substr(front_bytes_sent_, size));
    WakePeerFor(kWakeForMessage);
    queued_bytes_ -= size;
    front_bytes_sent_ = ends_part ? 0 : front_bytes_sent_ + size;
    if (ends_part) queued_.pop_front();
    moved = true;
  }
  return moved;
}

absl::StatusOr<const Channel::Message*> Channel::Receive() {
  // One frame a call, so that no sender can keep the receiver here.
  if (reader_.empty()) return nullptr;
  KILN_ASSIGN_OR_RETURN(const FrameHeader frame, reader_.Peek());
  if (frame.is_first != 0) {
    // This drops what a dead worker left half sent.
    incoming_.id = frame.message_id;
    incoming_.bytes.clear();
  }
  for (const std::string_view run : reader_.Payload(frame)) incoming_.bytes.append(run);
  MoveInputTo(reader_.position() + frame.size_bytes());

  if (incoming_.bytes.size() > kMaxChannelMessageBytes) {
    return ResourceExhausted("a message exceeds {} bytes", kMaxMessageBytes);
  }
  return frame.is_last != 0 ? &incoming_ : nullptr;
}

void Channel::MoveInputTo(uint64_t position) {
  reader_.MoveTo(position);
  WakePeerFor(kWakeForRoom);
}

std::string Channel::TakeBytes() {
  if (incoming_.bytes.size() <= FrameHeader::kMaxPayloadBytes) return incoming_.bytes;
  // The next is most likely as large, and would be copied each time that it outgrew its string.
  std::string next;
  next.reserve(incoming_.bytes.size());
  return std::exchange(incoming_.bytes, std::move(next));
}

bool Channel::PrepareToSleep(Interest interest) {
  const bool wants_room = interest.room && !queued_.empty();
  memory().own(side_).wake_for.store((interest.message ? kWakeForMessage : 0) |
                                     (wants_room ? kWakeForRoom : 0));
  if (interest.message && has_input()) return false;
  return !wants_room || !writer_.HasRoom(NextPayloadBytes());
}

void Channel::WakeUp() { memory().own(side_).wake_for.store(0); }

void Channel::WakePeerFor(uint32_t reason) {
  std::atomic<uint32_t>& wake_for = memory().peer(side_).wake_for;
  if ((wake_for.load() & reason) != 0 && wake_for.exchange(0) != 0) SendPacket(socket_, kWakeUp);
}

void Channel::WakePeer(const UniqueFd& socket) { SendPacket(socket, kWakeUp); }

bool Channel::ReadSocket(absl::FunctionRef<void(Packet)> on_packet) {
  std::array<char, kMaxNoticeBytes> buffer;
  for (int i = 0; i < kMaxPacketsPerRead; ++i) {
    std::vector<UniqueFd> descriptors;
    // The worker takes no descriptors, and the kernel closes any that its client sends.
    const ssize_t size = side_ == Side::kClient
                             ? ReceiveWithDescriptors(socket_.get(), buffer, descriptors)
                             : recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    // A peer that closes with wake-ups unread gives one reset, ahead of what it last sent.
    if (size < 0 && errno == ECONNRESET) continue;
    if (size <= 0) return size < 0 && errno == EAGAIN;
    const std::string_view bytes(buffer.data(), size);
    if (!bytes.starts_with(kWakeUp)) {
      on_packet({.notice = bytes});
    } else if (bytes.size() == kWakeUp.size() + sizeof(uint64_t)) {
      Packet packet = {.descriptor = descriptors.empty() ? UniqueFd() : std::move(descriptors[0])};
      std::memcpy(&packet.id, &bytes[kWakeUp.size()], sizeof packet.id);
      on_packet(std::move(packet));
    }
  }
  return true;
}

Channel::Verdict Channel::VerdictOn(uint64_t ticket) const {
  const uint64_t posted = memory().verdicts[ticket % kVerdicts].load(std::memory_order_acquire);
  if (posted == VerdictWord(ticket, Ending::kSucceeded)) return Verdict::kSucceeded;
  return posted < VerdictWord(ticket, Ending::kRefused) ? Verdict::kPending
                                                        : Verdict::kAskTheWorker;
}

bool Channel::IsOver(uint64_t ticket) const {
  const uint64_t posted = memory().verdicts[ticket % kVerdicts].load(std::memory_order_acquire);
  return posted == VerdictWord(ticket, Ending::kOver) ||
         posted == VerdictWord(ticket, Ending::kSucceeded);
}

uint64_t Channel::finished() const { return memory().finished.load(); }

uint64_t Channel::worker_deaths() const { return memory().worker_deaths.load(); }

void Channel::SetFinished(uint64_t id) { memory().finished.store(id, std::memory_order_release); }

void Channel::PostVerdict(uint64_t ticket, Ending ending) {
  memory().verdicts[ticket % kVerdicts].store(VerdictWord(ticket, ending),
                                              std::memory_order_release);
}

std::span<Channel::EventSlot> Channel::event_slots() { return memory().event_slots; }

bool Channel::holds_text() const { return memory().holds_text.load() != 0; }

void Channel::SetHoldsText(bool holds) {
  memory().holds_text.store(holds ? 1 : 0, std::memory_order_release);
}

absl::Status Channel::SendDescriptor(uint64_t id, const UniqueFd& descriptor) {
  std::string packet(kWakeUp);
  packet.append(reinterpret_cast<const char*>(&id), sizeof id);
  if (SendWithDescriptors(socket_.get(), packet, std::span(&descriptor, 1)) >= 0) {
    return absl::OkStatus();
  }
  return ResourceExhausted("the client has left too many descriptors unread");
}

absl::StatusOr<ChannelAnchor> ChannelAnchor::Create(std::vector<UniqueFd>& client_descriptors) {
  KILN_ASSIGN_OR_RETURN(UniqueFd memory, CreateSharedMemory("kiln-channel", sizeof(ChannelMemory)));
  KILN_ASSIGN_OR_RETURN(Mapping mapping, Mapping::Of(memory));
  KILN_ASSIGN_OR_RETURN(auto sockets, SocketPair(SOCK_SEQPACKET));
  KILN_ASSIGN_OR_RETURN(client_descriptors.emplace_back(), memory.Duplicate());
  client_descriptors.push_back(std::move(sockets.first));
  return ChannelAnchor(std::move(memory), std::move(mapping), std::move(sockets.second));
}

absl::StatusOr<std::vector<UniqueFd>> ChannelAnchor::WorkerDescriptors() const {
  std::vector<UniqueFd> descriptors(2);
  KILN_ASSIGN_OR_RETURN(descriptors[0], memory_.Duplicate());
  KILN_ASSIGN_OR_RETURN(descriptors[1], socket_.Duplicate());
  return descriptors;
}

uint64_t ChannelAnchor::finished() const { return MemoryIn(mapping_).finished.load(); }

uint64_t ChannelAnchor::replies_end() const {
  return MemoryIn(mapping_).own(Channel::Side::kWorker).outgoing.written.load();
}

void ChannelAnchor::CountWorkerDeath() const {
  ++MemoryIn(mapping_).worker_deaths;
  Channel::WakePeer(socket_);
}

bool ChannelAnchor::IsClosed() const {
  return WaitForEvents(socket_.get(), POLLRDHUP, Clock::now());
}

void ChannelAnchor::Close() const { shutdown(socket_.get(), SHUT_RDWR); }

void ChannelAnchor::Notify(const google::protobuf::MessageLite& notice) const {
  SendPacket(socket_, notice.SerializeAsString());
}

}  // namespace kiln
