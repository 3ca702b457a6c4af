#include "server/control/request_log.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <ranges>
#include <set>
#include <tuple>

#include <sys/mman.h>

namespace kiln {
namespace {

using Entry = RequestLog::Entry;
using Stage = Progress::Stage;

// Only the pages that are used take memory.
constexpr uint64_t kLogBytes = uint64_t{16} << 30;
constexpr uint64_t kHeaderBytes = 4096;
constexpr uint64_t kKeptBytes = 20 << 20;

// Blocks double from this size. The last takes any request, and so each whose size is not yet
// known.
constexpr uint64_t kLeastBlockBytes = 256;
constexpr uint8_t kLastSizeClass = 14;

uint64_t BlockBytes(uint8_t size_class) {
  return size_class < kLastSizeClass ? kLeastBlockBytes << size_class
                                     : kMaxChannelMessageBytes + 3072;
}

// How much of an entry has come. It is one word, so that a death leaves all of a change or none.
struct Received {
  static Received Of(const Entry& entry) { return std::bit_cast<Received>(entry.received.load()); }
  void StoreIn(Entry& entry) const {
    entry.received.store(std::bit_cast<uint64_t>(*this), std::memory_order_release);
  }

  uint64_t payload_bytes : 23 = 0;
  // With the frames' headers.
  uint64_t input_bytes : 40 = 0;
  uint64_t is_whole : 1 = 0;
};

char* PayloadOf(Entry* entry) { return reinterpret_cast<char*>(entry + 1); }

// `doubted` has the timelines with work that must be done again although it may have run. What ran
// after that must then follow it again.
void ConcludeWork(Entry& entry, const RequestLog::Aftermath& aftermath,
                  std::set<uint32_t>& doubted) {
  Progress& work = entry.progress;
  const LastPoints& points = aftermath.points;
  const bool is_known = work.timeline < points.reached.size();
  const uint64_t reached = is_known ? points.reached[work.timeline] : 0;
  if (work.end_point != 0 && reached >= work.end_point && !points.has_overruns &&
      !doubted.contains(work.timeline)) {
    work.Reach(Stage::kOver);
    return;
  }
  doubted.insert(work.timeline);
  entry.was_begun |= !is_known || reached >= work.start_point;
  work.Reach(Stage::kQueued);
}

}  // namespace

// All zero is its first state.
struct RequestLog::Header {
  // Of the blocks, which follow each other from kHeaderBytes on.
  std::atomic<uint64_t> used_bytes;
  std::atomic<uint64_t> last_id;
  std::atomic<uint64_t> last_edit;
  std::atomic<uint64_t> last_settled;
};

std::string_view Entry::bytes() const {
  return {reinterpret_cast<const char*>(this + 1),
          std::min<uint64_t>(Received::Of(*this).payload_bytes,
                             BlockBytes(size_class) - sizeof(Entry))};
}

absl::StatusOr<UniqueFd> RequestLog::CreateMemory() {
  return CreateSharedMemory("kiln-requests", kLogBytes);
}

absl::StatusOr<RequestLog> RequestLog::Open(const UniqueFd& memory) {
  static_assert(kSizeClasses == kLastSizeClass + 1);
  KILN_ASSIGN_OR_RETURN(Mapping mapping, Mapping::Of(memory));
  if (mapping.size_bytes() == kLogBytes) return RequestLog(std::move(mapping));
  return Internal("a request log has {} bytes, not {}", mapping.size_bytes(), kLogBytes);
}

RequestLog::Header& RequestLog::header() const {
  return *reinterpret_cast<Header*>(mapping_.data());
}

uint64_t RequestLog::last_id() const { return header().last_id; }

uint64_t RequestLog::last_edit() const { return header().last_edit; }

void RequestLog::NoteEdit(uint64_t id) { header().last_edit = std::max(last_edit(), id); }

uint64_t RequestLog::last_settled() const { return header().last_settled; }

void RequestLog::NoteSettled(uint64_t id) {
  header().last_settled.store(std::max(last_settled(), id), std::memory_order_release);
}

std::vector<Entry*> RequestLog::Blocks() const {
  std::vector<Entry*> blocks;
  const uint64_t end = std::min(header().used_bytes.load(), kLogBytes - kHeaderBytes);
  for (uint64_t offset = 0; offset + kLeastBlockBytes <= end;) {
    auto* block = reinterpret_cast<Entry*>(mapping_.data() + kHeaderBytes + offset);
    if (block->size_class >= kSizeClasses) break;
    offset += BlockBytes(block->size_class);
    if (offset <= end) blocks.push_back(block);
  }
  return blocks;
}

std::vector<Entry*> RequestLog::Entries() const {
  // By copies of their keys, which cannot change during the sort.
  std::vector<std::tuple<uint64_t, Entry::Kind, Entry*>> keyed;
  for (Entry* block : Blocks()) {
    if (const uint64_t id = block->id; id != 0) keyed.emplace_back(id, block->kind, block);
  }
  std::ranges::sort(keyed);
  return {std::from_range, std::views::elements<2>(keyed)};
}

void RequestLog::Conclude(const Aftermath& aftermath) {
  std::set<uint32_t> doubted;
  uint64_t last_failed = 0;
  for (Entry* entry : Entries()) {
    const bool is_request = entry->kind == Entry::Kind::kRequest;
    if (is_request && Received::Of(*entry).is_whole == 0) continue;
    if (is_request) header().last_id = std::max<uint64_t>(last_id(), entry->id);
    if (entry->kind == Entry::Kind::kFailure) last_failed = entry->id;
    if (is_request && entry->id == last_failed) entry->progress.Reach(Stage::kOver);
    if (entry->progress.stage == Stage::kIssued) ConcludeWork(*entry, aftermath, doubted);

    const uint64_t reply_end = entry->reply_end.exchange(0);
    entry->was_answered |= reply_end != 0 && reply_end <= aftermath.replies_end;
    entry->was_answered |=
        entry->kind != Entry::Kind::kRing && entry->id <= aftermath.failed_through;
    entry->was_repeated |= std::exchange(entry->is_inherited, false);
    if (entry->was_answered && entry->progress.stage != Stage::kQueued) entry->id = 0;
  }
}

std::vector<RequestLog::Hold> RequestLog::Inherit(Channel& channel) {
  for (Entry* block : Blocks()) {
    block->holds = 0;
    if (block->id == 0) free_[block->size_class].push_back(block);
  }
  std::vector<Hold> open;
  for (Entry* entry : Entries()) {
    open_bytes_ += BlockBytes(entry->size_class);
    const Received received = Received::Of(*entry);
    (received.is_whole != 0 ? open.emplace_back() : partial_) = Hold(this, entry);
    entry->is_inherited = received.is_whole != 0;
    // The last worker may have died between keeping a frame and passing it.
    const uint64_t input_end = entry->input_start + received.input_bytes;
    if (input_end > channel.input_position()) channel.MoveInputTo(input_end);
  }
  return open;
}

absl::StatusOr<RequestLog::Hold> RequestLog::Receive(Channel& channel) {
  // One frame a call, so that no client can keep the worker here.
  KILN_ASSIGN_OR_RETURN(const FrameHeader frame, channel.input().Peek());
  if (frame.is_first != 0) partial_ = {};
  if (frame.is_first != 0 && frame.message_id > last_id()) {
    KILN_ASSIGN_OR_RETURN(
        partial_, Allocate(Entry::Kind::kRequest,
                           frame.is_last != 0 ? frame.payload_bytes : kMaxChannelMessageBytes));
    partial_->input_start = channel.input_position();
    partial_->id.store(frame.message_id, std::memory_order_release);
  }
  Hold whole;
  if (partial_) {
    Received received = Received::Of(*partial_.entry_);
    if (uint64_t{received.payload_bytes} + frame.payload_bytes > kMaxChannelMessageBytes) {
      return ResourceExhausted("a message exceeds {} bytes", kMaxMessageBytes);
    }
    for (const std::string_view run : channel.input().Payload(frame)) {
      received.payload_bytes +=
          run.copy(PayloadOf(partial_.entry_) + received.payload_bytes, run.size());
    }
    received.input_bytes += frame.size_bytes();
    received.is_whole = frame.is_last != 0 ? 1 : 0;
    received.StoreIn(*partial_.entry_);
    if (frame.is_last != 0) {
      whole = std::move(partial_);
      header().last_id.store(whole->id, std::memory_order_release);
    }
  }
  channel.MoveInputTo(channel.input_position() + frame.size_bytes());
  return whole;
}

absl::StatusOr<RequestLog::Hold> RequestLog::Add(Entry::Kind kind, uint64_t id,
                                                 std::string_view bytes) {
  bytes = bytes.substr(0, kMaxChannelMessageBytes);
  KILN_ASSIGN_OR_RETURN(Hold entry, Allocate(kind, bytes.size()));
  Received received = {.is_whole = 1};
  received.payload_bytes = bytes.copy(PayloadOf(entry.entry_), bytes.size());
  received.StoreIn(*entry.entry_);
  entry->id.store(id, std::memory_order_release);
  return entry;
}

absl::StatusOr<RequestLog::Hold> RequestLog::Allocate(Entry::Kind kind, uint64_t size_bytes) {
  const uint8_t size_class = std::min<int>(
      std::bit_width((sizeof(Entry) + size_bytes - 1) / kLeastBlockBytes), kLastSizeClass);
  const uint64_t used_bytes = header().used_bytes.load(std::memory_order_relaxed);
  std::vector<Entry*>& free = free_[size_class];
  const bool grows = free.empty();
  if (grows && used_bytes > kLogBytes - kHeaderBytes - BlockBytes(size_class)) {
    return ResourceExhausted("the session's open requests have taken {} bytes, which is the limit",
                             used_bytes);
  }
  void* block =
      grows ? static_cast<void*>(mapping_.data() + kHeaderBytes + used_bytes) : free.back();
  // Its size stays as it is throughout, for whoever looks after a death in between.
  std::memset(block, 0, offsetof(Entry, size_class));
  auto* entry = static_cast<Entry*>(block);
  entry->kind = kind;
  entry->size_class = size_class;
  if (grows) {
    header().used_bytes.store(used_bytes + BlockBytes(size_class), std::memory_order_release);
  } else {
    free.pop_back();
  }
  open_bytes_ += BlockBytes(size_class);
  return Hold(this, entry);
}

void RequestLog::Free(Entry& entry) {
  entry.id.store(0, std::memory_order_release);
  open_bytes_ -= BlockBytes(entry.size_class);
  free_.at(entry.size_class).push_back(&entry);
}

bool RequestLog::is_full() const { return open_bytes_ >= kLogBytes / 4; }

void RequestLog::Trim() {
  if (open_bytes_ != 0 || header().used_bytes <= kKeptBytes) return;
  free_ = {};
  madvise(mapping_.data() + kHeaderBytes, header().used_bytes.exchange(0), MADV_REMOVE);
}

}  // namespace kiln
