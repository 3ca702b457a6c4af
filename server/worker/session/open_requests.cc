#include "server/worker/session/open_requests.h"

#include <algorithm>
#include <utility>

#include "proto/errors.h"

namespace kiln::worker {

OpenRequests::OpenRequests(RequestLog log, Channel& channel) : log_(std::move(log)) {
  for (Hold& entry : log_.Inherit(channel)) {
    if (const uint64_t id = entry->id; entry->kind == RequestLog::Entry::Kind::kFailure) {
      failures_[id] = std::move(entry);
    } else {
      backlog_.push_back({std::move(entry)});
    }
  }
}

absl::Status OpenRequests::KeepFailure(uint64_t ticket, const absl::Status& failure) {
  KILN_ASSIGN_OR_RETURN(Hold entry, log_.Add(RequestLog::Entry::Kind::kFailure, ticket,
                                             ToProto(failure).SerializeAsString()));
  failures_[ticket] = std::move(entry);
  return absl::OkStatus();
}

void OpenRequests::ForEachFailure(absl::FunctionRef<void(uint64_t, absl::Status)> visit) const {
  for (const auto& [ticket, entry] : failures_) {
    v1::Error error;
    visit(ticket, error.ParseFromString(entry->bytes())
                      ? FromProto(error)
                      : absl::DataLossError("it failed, and a fault has overwritten the reason"));
  }
}

void OpenRequests::NoteRaised(std::optional<uint64_t> first_unraised, uint64_t reply_end) {
  while (!failures_.empty() && failures_.begin()->first < first_unraised.value_or(UINT64_MAX)) {
    NoteReply(std::move(failures_.extract(failures_.begin()).mapped()), reply_end);
  }
}

void OpenRequests::NoteReply(Hold entry, uint64_t reply_end) {
  entry->reply_end.store(reply_end, std::memory_order_release);
  unsent_.push_back(std::move(entry));
}

void OpenRequests::NoteSent(uint64_t sent_end, absl::FunctionRef<void(uint64_t)> on_sent) {
  while (!unsent_.empty() && unsent_.front()->reply_end <= sent_end) {
    const uint64_t id = unsent_.front()->id;
    unsent_.pop_front();
    on_sent(id);
  }
}

uint64_t OpenRequests::LastUnsent(uint64_t first, uint64_t last) const {
  uint64_t found = 0;
  for (const Hold& entry : unsent_) {
    if (const uint64_t id = entry->id; id >= first && id <= last) found = std::max(found, id);
  }
  return found;
}

}  // namespace kiln::worker
