// Bare gRPC over loopback TCP: Kiln's messages, to a server that does nothing with them.

#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "tests/bench/child.h"
#include "tests/bench/measure.h"

namespace kiln::bench {

class GrpcBaseline {
 public:
  GrpcBaseline();

  Samples EmptyCall(int count) const;
  // In messages of the size that Kiln's client sends. The server keeps the bytes, and gives them
  // back.
  TransferTimes Transfer(uint64_t size_bytes, int count) const;

 private:
  Child server_;
  std::string address_;
};

// Sends its port, and serves until its parent has gone.
void GrpcServer(const Numbers& parent, std::span<const std::string> arguments);

}  // namespace kiln::bench
