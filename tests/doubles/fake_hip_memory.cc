// Device memory, which is memfds, and registered host memory.

#include <absl/base/no_destructor.h>
#include <sys/stat.h>

#include "tests/doubles/fake_hip.h"

namespace kiln::fake_hip {
namespace {

using backends::DeviceAddress;

struct Allocation : Object {
  explicit Allocation(UniqueFd memfd) : file(std::move(memfd)) {}

  size_t size_bytes() const {
    struct stat status = {};
    fstat(file.get(), &status);
    return status.st_size;
  }

  UniqueFd file;
};

struct Range : Object {
  enum class Kind : uint8_t { kReserved, kMapped, kAccessible, kHost };

  Kind kind = Kind::kReserved;
  DeviceAddress begin = 0;
  DeviceAddress end = 0;
  std::shared_ptr<Allocation> allocation;  // While it is kMapped.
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

// Before ROCm 7.1, `handle` points to the descriptor.
int DescriptorOf(void* handle) {
  const bool is_number = AddressOf(handle) < (1U << 20);
  Require(is_number == (RuntimeVersion() >= 70'100'000),
          "the descriptor must be passed as this version takes it");
  return is_number ? static_cast<int>(AddressOf(handle)) : *static_cast<int*>(handle);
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
    const backends::MemoryInfo memory = Check(Engine().QueryMemory());
    *free_bytes = memory.free_bytes;
    *total_bytes = memory.total_bytes;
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
    Publish(memory, std::make_shared<Allocation>(std::move(slab)));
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
    const int copy = dup(Find<Allocation>(memory)->file.get());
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
    Publish(memory, std::make_shared<Allocation>(std::move(copy)));
  });
}

hipError_t hipMemMap(void* address, size_t size_bytes, size_t offset,
                     hipMemGenericAllocationHandle_t memory, unsigned long long flags) {
  return Serve(__func__, [&] {
    std::shared_ptr<Allocation> allocation = Find<Allocation>(memory);
    Require(flags == 0 && offset == 0 && size_bytes == allocation->size_bytes(),
            "all of the memory must be mapped, with no flags");
    RequireGranular(AddressOf(address));
    Require(reservations->Holding(address, size_bytes) != nullptr, "the range must be reserved");
    memories->Add(kMapped, address, size_bytes).allocation = std::move(allocation);
  });
}

hipError_t hipMemSetAccess(void* address, size_t size_bytes, const hipMemAccessDesc* access,
                           size_t count) {
  return Serve(__func__, [&] {
    Range& range = memories->Exactly(address, size_bytes);
    Require(range.kind == kMapped && count == 1 && access->flags == hipMemAccessFlagsProtReadWrite,
            "a new mapping must be opened to one device, for reading and writing");
    RequireLocation(access->location);
    Check(Engine().MapSlab(range.allocation->file, range.begin, size_bytes));
    range.kind = kAccessible;
    range.allocation = nullptr;
  });
}

hipError_t hipMemUnmap(void* address, size_t size_bytes) {
  return Serve(__func__, [&] {
    Range& range = memories->Exactly(address, size_bytes);
    const Range::Kind kind = range.kind;
    Require(kind != kHost, "the range must be a mapping");
    memories->Remove(range);
    if (kind == kAccessible) Engine().UnmapSlab(AddressOf(address), size_bytes);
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
