#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backends/driver.h"
#include "kiln/internal/compiler.pb.h"
#include "wire/arguments.h"

namespace kiln::runtime {

// An entry point that is loaded on the adapter.
struct Kernel {
  backends::KernelId id = {};
  std::string name;  // Such as "kernel 'saxpy'".
  v1::Signature signature;
  std::array<uint32_t, 3> group_size = {};
  // As the adapter has it.
  uint64_t max_threads_per_axis = backends::AdapterInfo().max_threads_per_axis;
  std::vector<BufferSlot> buffer_slots;
  std::vector<TextureSlot> texture_slots;
  // See kiln.v1.CreateKernelRequest.repeatable.
  bool is_repeatable = false;
  // Whether it is one of Kiln's, and not a client's.
  bool is_builtin = false;
};

// Shares loaded kernels between sessions, by content, because loading and unloading stall a GPU.
// It must outlive them.
class LoadedKernels {
 public:
  explicit LoadedKernels(backends::Driver& driver) : driver_(driver) {}
  LoadedKernels(const LoadedKernels&) = delete;
  LoadedKernels& operator=(const LoadedKernels&) = delete;
  ~LoadedKernels() { Trim(0); }

  // Any thread may call this. It can block as Driver::LoadKernel does, unless the kernel is loaded.
  absl::StatusOr<std::shared_ptr<const Kernel>> Load(const internal::CompiledKernel& compiled);

  // Unloads the kernels that nobody holds, but for the `keep` that were last asked for. Call it
  // only while the adapter is idle.
  void Trim(size_t keep);

 private:
  struct Entry {
    std::shared_ptr<const Kernel> kernel;
    uint64_t last_use = 0;
  };

  backends::Driver& driver_;
  std::mutex mutex_;
  // Two threads may load one kernel at once; the spare is trimmed like any other.
  std::multimap<std::string, Entry> entries_;
  uint64_t uses_ = 0;
};

}  // namespace kiln::runtime
