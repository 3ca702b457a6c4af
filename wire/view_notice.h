#pragma once

#include <cstdint>

namespace kiln {

// A local client sends a socket of packets with its LocalHello, and one of these on it whenever it
// maps or unmaps a slab. It closes the socket once it has neither the session nor any of its slabs.
struct ViewNotice {
  // As in ShareBufferResponse.
  uint64_t slab = 0;
  uint64_t is_mapped = 0;
};

}  // namespace kiln
