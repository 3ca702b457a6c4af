#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include <absl/functional/function_ref.h>

#include "backends/client/client_gpu.h"
#include "client/cpp/transport/link.h"

namespace kiln {

// Maps a local session's slabs into this process, once each. Thread-safe.
class SharedSlabs {
 public:
  explicit SharedSlabs(Link& link) : link_(link) {}

  // These give the buffer's first byte. Its slab stays mapped while the pointer is held.
  absl::StatusOr<std::shared_ptr<std::byte>> MapOnHost(uint64_t buffer);
  // The last holder must have waited for this process's work on `gpu`.
  absl::StatusOr<std::shared_ptr<std::byte>> MapOnGpu(uint64_t buffer,
                                                      const backends::ClientGpu& gpu);

  // Lets go of what no buffer uses.
  void DropKept() {
    const std::scoped_lock lock(mutex_);
    last_on_host_.reset();
  }

 private:
  using Slab = std::shared_ptr<std::byte>;
  using Mapper = absl::FunctionRef<absl::StatusOr<Slab>(const UniqueFd&, uint64_t size_bytes)>;

  absl::StatusOr<std::shared_ptr<std::byte>> Map(uint64_t buffer, bool is_on_host, Mapper map);

  Link& link_;
  std::mutex mutex_;
  std::map<uint64_t, std::weak_ptr<std::byte>> slabs_;
  // Spares a loop that makes a host buffer on each turn from faulting its pages in each time.
  Slab last_on_host_;
};

}  // namespace kiln
