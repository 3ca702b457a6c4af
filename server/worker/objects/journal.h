#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "base/message_socket.h"
#include "base/unique_fd.h"
#include "kiln/internal/control.pb.h"
#include "kiln/internal/description.pb.h"

namespace kiln::worker {

// An entry as the front hands it back.
struct KeptEntry {
  internal::JournalEntry entry;
  UniqueFd descriptor;
};

// Tells the front of each object that one session has, so that the next worker can make it again.
// A call returns once the message would survive this process, and waits if the front is behind. It
// must outlive its entries.
class Journal {
 public:
  // Keeps an object's description at the front for as long as it lives.
  class Entry {
   public:
    Entry(Journal& journal, uint64_t key) : journal_(journal), key_(key) {}
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    // Also the object's handle.
    uint64_t key() const { return key_; }
    void SetHasHandle(bool has_handle) const;

   private:
    Journal& journal_;
    uint64_t key_;
  };

  // While one lives, changes are held back and sent together, which is much quicker. They keep
  // their order, and Commit sends those so far.
  class Batch {
   public:
    explicit Batch(Journal& journal) : journal_(journal) { journal.is_batching_ = true; }
    Batch(const Batch&) = delete;
    Batch& operator=(const Batch&) = delete;
    ~Batch();

    // Whether more might have to wait for the front, in spite of CanSendBatch.
    bool is_full() const;

   private:
    Journal& journal_;
  };

  Journal(MessageSocket& front, uint64_t session, uint64_t last_key);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  // The entry starts without a handle, so that a half-made object is not restored.
  std::unique_ptr<Entry> Keep(const internal::Description& description, UniqueFd descriptor = {});
  // Takes charge of one that an earlier worker made.
  std::unique_ptr<Entry> Adopt(const KeptEntry& kept) {
    return std::make_unique<Entry>(*this, kept.entry.key());
  }

  // A call's changes to which entries have handles. A crash leaves all that Commit follows, or
  // none.
  void GiveHandle(uint64_t request, uint64_t key) { ChangesOf(request).add_given(key); }
  void TakeHandle(uint64_t request, uint64_t key) { ChangesOf(request).add_taken(key); }
  // With a `reply_end`, as in ToFront.HandleChanges, a crash before the client has its reply takes
  // back the handles that were given.
  void Commit(uint64_t request, uint64_t reply_end = 0);

  // Whether a batch can be sent without waiting for the front.
  bool CanSendBatch() const;

  void NoteLost(const internal::LostWork& work);
  void NoteResumed(uint64_t last_lost_ticket);

  // Says no more, for a session whose entries the front has dropped.
  void Close() { front_ = nullptr; }

 private:
  void Send(internal::ToFront message, UniqueFd descriptor = {});
  void SendNow(const internal::ToFront& message, UniqueFd descriptor = {});
  void SendBatch();
  internal::ToFront::HandleChanges& ChangesOf(uint64_t request);

  MessageSocket* front_;
  uint64_t session_;
  uint64_t last_key_;
  bool is_batching_ = false;
  internal::ToFront batch_;
  size_t batch_bytes_ = 0;
  // Those that have not been sent, by request.
  std::map<uint64_t, internal::ToFront> handle_changes_;
};

}  // namespace kiln::worker
