#include "wire/ring.h"

#include <algorithm>
#include <cstring>

namespace kiln {
namespace {

constexpr uint64_t kCapacity = RingMemory::kCapacityBytes;

}  // namespace

bool RingWriter::HasRoom(uint32_t payload_bytes) const {
  // A position that makes no sense reads as a full ring.
  const auto fits = [&] {
    return written_ - last_read_ <= kCapacity - sizeof(FrameHeader) - payload_bytes;
  };
  if (!fits()) last_read_ = ring_->read.load();
  return fits();
}

void RingWriter::Write(const FrameHeader& header, std::string_view payload) {
  CopyIn(&header, sizeof header);
  CopyIn(payload.data(), payload.size());
  ring_->written.store(written_);
}

void RingWriter::CopyIn(const void* source, size_t size) {
  const size_t start = written_ % kCapacity;
  const size_t before_wrap = std::min(size, kCapacity - start);
  std::memcpy(&ring_->bytes[start], source, before_wrap);
  std::memcpy(ring_->bytes.data(), static_cast<const char*>(source) + before_wrap,
              size - before_wrap);
  written_ += size;
}

absl::StatusOr<FrameHeader> RingReader::Peek() const {
  const uint64_t available = ring_->written.load() - read_;
  FrameHeader header;
  auto* destination = reinterpret_cast<char*>(&header);
  for (const std::string_view run : RunsAt(read_, sizeof header)) {
    destination += run.copy(destination, run.size());
  }
  if (available > kCapacity || header.payload_bytes > FrameHeader::kMaxPayloadBytes ||
      available < sizeof header + header.payload_bytes) {
    return absl::DataLossError("the session's shared memory was overwritten");
  }
  return header;
}

std::array<std::string_view, 2> RingReader::RunsAt(uint64_t position, size_t size) const {
  const size_t start = position % kCapacity;
  const size_t before_wrap = std::min(size, kCapacity - start);
  return {std::string_view(&ring_->bytes[start], before_wrap),
          std::string_view(ring_->bytes.data(), size - before_wrap)};
}

}  // namespace kiln
