#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "client/cpp/kiln.h"
#include "tests/bench/cuda_baseline.h"
#include "tests/bench/grpc_baseline.h"
#include "tests/bench/report.h"

namespace kiln::bench {

// Measures each piece of work through a private daemon, and then on its baseline.
class Suite {
 public:
  using Part = std::vector<Row> (Suite::*)() const;

  // `quick` does very little of each, to show that all of it works.
  Suite(const std::string& adapter, const std::string& folder, bool quick);

  // By name, in the table's order.
  static const std::vector<std::pair<std::string, Part>>& Parts();

  const Adapter& adapter() const { return local_.adapter(); }

 private:
  std::vector<Row> Dispatch() const;
  std::vector<Row> Opencl() const;
  std::vector<Row> Python() const;
  std::vector<Row> Graph() const;
  std::vector<Row> Transfers() const;
  std::vector<Row> Clients() const;
  std::vector<Row> Mps() const;
  std::vector<Row> Tcp() const;
  std::vector<Row> Start() const;
  std::vector<Row> Compile() const;
  std::vector<Row> Idle() const;
  std::vector<Row> Allocations() const;
  std::vector<Row> Neighbours() const;

  // What Child::InRole takes for a client of the daemon's that steps in a crowd.
  std::vector<std::string> Stepper(uint32_t rounds) const;

  int Count(int full) const { return quick_ ? 1 + (full / 1000) : full; }
  uint64_t transfer_bytes() const { return quick_ ? 4 << 20 : 256 << 20; }
  double crowd_seconds() const { return quick_ ? 0.1 : 2; }

  bool quick_;
  std::string folder_;
  LocalDaemon daemon_;
  Session local_;
  std::optional<CudaBaseline> cuda_;
};

}  // namespace kiln::bench
