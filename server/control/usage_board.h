// What each of an adapter's workers holds, so that together they keep to its limits and to their
// tenants' quotas without asking the front. A worker can write only its own page, so no stray
// pointer changes another's account.

#pragma once

#include <cstdint>
#include <utility>

#include "base/shared_memory.h"
#include "base/status.h"

namespace kiln {

enum class Resource : uint8_t {
  kDeviceBytes,
  kPinnedBytes,
  // The daemon's own memory: for objects, and for meshes and rays that are being built.
  kHostBytes,
  kCompiles,
  kDescriptors,
};

// The front's side. A slot is a worker's, or stands for memory that only clients still map.
class UsageBoard {
 public:
  static constexpr uint32_t kSlots = 1024;

  static absl::StatusOr<UsageBoard> Create();

  // What UsageAccount::Open takes.
  const UniqueFd& memory() const { return memory_; }

  // For every tenant. There is none at first.
  void SetQuota(Resource resource, uint64_t quota) const;

  // `tenant` is any number but 0. The slot holds nothing.
  absl::StatusOr<uint32_t> TakeSlot(uint32_t tenant) const;
  void GiveBack(uint32_t slot) const;
  void Set(uint32_t slot, Resource resource, uint64_t amount) const;

 private:
  UsageBoard(UniqueFd memory, Mapping mapping)
      : memory_(std::move(memory)), mapping_(std::move(mapping)) {}

  UniqueFd memory_;
  Mapping mapping_;
};

// A worker's side. Any thread may Add and GiveBack, and one does the rest.
class UsageAccount {
 public:
  static absl::StatusOr<UsageAccount> Open(const UniqueFd& memory, uint32_t slot);

  void Set(Resource resource, uint64_t amount) const;
  void Add(Resource resource, uint64_t amount) const;
  void GiveBack(Resource resource, uint64_t amount) const { Add(resource, -amount); }

  // Call it once `more` has been entered: then of two workers that ask at once, one sees the other.
  // RESOURCE_EXHAUSTED if the tenant has passed its quota, or all workers `adapter_limit`.
  absl::Status Check(Resource resource, uint64_t more, uint64_t adapter_limit) const;
  // Whether another slot holds any.
  bool IsShared(Resource resource) const;

  // While this is set, Check passes. A session gets back what it had, whatever has changed since.
  void set_restoring(bool restoring) { restoring_ = restoring; }

 private:
  UsageAccount(Mapping all, Mapping own, uint32_t slot)
      : all_(std::move(all)), own_(std::move(own)), slot_(slot) {}

  Mapping all_;
  Mapping own_;
  uint32_t slot_;
  bool restoring_ = false;
};

}  // namespace kiln
