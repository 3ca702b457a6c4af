#pragma once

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

// The limits that a worker's sessions share with each other and with other workers'.
struct AdapterQuotas {
  // The account and the socket must outlive the device.
  AdapterQuotas(UsageAccount& account, runtime::Device& device, MessageSocket& front);

  UsageAccount& account;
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
