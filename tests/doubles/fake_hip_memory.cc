// Device memory, which is memfds, and registered host memory.

#include <algorithm>

#include <absl/base/no_destructor.h>
#include <sys/stat.h>

#include "tests/doubles/fake_hip.h"

namespace kiln::fake_hip {
namespace {

using backends::DeviceAddress;

// A slab as this process holds it. All handles and mappings of one file share it.
struct Physical {
  Physical(UniqueFd memfd, uint64_t size_bytes) : file(std::move(memfd)), charge(size_bytes) {}

  UniqueFd file;
  Charge charge;
};

struct Allocation : Object {
  std::shared_ptr<Physical> memory;
};

// A release that never frees such a handle keeps its memory for as long as the process lives.
std::shared_ptr<Allocation> HandleOf(UniqueFd file, bool is_ever_freed) {
  static absl::NoDestructor<std::map<ino_t, std::weak_ptr<Physical>>> held;
  static absl::NoDestructor<std::vector<std::shared_ptr<Physical>>> leaked;
  struct stat status = {};
  fstat(file.get(), &status);
  std::erase_if(*held, [](const auto& entry) { return entry.second.expired(); });
  const auto handle = std::make_shared<Allocation>();
  handle->memory = (*held)[status.st_ino].lock();
  if (handle->memory == nullptr) {
    handle->memory = std::make_shared<Physical>(std::move(file), status.st_size);
    (*held)[status.st_ino] = handle->memory;
  }
  if (!is_ever_freed) leaked->push_back(handle->memory);
  return handle;
}

struct Range : Object {
  enum class Kind : uint8_t { kReserved, kMapped, kAccessible, kHost };

  Kind kind = Kind::kReserved;
  DeviceAddress begin = 0;
  DeviceAddress end = 0;
  std::shared_ptr<Physical> memory;  // Of a mapping.
  // Of a reservation: its mappings in the order of their making, and memory that waits for its end.
  std::vector<const Range*> mappings;
  std::vector<std::shared_ptr<Physical>> unmapped;
};

using enum Range::Kind;

DeviceAddress AddressOf(const void* pointer) { return std::bit_cast<DeviceAddress>(pointer); }

// Ranges that do not overlap.
class Ranges {
 public:
  std::shared_ptr<Range> Overlapping(const void* address, size_t size_bytes) const {
    const auto after = by_end_.upper_bound(AddressOf(address));
    if (after == by_end_.end() || after->second->begin >= AddressOf(address) + size_bytes) {
      return nullptr;
    }
    return after->second;
  }

  std::shared_ptr<Range> Holding(const void* address, size_t size_bytes) const {
    std::shared_ptr<Range> range = Overlapping(address, 1);
    return range != nullptr && size_bytes <= range->end - AddressOf(address) ? range : nullptr;
  }

  Range& Exactly(const void* address, size_t size_bytes) const {
    const std::shared_ptr<Range> range = Overlapping(address, 1);
    Require(range != nullptr && range->begin == AddressOf(address) &&
                range->end - range->begin == size_bytes,
            "the range must be one that was given before");
    return *range;
  }

  Range& Add(Range::Kind kind, const void* address, size_t size_bytes) {
    Require(size_bytes > 0 && Overlapping(address, size_bytes) == nullptr,
            "the range must be free");
    const auto range = std::make_shared<Range>();
    range->kind = kind;
    range->begin = AddressOf(address);
    range->end = range->begin + size_bytes;
    by_end_[range->end] = range;
    return *range;
  }

  void Remove(Range& range) {
    range.Retire();
    by_end_.erase(by_end_.find(range.end));
  }

 private:
  std::map<DeviceAddress, std::shared_ptr<Range>> by_end_;
};

absl::NoDestructor<Ranges> reservations;
absl::NoDestructor<Ranges> memories;

void RequireGranular(uint64_t number) {
  Require(number % backends::kSlabGranularity == 0, "sizes and addresses must be granular");
}

void RequireLocation(const hipMemLocation& location) {
  Require(location.type == hipMemLocationTypeDevice, "the location must be a device");
  RequireDevice(location.id);
}

void RequireDescriptor(hipMemAllocationHandleType type) {
  Require(type == hipMemHandleTypePosixFileDescriptor, "the handle must be a file descriptor");
}

int DescriptorOf(void* handle) {
  const bool is_number = AddressOf(handle) < (1U << 20);
  Require(is_number == PlayedRelease().imports_descriptor_by_value(),
          "the descriptor must be passed as this version takes it");
  return is_number ? static_cast<int>(AddressOf(handle)) : *static_cast<int*>(handle);
}

bool IsSumOfFirstMappings(const Range& reservation, uint64_t size_bytes) {
  uint64_t total_bytes = 0;
  for (const Range* mapping : reservation.mappings) {
    total_bytes += mapping->end - mapping->begin;
    if (total_bytes == size_bytes) return true;
  }
  return false;
}

Range& Registered(const void* host) {
  const std::shared_ptr<Range> range = memories->Overlapping(host, 1);
  Require(range != nullptr && range->kind == kHost && range->begin == AddressOf(host),
          "the host memory must be registered");
  return *range;
}

}  // namespace

std::shared_ptr<Object> MemoryAt(const void* address, size_t size_bytes) {
  std::shared_ptr<Range> range = memories->Holding(address, size_bytes);
  Require(range != nullptr && range->kind != kMapped,
          "the bytes must lie in one accessible mapping, or in one registered range");
  return range;
}

bool IsOrdinaryHostMemory(const void* address) {
  return address != nullptr && memories->Overlapping(address, 1) == nullptr &&
         reservations->Overlapping(address, 1) == nullptr;
}

extern "C" {

hipError_t hipMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  return Serve(__func__, [&] {
    if (PlayedRelease().frees_executable_when_done()) FreeDestroyedExecutables();
    *total_bytes = Engine().info().memory_bytes;
    *free_bytes = *total_bytes - std::min(*total_bytes, Charge::total_bytes());
  });
}

hipError_t hipMemAddressReserve(void** address, size_t size_bytes, size_t alignment, void* wanted,
                                unsigned long long flags) {
  return Serve(__func__, [&] {
    Require(flags == 0 && alignment <= backends::kSlabGranularity,
            "there are no flags, and no larger alignments");
    RequireGranular(AddressOf(wanted) | size_bytes);
    *address =
        std::bit_cast<void*>(Check(Engine().ReserveAddresses(AddressOf(wanted), size_bytes)));
    reservations->Add(kReserved, *address, size_bytes);
  });
}

hipError_t hipMemAddressFree(void* address, size_t size_bytes) {
  return Serve(__func__, [&] {
    Range& reservation = reservations->Exactly(address, size_bytes);
    Require(memories->Overlapping(address, size_bytes) == nullptr,
            "nothing may still be mapped there", hipErrorIllegalState);
    reservations->Remove(reservation);
    Engine().ReleaseAddresses(AddressOf(address), size_bytes);
  });
}

hipError_t hipMemCreate(hipMemGenericAllocationHandle_t* memory, size_t size_bytes,
                        const hipMemAllocationProp* properties, unsigned long long flags) {
  return Serve(__func__, [&] {
    Require(flags == 0 && size_bytes > 0 && properties->type == hipMemAllocationTypePinned,
            "the memory must be pinned and not empty, with no flags");
    RequireGranular(size_bytes);
    RequireLocation(properties->location);
    RequireDescriptor(properties->requestedHandleType);
    UniqueFd slab = Check(Engine().CreateSlab(size_bytes));
    if (Setting("KILN_FAKE_HIP_DIRTY", 0) == 1) {
      const std::string dirt(size_bytes, '?');
      Require(std::cmp_equal(pwrite(slab.get(), dirt.data(), size_bytes, 0), size_bytes),
              "dirty memory must be small");
    }
    Publish(memory, HandleOf(std::move(slab), PlayedRelease().frees_created_memory()));
  });
}

hipError_t hipMemRelease(hipMemGenericAllocationHandle_t memory) {
  return Serve(__func__, [&] { Withdraw<Allocation>(memory); });
}

hipError_t hipMemExportToShareableHandle(void* fd, hipMemGenericAllocationHandle_t memory,
                                         hipMemAllocationHandleType type,
                                         unsigned long long flags) {
  return Serve(__func__, [&] {
    Require(flags == 0, "there are no flags");
    RequireDescriptor(type);
    const int copy = dup(Find<Allocation>(memory)->memory->file.get());
    if (copy < 0) Refuse(hipErrorOutOfMemory);
    *static_cast<int*>(fd) = copy;
  });
}

hipError_t hipMemImportFromShareableHandle(hipMemGenericAllocationHandle_t* memory, void* fd,
                                           hipMemAllocationHandleType type) {
  return Serve(__func__, [&] {
    RequireDescriptor(type);
    UniqueFd copy(fcntl(DescriptorOf(fd), F_DUPFD_CLOEXEC, 0));
    if (!copy) Refuse(hipErrorInvalidValue);
    Publish(memory, HandleOf(std::move(copy), PlayedRelease().frees_imported_memory()));
  });
}

hipError_t hipMemMap(void* address, size_t size_bytes, size_t offset,
                     hipMemGenericAllocationHandle_t memory, unsigned long long flags) {
  return Serve(__func__, [&] {
    std::shared_ptr<Physical> physical = Find<Allocation>(memory)->memory;
    Require(flags == 0 && offset == 0 && size_bytes == physical->charge.size_bytes(),
            "all of the memory must be mapped, with no flags");
    RequireGranular(AddressOf(address));
    const std::shared_ptr<Range> reservation = reservations->Holding(address, size_bytes);
    Require(reservation != nullptr, "the range must be reserved");
    Range& mapping = memories->Add(kMapped, address, size_bytes);
    mapping.memory = std::move(physical);
    reservation->mappings.push_back(&mapping);
  });
}

hipError_t hipMemSetAccess(void* address, size_t size_bytes, const hipMemAccessDesc* access,
                           size_t count) {
  return Serve(__func__, [&] {
    Range& range = memories->Exactly(address, size_bytes);
    Require(range.kind == kMapped && count == 1 && access->flags == hipMemAccessFlagsProtReadWrite,
            "a new mapping must be opened to one device, for reading and writing");
    RequireLocation(access->location);
    if (PlayedRelease().sums_mappings_from_first() &&
        !IsSumOfFirstMappings(*reservations->Holding(address, size_bytes), size_bytes)) {
      Refuse(hipErrorInvalidValue);
    }
    Check(Engine().MapSlab(range.memory->file, range.begin, size_bytes));
    range.kind = kAccessible;
  });
}

hipError_t hipMemUnmap(void* address, size_t size_bytes) {
  return Serve(__func__, [&] {
    // Graphs that used the range may hold it for longer, but not its memory.
    const std::shared_ptr<Range> range = memories->Holding(address, size_bytes);
    Require(memories->Exactly(address, size_bytes).kind != kHost, "the range must be a mapping");
    memories->Remove(*range);
    Range& reservation = *reservations->Holding(address, size_bytes);
    std::erase(reservation.mappings, range.get());
    if (PlayedRelease().frees_only_with_reservation())
      reservation.unmapped.push_back(range->memory);
    range->memory = nullptr;
    if (range->kind == kAccessible) Engine().UnmapSlab(AddressOf(address), size_bytes);
  });
}

hipError_t hipHostRegister(void* host, size_t size_bytes, unsigned flags) {
  return Serve(__func__, [&] {
    Require(flags == hipHostRegisterMapped, "the memory must be mapped for the device");
    memories->Add(kHost, host, size_bytes);
  });
}

hipError_t hipHostUnregister(void* host) {
  return Serve(__func__, [&] { memories->Remove(Registered(host)); });
}

hipError_t hipHostGetDevicePointer(void** address, void* host, unsigned flags) {
  return Serve(__func__, [&] {
    Require(flags == 0, "there are no flags");
    *address = std::bit_cast<void*>(Registered(host).begin);
  });
}

}  // extern "C"
}  // namespace kiln::fake_hip
