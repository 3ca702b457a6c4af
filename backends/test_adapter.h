// An open adapter, for tests of the Driver that run on every back end that is present.

#pragma once

#include <atomic>
#include <cstring>
#include <memory>
#include <span>
#include <thread>
#include <vector>

#include <catch2/catch_message.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "backends/driver.h"
#include "backends/registry.h"
#include "base/shared_memory.h"
#include "tests/status_matchers.h"

namespace kiln::backends {

using testing::CheckFails;
using testing::Ok;
using enum absl::StatusCode;
using Words = std::vector<uint32_t>;

// Skips the test unless `backend` has that many adapters here.
inline void RequireAdapters(const Backend& backend, size_t count) {
  const auto adapters = backend.list_adapters();
  if (!adapters.ok()) SKIP(backend.name << ": " << adapters.status().message());
  if (adapters->size() < count) SKIP(backend.name << " has fewer than " << count << " adapters");
}

// A driver with a stream, a slab of zeros and a slab's worth of pinned memory. A thread uses one at
// a time.
class TestAdapter {
 public:
  static constexpr uint64_t kSize = kSlabGranularity;

  explicit TestAdapter(std::unique_ptr<Driver> opened) : driver(std::move(opened)) {
    Ok(driver->MapSlab(slab, memory, kSize));
    Run(Fill{.destination = memory, .count = kSize});
  }

  explicit TestAdapter(const Backend& backend, uint32_t ordinal = 0)
      : TestAdapter(Open(backend, ordinal)) {}

  ~TestAdapter() {
    driver->DestroyStream(stream);
    driver->UnpinHostMemory({host_.data(), host_.size_bytes()});
    driver->UnmapSlab(memory, kSize);
    driver->ReleaseAddresses(memory, kSize);
  }

  // Returns when `operation` has run, and all before it.
  void Run(const Operation& operation) {
    Ok(driver->Enqueue(stream, operation));
    Ok(driver->Enqueue(stream, Signal{pinned_ + kSize, ++signals_}));
    const std::atomic_ref reached(*reinterpret_cast<uint64_t*>(host_.data() + kSize));
    while (reached != signals_) {
      Ok(driver->CheckStream(stream));
      std::this_thread::yield();
    }
  }

  void Write(DeviceAddress destination, std::span<const std::byte> bytes) {
    std::memcpy(host_.data(), bytes.data(), bytes.size());
    Run(Copy{destination, pinned_, bytes.size()});
  }

  Words Read(DeviceAddress source, size_t count) {
    Run(Copy{pinned_, source, count * 4});
    return PinnedWords(count);
  }

  DeviceAddress pinned() const { return pinned_; }
  Words PinnedWords(size_t count) const {
    const auto* words = reinterpret_cast<const uint32_t*>(host_.data());
    return {words, words + count};
  }

  const std::unique_ptr<Driver> driver;
  const StreamId stream = Ok(driver->CreateStream(/*urgency=*/0));
  const UniqueFd slab = Ok(driver->CreateSlab(kSize));
  const DeviceAddress memory = Ok(driver->ReserveAddresses(0, kSize));

 private:
  static std::unique_ptr<Driver> Open(const Backend& backend, uint32_t ordinal) {
    RequireAdapters(backend, ordinal + 1);
    return Ok(backend.open(ordinal));
  }

  // The last page is for signals.
  const Mapping host_ = Ok(Mapping::Of(Ok(CreateSharedMemory("test", kSize + 4096))));
  const DeviceAddress pinned_ = Ok(driver->PinHostMemory({host_.data(), host_.size_bytes()}));
  uint64_t signals_ = 0;
};

}  // namespace kiln::backends

// These run the rest of the test case once for each `backend`.
#define ON_EVERY_BACKEND(backend)                                                               \
  const Backend backend = GENERATE(CpuBackend(), CudaBackend(), HipBackend(), OpenclBackend()); \
  CAPTURE((backend).name)
#define ON_EVERY_GPU_BACKEND(backend)                            \
  const Backend backend = GENERATE(CudaBackend(), HipBackend()); \
  CAPTURE((backend).name)
