#include "server/runtime/stream.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace kiln::runtime {

absl::StatusOr<std::shared_ptr<Stream>> Stream::Create(Device& device) {
  KILN_ASSIGN_OR_RETURN(std::unique_ptr<Timeline> timeline, Timeline::Create(device));
  return std::shared_ptr<Stream>(new Stream(device, std::move(timeline)));
}

Stream::~Stream() {
  for (const Timer& timer : free_timers_) {
    device_.driver().DestroyTimestamp(timer.start);
    device_.driver().DestroyTimestamp(timer.end);
  }
}

void Stream::Submit(CommandList list, bool timed, Callback done) {
  weight_bytes_ += list.weight_bytes();
  Submission& submission = submissions_.emplace_back(std::move(list), std::move(done));
  if (timed) {
    const absl::StatusOr<Timer> timer = TakeTimer();
    submission.status = timer.status();
    if (timer.ok()) submission.timer = *timer;
  }
  IssueWhatFits();
}

absl::StatusOr<Stream::Timer> Stream::TakeTimer() {
  if (!free_timers_.empty()) {
    const Timer timer = free_timers_.back();
    free_timers_.pop_back();
    return timer;
  }
  KILN_ASSIGN_OR_RETURN(const backends::TimestampId start, device_.driver().CreateTimestamp());
  const absl::StatusOr<backends::TimestampId> end = device_.driver().CreateTimestamp();
  if (end.ok()) return Timer{start, *end};
  device_.driver().DestroyTimestamp(start);
  return end.status();
}

void Stream::IssueWhatFits() {
  while (issued_submissions_ < submissions_.size() && timeline_->HasRoom() &&
         Issue(submissions_[issued_submissions_])) {
    ++issued_submissions_;
    cursor_ = {};
  }
}

bool Stream::Issue(Submission& submission) {
  if (!std::exchange(cursor_.started, true) && submission.timer) {
    submission.status.Update(timeline_->Issue(backends::RecordTimestamp{submission.timer->start}));
  }
  const std::span commands = submission.list.commands();
  while (cursor_.command < commands.size() && submission.status.ok()) {
    const CommandList::Command& command = commands[cursor_.command];
    if (!timeline_->HasRoom()) return false;
    if (const auto* operation = std::get_if<backends::Operation>(&command)) {
      submission.status = timeline_->Issue(*operation);
      ++cursor_.command;
    } else {
      if (staged_.size() == kMaxStagedBlocks) return false;
      submission.status = IssueNextBlock(command);
    }
  }
  if (submission.timer) {
    submission.status.Update(timeline_->Issue(backends::RecordTimestamp{submission.timer->end}));
  }
  submission.end_point = timeline_->Mark();
  return true;
}

absl::Status Stream::IssueNextBlock(const CommandList::Command& transfer) {
  KILN_ASSIGN_OR_RETURN(PinnedPool::Block block, device_.staging().Take());
  const auto* upload = std::get_if<CommandList::UploadCommand>(&transfer);
  const auto* download = std::get_if<CommandList::DownloadCommand>(&transfer);
  const uint64_t total = upload != nullptr ? upload->source.size() : download->destination.size();
  const uint64_t offset = cursor_.transferred_bytes;
  const uint64_t size = std::min<uint64_t>(total - offset, block->bytes.size());

  Staged& staged = staged_.emplace_back(std::move(block));
  backends::Copy copy;
  if (upload != nullptr) {
    std::memcpy(staged.block->bytes.data(), &upload->source[offset], size);
    copy = {upload->destination + offset, staged.block->address, size};
  } else {
    copy = {staged.block->address, download->source + offset, size};
  }
  absl::Status status = timeline_->Issue(copy);
  if (download != nullptr && status.ok()) {
    staged.destination = download->destination.subspan(offset, size);
  }
  staged.end_point = timeline_->Mark();

  cursor_.transferred_bytes = (offset + size) % total;
  if (cursor_.transferred_bytes == 0) ++cursor_.command;
  return status;
}

absl::StatusOr<bool> Stream::Poll() {
  if (idle()) return false;
  const uint64_t reached = timeline_->reached();
  bool finished_any = false;
  for (; !staged_.empty() && staged_.front().end_point <= reached; staged_.pop_front()) {
    const Staged& staged = staged_.front();
    std::ranges::copy(staged.block->bytes.first(staged.destination.size()),
                      staged.destination.begin());
    finished_any = true;
  }
  while (issued_submissions_ > 0 && submissions_.front().end_point <= reached) {
    Submission submission = std::move(submissions_.front());
    submissions_.pop_front();
    --issued_submissions_;
    Callback done = std::move(submission.done);
    Outcome outcome = Conclude(std::move(submission));
    std::move(done)(std::move(outcome));
    finished_any = true;
  }
  IssueWhatFits();
  KILN_RETURN_IF_ERROR(timeline_->CheckHealth());
  return finished_any;
}

Outcome Stream::Conclude(Submission submission) {
  weight_bytes_ -= submission.list.weight_bytes();
  Outcome outcome = {.status = std::move(submission.status)};
  if (outcome.status.ok()) submission.list.NoteRun();
  outcome.status.Update(submission.list.TakeOverrun());
  if (const std::optional<Timer>& timer = submission.timer) {
    const absl::StatusOr<uint64_t> elapsed = device_.driver().ElapsedNs(timer->start, timer->end);
    outcome.status.Update(elapsed.status());
    if (elapsed.ok()) outcome.device_ns = *elapsed;
    free_timers_.push_back(*timer);
  }
  return outcome;
}

void Stream::Cancel() {
  for (size_t i = issued_submissions_; i < submissions_.size(); ++i) {
    submissions_[i].status.Update(absl::CancelledError("the work was cancelled"));
  }
}

}  // namespace kiln::runtime
