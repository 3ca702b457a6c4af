#pragma once

#include <atomic>
#include <cstdint>

#include <pthread.h>
#include <unistd.h>

namespace kiln {

// Remembers the process that made it, so that a forked child can leave its parent's things alone.
class OwningProcess {
 public:
  pid_t id() const { return id_; }
  // Costs no system call.
  bool is_this_one() const { return forks_ == Forks().load(std::memory_order_relaxed); }

 private:
  // How many forks lie between the first caller and this process.
  static std::atomic<uint64_t>& Forks() {
    static std::atomic<uint64_t> forks = 0;
    [[maybe_unused]] static const int kRegistered =
        pthread_atfork(nullptr, nullptr, [] { ++forks; });
    return forks;
  }

  pid_t id_ = getpid();
  uint64_t forks_ = Forks();
};

}  // namespace kiln
