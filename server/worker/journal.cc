#include "server/worker/journal.h"

#include <algorithm>
#include <utility>
#include <vector>

#include <absl/log/absl_check.h>

namespace kiln::worker {
namespace {

// Keys start with their session's number, so that a handle from another session is not found.
constexpr int kSessionShift = 40;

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
  // wait for all of theirs.
  message.mutable_keep()->set_comes_first(description.has_addresses() || description.has_slab() ||
                                          description.has_kernel());
  description.SerializeToString(message.mutable_keep()->mutable_description());
  Send(message, std::move(descriptor));
  return std::make_unique<Entry>(*this, last_key_);
}

void Journal::NoteResumed(uint64_t last_lost_ticket) {
  internal::ToFront message;
  message.mutable_resumed()->set_session(session_);
  message.mutable_resumed()->set_last_lost_ticket(last_lost_ticket);
  Send(message);
}

void Journal::Entry::SetHasHandle(bool has_handle) const {
  internal::ToFront message;
  message.mutable_set_handle()->set_session(journal_.session_);
  message.mutable_set_handle()->set_key(key_);
  message.mutable_set_handle()->set_has_handle(has_handle);
  journal_.Send(message);
}

Journal::Entry::~Entry() {
  internal::ToFront message;
  message.mutable_forget()->set_session(journal_.session_);
  message.mutable_forget()->set_key(key_);
  journal_.Send(message);
}

void Journal::Send(const internal::ToFront& message, UniqueFd descriptor) {
  if (front_ == nullptr) return;
  if (batch_.has_batch()) {
    ABSL_CHECK(!descriptor);
    *batch_.mutable_batch()->add_changes() = message;
    return;
  }
  std::vector<UniqueFd> descriptors;
  if (descriptor) descriptors.push_back(std::move(descriptor));
  // If the front has gone, the executor sees that too, and exits.
  front_->Send(message, std::move(descriptors)).IgnoreError();
}

}  // namespace kiln::worker
