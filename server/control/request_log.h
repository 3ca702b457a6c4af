// A session's open requests, in memory that the front keeps and no client can reach. The worker
// copies each request there from the ring, in place of a buffer of its own, and lets go of it once
// its work is over and its reply has left. So the next worker can do the rest again.

#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "base/shared_memory.h"
#include "base/status.h"
#include "server/control/flight_board.h"
#include "server/control/progress.h"
#include "wire/channel.h"

namespace kiln {

// One thread of one process uses it at a time. It must stay where it is while it has holds.
class RequestLog {
 public:
  // Its bytes follow it.
  struct Entry {
    // In the order that entries with one id have.
    enum class Kind : uint8_t {
      // A v1::Error that the request's work ended with, and that no reply has raised.
      kFailure,
      kRequest,
      // The launch that a doorbell asked for after the request. It has no bytes.
      kRing,
    };

    std::string_view bytes() const;
    bool is_over() const { return progress.stage == Progress::Stage::kOver; }

    // 0 while it is free.
    std::atomic<uint64_t> id;
    // Where its reply ends in the channel, or 0 until that is queued.
    std::atomic<uint64_t> reply_end;
    Progress progress;
    // Of its frames. See runtime::Dependency::Prepare.
    uint32_t serial;
    Kind kind;
    // These three tell of earlier workers: one's reply reached the client; one's device may have
    // run some of the work; one died while it had this to do again.
    bool was_answered;
    bool was_begun;
    bool was_repeated;

    // Whether an earlier worker took it.
    bool is_inherited;

    // The rest are the log's own.
    uint64_t input_start;
    std::atomic<uint64_t> received;
    uint32_t holds;
    uint8_t size_class;
  };

  // Keeps an entry open. It may be empty.
  class Hold {
   public:
    Hold() = default;
    Hold(const Hold& other) : Hold(other.log_, other.entry_) {}
    Hold(Hold&& other) noexcept : log_(other.log_), entry_(std::exchange(other.entry_, nullptr)) {}
    Hold& operator=(Hold other) noexcept {
      std::swap(log_, other.log_);
      std::swap(entry_, other.entry_);
      return *this;
    }
    ~Hold() {
      if (entry_ != nullptr && --entry_->holds == 0) log_->Free(*entry_);
    }

    explicit operator bool() const { return entry_ != nullptr; }
    Entry* operator->() const { return entry_; }

   private:
    friend RequestLog;

    Hold(RequestLog* log, Entry* entry) : log_(log), entry_(entry) {
      if (entry != nullptr) ++entry->holds;
    }

    RequestLog* log_ = nullptr;
    Entry* entry_ = nullptr;
  };

  // What is known of a session once its worker has died.
  struct Aftermath {
    const LastPoints& points;
    // See ChannelAnchor::replies_end.
    uint64_t replies_end = 0;
    // The client has been told that the calls up to this one failed.
    uint64_t failed_through = 0;
  };

  static absl::StatusOr<UniqueFd> CreateMemory();
  static absl::StatusOr<RequestLog> Open(const UniqueFd& memory);

  // The id of the last request that has arrived whole.
  uint64_t last_id() const;

  // For the front, after each worker: notes how far each entry had come, and drops those of which
  // nothing is left to do.
  void Conclude(const Aftermath& aftermath);

  // For a worker, first of all. Gives the open entries in order, and has `channel` go on from where
  // they end.
  std::vector<Hold> Inherit(Channel& channel);
  // Takes one frame, which `channel` must have. Gives the request that it completes, if any.
  absl::StatusOr<Hold> Receive(Channel& channel);
  absl::StatusOr<Hold> Add(Entry::Kind kind, uint64_t id, std::string_view bytes = {});

  // Whether further requests should wait in their ring.
  bool is_full() const;
  // Gives back the memory that a burst of large requests took, if no entry is open.
  void Trim();

  // The last request that changed what a frame shows. Earlier frames cannot be drawn again.
  uint64_t last_edit() const;
  void NoteEdit(uint64_t id);
  // The last request whose work the worker has seen end.
  uint64_t last_settled() const;
  void NoteSettled(uint64_t id);

 private:
  struct Header;

  static constexpr size_t kSizeClasses = 15;

  explicit RequestLog(Mapping mapping) : mapping_(std::move(mapping)) {}

  Header& header() const;
  // Open or not. A stray pointer can reach the log, so this ends at the first that makes no sense.
  std::vector<Entry*> Blocks() const;
  // The open ones, in order.
  std::vector<Entry*> Entries() const;
  // It stays free until it is given an id.
  absl::StatusOr<Hold> Allocate(Entry::Kind kind, uint64_t size_bytes);
  void Free(Entry& entry);

  Mapping mapping_;
  std::array<std::vector<Entry*>, kSizeClasses> free_;
  uint64_t open_bytes_ = 0;
  // The request whose last frame is still to come.
  Hold partial_;
};

}  // namespace kiln
