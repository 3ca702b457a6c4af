// The same work on the bare CUDA driver, in the caller's process, with none of Kiln's code.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "proto/results.h"
#include "tests/bench/child.h"
#include "tests/bench/measure.h"
#include "tests/bench/mps_daemon.h"

namespace kiln::bench {

// Keeps a context, and the workload's kernels as files for its children.
class CudaBaseline {
 public:
  // `folder` is its to write in.
  CudaBaseline(const Adapter& adapter, std::string folder);

  Samples DispatchAndWait(int count) const;
  Samples GraphAndWait(int count) const;
  TransferTimes Transfer(uint64_t size_bytes, bool pinned, int count) const;

  // Nothing unless a context can be opened under it.
  std::optional<MpsDaemon> StartMps() const;

  // What Child::InRole takes for the roles below.
  std::vector<std::string> Role(const char* name, uint32_t number = 0) const;

 private:
  Adapter adapter_;
  std::string folder_;
};

// Steps in a crowd, with a context of its own. The number is that of the rounds.
void CudaStepper(const Numbers& parent, std::span<const std::string> arguments);
// The same under StartMps's daemon.
void MpsStepper(const Numbers& parent, std::span<const std::string> arguments);
// Sends 1 if that daemon serves it, or else 0.
void MpsChecker(const Numbers& parent, std::span<const std::string> arguments);
// Sends the seconds from nothing to a first result.
void CudaStarter(const Numbers& parent, std::span<const std::string> arguments);
// Sends the seconds that Slang and NVRTC take from cold.
void ColdCompiler(const Numbers& parent, std::span<const std::string> arguments);

}  // namespace kiln::bench
