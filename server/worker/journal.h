#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "base/message_socket.h"
#include "base/unique_fd.h"
#include "kiln/internal/control.pb.h"
#include "kiln/internal/description.pb.h"

namespace kiln::worker {

// Tells the front of each object that one session has, so that the next worker can make it again.
// A call returns once the message would survive this process, and waits if the front is behind. It
// must outlive its entries.
class Journal {
 public:
  // Keeps an object's record at the front for as long as it lives.
  class Entry {
   public:
    // Takes charge of a record that the front has.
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

  // While one lives, changes are held back, so that a crash leaves all of them or none. They must
  // not include slabs.
  class Transaction {
   public:
    explicit Transaction(Journal& journal) : journal_(journal) { journal.batch_.mutable_batch(); }
    Transaction(const Transaction&) = delete;
    Transaction& operator=(const Transaction&) = delete;
    ~Transaction() { journal_.Send(std::exchange(journal_.batch_, {})); }

   private:
    Journal& journal_;
  };

  Journal(MessageSocket& front, uint64_t session, uint64_t last_key);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  // The record starts without a handle, so that a half-made object is not restored.
  std::unique_ptr<Entry> Keep(const internal::Description& description, UniqueFd descriptor = {});

  void NoteResumed(uint64_t last_lost_ticket);

  // Says no more, for a session whose records the front has dropped.
  void Close() { front_ = nullptr; }

 private:
  void Send(const internal::ToFront& message, UniqueFd descriptor = {});

  MessageSocket* front_;
  uint64_t session_;
  uint64_t last_key_;
  // Empty outside a transaction.
  internal::ToFront batch_;
};

}  // namespace kiln::worker
