// Limits of the protocol, which both ends know.

#pragma once

#include <cstdint>

namespace kiln {

// gRPC's default for what either end receives, so that plain clients need no settings.
inline constexpr uint64_t kMaxMessageBytes = 4 << 20;

// The most that one Download returns, which leaves room for the message around it.
inline constexpr uint64_t kMaxDownloadBytes = kMaxMessageBytes - 1024;

// Names the stream on which new objects get their first contents. No handle has this value.
inline constexpr uint64_t kSetupStream = 1;

inline constexpr uint64_t kMaxSessionsPerAdapter = 240;

// Of one CreateMeshRequest, whose meshes the executor makes in one turn.
inline constexpr uint64_t kMaxMeshParts = 256;

// Of labels, and sessions' names.
inline constexpr uint64_t kMaxLabelBytes = 256;

// Of a shared mesh's or texture's key.
inline constexpr uint64_t kMaxKeyBytes = 64;

}  // namespace kiln
