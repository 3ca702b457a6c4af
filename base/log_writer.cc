#include "base/log_writer.h"

#include <cerrno>
#include <chrono>
#include <thread>
#include <utility>

#include <sys/stat.h>
#include <unistd.h>

namespace kiln {
namespace {

constexpr std::chrono::milliseconds kWritePatience(2);
constexpr uint64_t kMostWaitingBytes = 16 << 20;

}  // namespace

LogWriter& LogWriter::Start(int fd, std::function<std::string(uint64_t)> describe_gap) {
  auto* writer = new LogWriter(fd, std::move(describe_gap));
  struct stat status = {};
  writer->is_file_ = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
  if (!writer->is_file_) std::thread(&LogWriter::Run, writer).detach();
  return *writer;
}

void LogWriter::Write(std::string line) {
  std::unique_lock lock(mutex_);
  if (is_file_) {
    Put(line);
    return;
  }
  // A gap lasts until all that came before it is out, so that there are few.
  if (left_out_ != 0 || waiting_bytes_ >= kMostWaitingBytes) {
    ++left_out_;
    return;
  }
  const bool keeps_up = waiting_.empty();
  waiting_bytes_ += waiting_.emplace_back(std::move(line)).size();
  changed_.notify_all();
  if (keeps_up) changed_.wait_for(lock, kWritePatience, [this] { return waiting_.empty(); });
}

void LogWriter::Flush(Deadline deadline) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline, [this] { return waiting_.empty(); });
}

void LogWriter::Run() {
  for (std::unique_lock lock(mutex_);; changed_.notify_all()) {
    changed_.wait(lock, [this] { return !waiting_.empty(); });
    const std::string& line = waiting_.front();
    lock.unlock();
    Put(line);
    lock.lock();
    waiting_bytes_ -= line.size();
    waiting_.pop_front();
    if (waiting_.empty() && left_out_ != 0) {
      waiting_bytes_ += waiting_.emplace_back(describe_gap_(std::exchange(left_out_, 0))).size();
    }
  }
}

void LogWriter::Put(std::string_view line) const {
  while (!line.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(fd_, line.data(), line.size()));
    if (written >= 0) {
      line.remove_prefix(written);
    } else if (errno != EAGAIN || !WaitForEvents(fd_, POLLOUT, kNoDeadline)) {
      return;  // There is nowhere to say so.
    }
  }
}

}  // namespace kiln
