#pragma once

#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/server_callback.h>

#include "base/event_loop.h"
#include "kiln/v1/device.pb.h"
#include "server/front/listen/access.h"
#include "server/front/supervise/adapter_set.h"

namespace kiln::front {

// It writes the bytes of v1::Reply messages, so that the worker's need not be parsed.
using SessionReactor = grpc::ServerBidiReactor<v1::Request, grpc::ByteBuffer>;

// Serves one call of Device.Connect, whose session ends with it. If there is no `caller`, the call
// is refused with that error. The reactor deletes itself.
SessionReactor* NewStreamedSession(EventLoop& loop, const Access& access, AdapterSet& adapters,
                                   const absl::StatusOr<Caller>& caller);

}  // namespace kiln::front
