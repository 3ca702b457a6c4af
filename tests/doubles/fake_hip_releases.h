// How ROCm's releases differ. Files are those of ROCm/clr, and bare numbers are threads of
// ROCm/rocm-systems. Where a change's release is not stated there, it is taken from its date.

#pragma once

#include <utility>

namespace kiln::fake_hip {

class Release {
 public:
  // As hipRuntimeGetVersion gives it. Its last five digits number the build.
  explicit Release(int version) : version_(version) {}

  int version() const { return version_; }

  // hip_vm.hpp: in 6.2, a handle's destructor is empty. ROCm/hip 3781 saw the same until 6.4.2.
  bool frees_created_memory() const {
    constexpr int kRocm642 = 60'443'484;
    return name() == Name(6, 3) || version_ >= kRocm642;
  }
  // hip_vm.cpp: an import left the table in which its destructor looks for it (ROCm/clr 193).
  bool frees_imported_memory() const { return name() >= Name(7, 1); }
  // Unmapping leaves the memory's descriptor mapped, until its reservation is freed (4363).
  bool frees_only_with_reservation() const { return name() == Name(7, 2); }
  // hip_vm.cpp: hipMemSetAccess adds up a reservation's mappings from the first, whichever is
  // meant, and fails unless a running total is the size (2516, 2451).
  bool sums_mappings_from_first() const { return name() >= Name(7, 0) && name() <= Name(7, 2); }
  // Earlier releases take the descriptor's address (1564).
  bool imports_descriptor_by_value() const { return name() >= Name(7, 1); }

  // hip_texture.cpp: earlier releases use the first mode for every axis.
  bool has_address_mode_for_each_axis() const { return name() >= Name(6, 4); }
  // On Linux (2082).
  bool has_mipmaps() const { return name() > Name(7, 2); }

  // hip_graph.cpp: earlier releases free a launched executable only at a synchronising call.
  bool frees_executable_when_done() const { return name() >= Name(6, 4); }

 private:
  using Name = std::pair<int, int>;

  Name name() const { return {version_ / 10'000'000, version_ / 100'000 % 100}; }

  int version_;
};

}  // namespace kiln::fake_hip
