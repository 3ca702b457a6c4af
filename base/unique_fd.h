#pragma once

#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include "base/status.h"

namespace kiln {

// Owns a file descriptor. Every descriptor in Kiln is opened close-on-exec.
class UniqueFd {
 public:
  UniqueFd() = default;
  explicit UniqueFd(int fd) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  UniqueFd& operator=(UniqueFd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~UniqueFd() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

  absl::StatusOr<UniqueFd> Duplicate() const {
    UniqueFd copy(fcntl(fd_, F_DUPFD_CLOEXEC, 0));
    if (!copy) return SystemError("cannot duplicate a descriptor");
    return copy;
  }

 private:
  int fd_ = -1;
};

}  // namespace kiln
