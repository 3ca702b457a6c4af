#include "server/worker/objects/journal.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace kiln::worker {
namespace {

// Keys start with their session's number, so that a handle from another session is not found.
constexpr int kSessionShift = 40;

// A socket that polls as writable takes about 150 KB more.
constexpr size_t kFullBatchBytes = 32 << 10;
constexpr int kMostHandleChanges = 2048;

}  // namespace

Journal::Journal(MessageSocket& front, uint64_t session, uint64_t last_key)
    : front_(&front), session_(session), last_key_(std::max(last_key, session << kSessionShift)) {}

std::unique_ptr<Journal::Entry> Journal::Keep(const internal::Description& description,
                                              UniqueFd descriptor) {
  internal::ToFront message;
  message.mutable_keep()->set_session(session_);
  message.mutable_keep()->set_key(++last_key_);
  message.mutable_keep()->set_secret(description.loan().secret());
  if (const auto& slab = description.slab(); slab.heap() == v1::HEAP_HOST) {
    message.mutable_keep()->set_host_bytes(slab.size_bytes());
  } else {
    message.mutable_keep()->set_device_bytes(slab.size_bytes());
  }
  // Sessions that are served would take its addresses or its memory, and loading a kernel would
  // wait for all of theirs. Only those that come first get their descriptors back.
  message.mutable_keep()->set_comes_first(description.has_addresses() || description.has_slab() ||
                                          description.has_shared_slab() ||
                                          description.has_kernel() || description.has_doorbells());
  description.SerializeToString(message.mutable_keep()->mutable_description());
  Send(std::move(message), std::move(descriptor));
  return std::make_unique<Entry>(*this, last_key_);
}

void Journal::NoteLost(const internal::LostWork& work) {
  internal::ToFront message;
  message.mutable_lost()->set_session(session_);
  *message.mutable_lost()->mutable_work() = work;
  Send(std::move(message));
}

void Journal::NoteResumed(uint64_t last_lost_ticket) {
  internal::ToFront message;
  message.mutable_resumed()->set_session(session_);
  message.mutable_resumed()->set_last_lost_ticket(last_lost_ticket);
  Send(std::move(message));
}

void Journal::Entry::SetHasHandle(bool has_handle) const {
  internal::ToFront message;
  message.mutable_set_handle()->set_session(journal_.session_);
  message.mutable_set_handle()->set_key(key_);
  message.mutable_set_handle()->set_has_handle(has_handle);
  journal_.Send(std::move(message));
}

Journal::Entry::~Entry() {
  internal::ToFront message;
  message.mutable_forget()->set_session(journal_.session_);
  message.mutable_forget()->set_key(key_);
  journal_.Send(std::move(message));
}

internal::ToFront::HandleChanges& Journal::ChangesOf(uint64_t request) {
  internal::ToFront& message = handle_changes_[request];
  const internal::ToFront::HandleChanges& held = message.handle_changes();
  if (held.given_size() + held.taken_size() == kMostHandleChanges) Send(std::exchange(message, {}));
  message.mutable_handle_changes()->set_session(session_);
  message.mutable_handle_changes()->set_request(request);
  return *message.mutable_handle_changes();
}

void Journal::Commit(uint64_t request, uint64_t reply_end) {
  const auto changes = handle_changes_.extract(request);
  if (changes.empty()) return;
  changes.mapped().mutable_handle_changes()->set_is_last(true);
  changes.mapped().mutable_handle_changes()->set_reply_end(reply_end);
  Send(std::move(changes.mapped()));
  SendBatch();
}

bool Journal::CanSendBatch() const {
  return front_ == nullptr || WaitForEvents(front_->fd(), POLLOUT, Deadline());
}

Journal::Batch::~Batch() {
  journal_.is_batching_ = false;
  journal_.SendBatch();
}

bool Journal::Batch::is_full() const { return journal_.batch_bytes_ >= kFullBatchBytes; }

void Journal::Send(internal::ToFront message, UniqueFd descriptor) {
  if (front_ == nullptr) return;
  if (is_batching_ && !descriptor) {
    batch_bytes_ += message.ByteSizeLong();
    *batch_.mutable_batch()->add_changes() = std::move(message);
    return;
  }
  SendBatch();
  SendNow(message, std::move(descriptor));
}

void Journal::SendBatch() {
  if (std::exchange(batch_bytes_, 0) != 0) SendNow(std::exchange(batch_, {}));
}

void Journal::SendNow(const internal::ToFront& message, UniqueFd descriptor) {
  if (front_ == nullptr) return;
  std::vector<UniqueFd> descriptors;
  if (descriptor) descriptors.push_back(std::move(descriptor));
  // If the front has gone, the executor sees that too, and exits.
  front_->Send(message, std::move(descriptors)).IgnoreError();
}

}  // namespace kiln::worker
