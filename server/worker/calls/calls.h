// The calls of the Device service, with the kinds of object that they make.

#pragma once

#include "server/worker/session/registry.h"

namespace kiln::worker {

// All of them. The registry must stay where it is.
void AddDeviceApi(Registry& registry);

// Those of the file with the same name.
void AddBacklogReview(Registry& registry);
void AddClaims(Registry& registry);
void AddDoorbellCalls(Registry& registry);
void AddKernelCalls(Registry& registry);
void AddLoanCalls(Registry& registry);
void AddMemoryCalls(Registry& registry);
void AddTextureCalls(Registry& registry);
void AddWaitCalls(Registry& registry);
void AddWorkCalls(Registry& registry);

}  // namespace kiln::worker
