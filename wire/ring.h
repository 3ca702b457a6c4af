// A queue of frames in shared memory, from one writer to one reader.
//
// Neither end trusts the other: each keeps its own position privately, checks the other's, and
// copies before it looks. Whatever the other end scribbles, the worst result is DATA_LOSS. A
// frame appears whole or not at all, so a process that takes over from a dead one can go on.

#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/status.h"

namespace kiln {

struct RingMemory {
  static constexpr uint64_t kCapacityBytes = 1 << 20;

  // Bytes since the start, on cache lines of their own.
  alignas(64) std::atomic<uint64_t> written;
  alignas(64) std::atomic<uint64_t> read;
  alignas(64) std::array<char, kCapacityBytes> bytes;
};

// A piece of a message.
struct FrameHeader {
  // A part of the ring, so that both ends can copy at once.
  static constexpr uint32_t kMaxPayloadBytes = RingMemory::kCapacityBytes / 8;

  // What the frame takes of its ring.
  uint64_t size_bytes() const { return sizeof(FrameHeader) + payload_bytes; }

  uint64_t message_id = 0;
  uint32_t payload_bytes = 0;
  uint16_t is_first = 0;
  uint16_t is_last = 0;
};

class RingWriter {
 public:
  explicit RingWriter(RingMemory& ring) : ring_(&ring), written_(ring.written.load()) {}

  uint64_t written() const { return written_; }
  bool HasRoom(uint32_t payload_bytes) const;
  // There must be room. `payload` has the header's size.
  void Write(const FrameHeader& header, std::string_view payload);

 private:
  void CopyIn(const void* source, size_t size);

  RingMemory* ring_;
  uint64_t written_;
  // The reader's position when it was last looked at, which costs a cache miss.
  mutable uint64_t last_read_ = ring_->read.load();
};

class RingReader {
 public:
  explicit RingReader(RingMemory& ring) : ring_(&ring), read_(ring.read.load()) {}

  uint64_t position() const { return read_; }
  uint64_t end() const { return ring_->written.load(); }
  bool empty() const { return end() == read_; }
  // The next frame's header. The ring must not be empty.
  absl::StatusOr<FrameHeader> Peek() const;
  // The payload of the frame that Peek gave. The writer may be changing it.
  std::array<std::string_view, 2> Payload(const FrameHeader& header) const {
    return RunsAt(read_ + sizeof header, header.payload_bytes);
  }
  // Gives the bytes before `position` back to the writer.
  void MoveTo(uint64_t position) { ring_->read.store(read_ = position); }

 private:
  // The one or two runs of the ring that hold `size` bytes from `position` on.
  std::array<std::string_view, 2> RunsAt(uint64_t position, size_t size) const;

  RingMemory* ring_;
  uint64_t read_;
};

}  // namespace kiln
