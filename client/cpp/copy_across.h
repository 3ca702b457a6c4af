#pragma once

#include <cstdint>

#include "base/status.h"
#include "client/cpp/buffer.h"
#include "client/cpp/stream.h"

namespace kiln {

struct CopyAcrossOptions {
  // Each is of its own buffer's session. The copy follows what both already hold.
  Stream source_stream;
  Stream destination_stream;
  // Does not try the direct route.
  bool through_host = false;
};

enum class CopyRoute : uint8_t { kDeviceToDevice, kThroughHost };

// Copies between buffers of any two sessions, and returns when the bytes have arrived. They pass
// through this process unless the two are of one daemon and the destination's adapter can address
// the source's memory. Leave both ranges alone meanwhile.
absl::StatusOr<CopyRoute> CopyAcross(const Buffer& source, const Buffer& destination,
                                     CopyRange range = {}, const CopyAcrossOptions& options = {});

}  // namespace kiln
