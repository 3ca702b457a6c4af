#pragma once

#include "base/host_memory.h"
#include "base/message_socket.h"
#include "kiln/internal/control.pb.h"
#include "server/control/flight_board.h"
#include "server/control/meter_board.h"
#include "server/runtime/device.h"
#include "server/worker/objects/quota.h"

namespace kiln {
class EventLoop;
class ThreadPool;
}  // namespace kiln

namespace kiln::worker {

class Compilers;
class SharedAssets;

// The limits that an adapter's sessions share, other than those on memory.
struct AdapterQuotas {
  explicit AdapterQuotas(const internal::Limits& limits)
      : descriptors({"the adapter", "descriptors", "--max-descriptors, and `ulimit -Hn`",
                     limits.descriptors()}),
        compiles({"the adapter", "unfinished compiles", "--max-compiles", limits.compiles()}),
        build_bytes({"the adapter", "bytes of meshes and rays that are being built",
                     "the host's memory", HostMemoryBytes()}) {}

  Quota descriptors;
  Quota compiles;
  Quota build_bytes;
};

// What the sessions of a worker share.
struct Services {
  const internal::WorkerOptions& options;
  MessageSocket& front;
  FlightBoard& flights;
  const MeterBoard& meters;
  EventLoop& loop;
  runtime::Device& device;
  Compilers& compilers;
  // For what is slow: loading kernels, and making or freeing host pages. On the CPU, loading runs a
  // kernel's code, so these threads are confined as the executor's is.
  ThreadPool& loaders;
  AdapterQuotas& quotas;
  SharedAssets& assets;
};

}  // namespace kiln::worker
