// The two kinds of memory that buffers are made of.

#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "backends/driver.h"
#include "base/shared_memory.h"

namespace kiln::runtime {

class SlabPool;

// Where pools get their slabs. A pool lays them out in a range of places, which are addresses on
// the device, and mere numbers on the host.
class Heap {
 public:
  // What all sessions' pools hold.
  struct Budget {
    // What the adapter's other workers have to do with it. By default there are none.
    struct Others {
      // Tells them what this one holds.
      std::function<void(uint64_t bytes)> announce = [](uint64_t /*bytes*/) {};
      // Whether they leave room for the `more` that has just been announced.
      std::function<absl::Status(uint64_t more)> check = [](uint64_t /*more*/) {
        return absl::OkStatus();
      };
      // Asks them for what they only keep for later, and returns whether any may have some.
      std::function<bool()> ask_to_trim = [] { return false; };
    };

    // Sets bytes aside while they are being allocated, for as long as the result lives.
    absl::StatusOr<std::shared_ptr<void>> Reserve(uint64_t bytes);
    void Hold(uint64_t bytes) { others.announce(held_bytes += bytes); }
    void LetGo(uint64_t bytes) { others.announce(held_bytes -= bytes); }

    uint64_t limit_bytes = 0;
    uint64_t held_bytes = 0;
    // Of buffers that were released, and that only unfinished work still holds.
    uint64_t leaving_bytes = 0;
    // When memory runs out, each gives up its empty slabs.
    std::vector<SlabPool*> pools;
    // If that is not enough, this drops what is only cached, and returns whether there was any.
    std::function<bool()> evict = [] { return false; };
    // Last of all, this frees what else it can, and may wait for running kernels.
    std::function<void()> reclaim = [] {};
    Others others;
  };

  Heap(backends::Driver& driver, uint64_t limit_bytes) : driver_(driver), budget_{limit_bytes} {}
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  virtual ~Heap() = default;

  Budget& budget() { return budget_; }
  // For errors.
  virtual std::string_view name() const = 0;
  virtual std::string_view name_in_flags() const = 0;

  // As in Driver, but that MapSlab returns the address that kernels use, which UnmapSlab takes.
  virtual absl::StatusOr<uint64_t> ReservePlaces(uint64_t wanted, uint64_t size_bytes) = 0;
  virtual void ReleasePlaces(uint64_t first, uint64_t size_bytes) = 0;
  virtual absl::StatusOr<UniqueFd> CreateSlab(uint64_t size_bytes) = 0;
  virtual absl::StatusOr<backends::DeviceAddress> MapSlab(const UniqueFd& slab, uint64_t place,
                                                          uint64_t size_bytes) = 0;
  virtual void UnmapSlab(backends::DeviceAddress address, uint64_t size_bytes) = 0;

 protected:
  backends::Driver& driver_;
  Budget budget_;
};

class DeviceHeap final : public Heap {
 public:
  using Heap::Heap;

  std::string_view name() const override { return "device memory"; }
  std::string_view name_in_flags() const override { return "memory"; }

  absl::StatusOr<uint64_t> ReservePlaces(uint64_t wanted, uint64_t size_bytes) override {
    return driver_.ReserveAddresses(wanted, size_bytes);
  }
  void ReleasePlaces(uint64_t first, uint64_t size_bytes) override {
    driver_.ReleaseAddresses(first, size_bytes);
  }
  absl::StatusOr<UniqueFd> CreateSlab(uint64_t size_bytes) override {
    return driver_.CreateSlab(size_bytes);
  }
  absl::StatusOr<backends::DeviceAddress> MapSlab(const UniqueFd& slab, uint64_t place,
                                                  uint64_t size_bytes) override {
    KILN_RETURN_IF_ERROR(driver_.MapSlab(slab, place, size_bytes));
    return place;
  }
  void UnmapSlab(backends::DeviceAddress address, uint64_t size_bytes) override {
    driver_.UnmapSlab(address, size_bytes);
  }
};

// Shared memory that is pinned. Its addresses differ from one worker to the next.
class HostHeap final : public Heap {
 public:
  // Pinned pages. Dropping them, on any thread, only retires them, since unpinning stalls every
  // session. The heap must outlive them.
  using Pages = std::shared_ptr<Mapping>;

  struct PinnedSlab {
    UniqueFd memory;
    Pages pages;
    backends::DeviceAddress address = 0;
  };

  // A limit of 0 is half of HostMemoryBytes.
  HostHeap(backends::Driver& driver, uint64_t limit_bytes);
  ~HostHeap() override;

  std::string_view name() const override { return "pinned memory"; }
  std::string_view name_in_flags() const override { return "pinned"; }

  absl::StatusOr<uint64_t> ReservePlaces(uint64_t /*wanted*/, uint64_t /*size_bytes*/) override {
    return backends::kSlabGranularity;
  }
  void ReleasePlaces(uint64_t /*first*/, uint64_t /*size_bytes*/) override {}
  absl::StatusOr<UniqueFd> CreateSlab(uint64_t size_bytes) override;
  absl::StatusOr<backends::DeviceAddress> MapSlab(const UniqueFd& slab, uint64_t place,
                                                  uint64_t size_bytes) override;
  void UnmapSlab(backends::DeviceAddress address, uint64_t /*size_bytes*/) override {
    pinned_.erase(address);
  }

  // For any thread. It takes time in proportion to the size.
  absl::StatusOr<PinnedSlab> Prepare(uint64_t size_bytes);
  // The next CreateSlab and MapSlab use it, if it is of their size.
  void Offer(std::optional<PinnedSlab> slab) { offered_ = std::move(slab); }

  bool has_retired() const { return retired_bytes_ != 0; }
  // Call this when the adapter is idle. CreateSlab calls it only if too much is waiting.
  void UnpinRetired();

 private:
  absl::StatusOr<PinnedSlab> Pin(Mapping mapping);

  std::mutex retired_mutex_;
  std::vector<Mapping> retired_;
  std::atomic<uint64_t> retired_bytes_ = 0;
  std::map<backends::DeviceAddress, Pages> pinned_;
  std::optional<PinnedSlab> offered_;
};

}  // namespace kiln::runtime
