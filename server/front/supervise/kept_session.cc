#include "server/front/supervise/kept_session.h"

#include <algorithm>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/crypto.h"
#include "server/control/losses.h"
#include "server/control/request_log.h"
#include "wire/replies.h"

namespace kiln::front {
namespace {

// A worker serves nobody while it restores one message's entries, which this keeps to about 1 ms.
constexpr int kMostEntriesAtOnce = 128;
constexpr size_t kMostEntryBytesAtOnce = 32 << 10;

}  // namespace

KeptSession::~KeptSession() {
  // Freeing more would hold up the calls of other sessions.
  constexpr size_t kManyEntries = 1 << 14;
  if (objects_.size() < kManyEntries) return;
  // The slabs' memory must be free for others at once.
  for (const uint64_t key : first_keys_) objects_.erase(key);
  try {
    std::thread([objects = std::move(objects_)] {}).detach();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // No thread is to be had, so they have been freed here.
  }
}

void KeptSession::EndWithProcess(EventLoop& loop, UniqueFd process) {
  client_process_ = std::move(process);
  client_exit_ = loop.WhileReadable(client_process_.get(), [this] {
    channel_.Close();
    client_exit_ = {};
  });
}

std::map<uint64_t, ViewLease::Bytes> KeptSession::Slabs() const {
  std::map<uint64_t, ViewLease::Bytes> slabs;
  for (const uint64_t key : first_keys_) {
    const internal::JournalEntry& entry = objects_.at(key).entry;
    slabs[key] = {entry.device_bytes(), entry.host_bytes()};
  }
  return slabs;
}

void KeptSession::Keep(internal::JournalEntry entry, UniqueFd descriptor) {
  const uint64_t key = entry.key();
  last_key_ = std::max(last_key_, key);
  // A new session that is started afresh, at another address, uses its first key again.
  if (forgotten_while_attaching_) std::erase(*forgotten_while_attaching_, key);
  Erase(key);
  summary_.set_device_bytes(summary_.device_bytes() + entry.device_bytes());
  summary_.set_host_bytes(summary_.host_bytes() + entry.host_bytes());
  summary_.set_peak_device_bytes(std::max(summary_.peak_device_bytes(), summary_.device_bytes()));
  if (entry.comes_first()) first_keys_.insert(key);
  objects_[key] = {std::move(entry), std::move(descriptor)};
}

void KeptSession::Erase(uint64_t key) {
  const auto erased = objects_.extract(key);
  if (erased.empty()) return;
  first_keys_.erase(key);
  summary_.set_device_bytes(summary_.device_bytes() - erased.mapped().entry.device_bytes());
  summary_.set_host_bytes(summary_.host_bytes() - erased.mapped().entry.host_bytes());
}

void KeptSession::SetHasHandle(uint64_t key, bool has_handle) {
  if (const auto found = objects_.find(key); found != objects_.end()) {
    found->second.entry.set_has_handle(has_handle);
  }
}

void KeptSession::ChangeHandles(const internal::ToFront::HandleChanges& changes) {
  unfinished_changes_[changes.request()].MergeFrom(changes);
  if (!changes.is_last()) return;
  auto all = std::move(unfinished_changes_.extract(changes.request()).mapped());
  for (const uint64_t key : all.given()) SetHasHandle(key, true);
  for (const uint64_t key : all.taken()) SetHasHandle(key, false);
  if (all.reply_end() != 0) undelivered_changes_.push_back(std::move(all));
  DropDelivered();
}

void KeptSession::DropDelivered() {
  const uint64_t end = channel_.replies_end();
  while (!undelivered_changes_.empty() && undelivered_changes_.front().reply_end() <= end) {
    undelivered_changes_.pop_front();
  }
}

void KeptSession::Forget(uint64_t key) {
  if (forgotten_while_attaching_) {
    forgotten_while_attaching_->push_back(key);
  } else {
    Erase(key);
  }
}

void KeptSession::Show(const internal::JournalEntry& wanted, bool with_descriptor,
                       MessageSocket& socket) const {
  const auto found = objects_.find(wanted.key());
  if (found == objects_.end() || !IsSecret(wanted.secret(), found->second.entry.secret())) return;
  std::vector<UniqueFd> descriptors;
  if (absl::StatusOr<UniqueFd> copy = found->second.descriptor.Duplicate();
      copy.ok() && with_descriptor) {
    descriptors.push_back(*std::move(copy));
  }
  socket.Queue(found->second.entry, std::move(descriptors));
  socket.Flush().IgnoreError();
}

absl::Status KeptSession::SendTo(MessageSocket& worker, Clock::duration probation) {
  // Nothing is queued until nothing can fail: the worker takes entries to be the next session's.
  std::vector<std::vector<UniqueFd>> copies;
  for (const uint64_t key : first_keys_) {
    const Kept& kept = objects_.at(key);
    copies.emplace_back();
    if (!kept.descriptor) continue;
    KILN_ASSIGN_OR_RETURN(copies.back().emplace_back(), kept.descriptor.Duplicate());
  }
  KILN_ASSIGN_OR_RETURN(std::vector<UniqueFd> channel, channel_.WorkerDescriptors());
  KILN_ASSIGN_OR_RETURN(channel.emplace_back(), request_log_.Duplicate());

  internal::ToWorker message;
  for (auto copy = copies.begin(); const uint64_t key : first_keys_) {
    *message.mutable_entry() = objects_.at(key).entry;
    worker.Queue(message, std::move(*copy++));
  }
  SendNextFrom(0);
  message.mutable_attach()->set_has_more(has_more_to_send());
  message.mutable_attach()->set_session(summary_.number());
  message.mutable_attach()->set_caller(caller_.identity);
  message.mutable_attach()->set_priority(summary_.priority());
  message.mutable_attach()->set_meter_slot(meter_slot_);
  message.mutable_attach()->set_probation_ms(
      std::chrono::ceil<std::chrono::milliseconds>(probation).count());
  message.mutable_attach()->set_last_key(last_key_);
  *message.mutable_attach()->mutable_losses() = losses_;
  *message.mutable_attach()->mutable_interruption() = interruption_;
  worker.Queue(message, std::move(channel));
  forgotten_while_attaching_.emplace();
  return absl::OkStatus();
}

void KeptSession::SendMoreTo(MessageSocket& worker) {
  internal::ToWorker message;
  internal::ToWorker::Restore& more = *message.mutable_restore();
  size_t bytes = 0;
  while (has_more_to_send() && more.entries_size() < kMostEntriesAtOnce &&
         bytes < kMostEntryBytesAtOnce) {
    // None is erased until the worker has taken the session on.
    const internal::JournalEntry& entry = *more.add_entries() =
        objects_.at(*next_key_to_send_).entry;
    bytes += entry.description().size();
    SendNextFrom(entry.key() + 1);
  }
  more.set_session(summary_.number());
  more.set_has_more(has_more_to_send());
  worker.Queue(message);
}

void KeptSession::SendNextFrom(uint64_t key) {
  const auto next = std::find_if(objects_.lower_bound(key), objects_.end(), [](const auto& object) {
    return !object.second.entry.comes_first();
  });
  next_key_to_send_ = next != objects_.end() ? std::optional(next->first) : std::nullopt;
}

void KeptSession::OnAttached() {
  const auto forgotten = std::exchange(forgotten_while_attaching_, std::nullopt);
  if (!forgotten) return;
  for (const uint64_t key : *forgotten) Erase(key);
}

absl::Status KeptSession::OnWorkerDeath(internal::Interruption interruption,
                                        const LastPoints& points) {
  unfinished_changes_.clear();
  DropDelivered();
  for (const auto& changes : std::exchange(undelivered_changes_, {})) {
    for (const uint64_t key : changes.given()) SetHasHandle(key, false);
  }

  KILN_ASSIGN_OR_RETURN(RequestLog log, RequestLog::Open(request_log_));
  log.Conclude({points, channel_.replies_end(), failed_through_});
  interruption_ = std::move(interruption);
  // Until it has told its client of a resume, a worker counts the lost work as unfinished.
  const auto& work = losses_.work();
  losses_.set_unacknowledged(!work.empty() &&
                             work.rbegin()->first_ticket() == channel_.finished() + 1);
  if (losses_.unacknowledged()) OnResumed(log.last_id());
  channel_.CountWorkerDeath();
  return absl::OkStatus();
}

void KeptSession::OnLost(const internal::LostWork& work) {
  AddLoss(work, losses_);
  failed_through_ = work.last_ticket();
  channel_.Notify(FailureThrough(failed_through_, absl::AbortedError(work.cause())));
}

void KeptSession::OnResumed(uint64_t last_lost_ticket) {
  if (!losses_.work().empty()) losses_.mutable_work()->rbegin()->set_last_ticket(last_lost_ticket);
}

void KeptSession::End(const absl::Status& reason) const {
  channel_.Notify(FailureThrough(kEveryRequest, reason));
  channel_.Close();
}

}  // namespace kiln::front
