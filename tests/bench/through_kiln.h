// The work, through a daemon.

#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "client/cpp/kiln.h"
#include "tests/bench/child.h"
#include "tests/bench/measure.h"

namespace kiln::bench {

Samples DispatchAndWait(const Session& session, int count);
Samples GraphAndWait(const Session& session, int count, bool unchecked);
TransferTimes TransferHostBuffers(const Session& session, uint64_t size_bytes, int count);
TransferTimes TransferOrdinaryMemory(const Session& session, uint64_t size_bytes, int count);
// Each sample is of a kernel that no cache has.
Samples CompileNewKernels(const Session& session, int count);
// The rounds with which the step kernel takes that long on the device.
uint32_t RoundsFor(const Session& session, double seconds);

// The longest that a dispatch and its wait take, while another thread does `work`.
double LongestDispatchDuring(const Session& session, const std::function<void()>& work);
// These make something large, draw a pixel of it and release it. The mesh has about that many
// triangles.
void MakeLargeMesh(const Session& session, uint32_t triangles);
void MakeLargeScene(Session session, uint32_t instances);

// The arguments of these roles are an address and an adapter. The first also takes the rounds, and
// steps in a crowd. The second sends the seconds from nothing to a first result.
void KilnStepper(const Numbers& parent, std::span<const std::string> arguments);
void KilnStarter(const Numbers& parent, std::span<const std::string> arguments);

// The cores that a daemon and its workers use while `sessions` are open and idle.
double IdleCores(const LocalDaemon& daemon, const std::string& adapter, int sessions,
                 double seconds);
// The bytes by which they and this process grow, from the tenth of `count` allocations to the last.
double GrowthOverAllocations(const LocalDaemon& daemon, const Session& session, int count);

}  // namespace kiln::bench
