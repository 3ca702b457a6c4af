#pragma once

#include <optional>
#include <utility>

#include "kiln/internal/control.pb.h"
#include "server/runtime/builtin_kernels.h"
#include "server/worker/objects/asset_holds.h"
#include "server/worker/objects/chores.h"
#include "server/worker/objects/doorbells.h"
#include "server/worker/objects/journal.h"
#include "server/worker/objects/object_table.h"
#include "server/worker/objects/pools.h"
#include "server/worker/objects/services.h"
#include "server/worker/objects/session_quotas.h"
#include "server/worker/objects/streams.h"

namespace kiln::worker {

// The parts of what one session has on the adapter, in an order in which they can end. Its streams
// must be started, and then its pools started or restored.
class Workspace {
 public:
  // The first two must outlive it.
  Workspace(const Services& services, const ObjectKinds& kinds,
            const internal::ToWorker::Attach& attach)
      : services_(services),
        meters_(services.meters.session(attach.meter_slot())),
        quotas_(limits(), services.quotas.account),
        journal_(services.front, attach.session(), attach.last_key()),
        asset_holds_(*this, attach.caller()),
        streams_(services.device,
                 {services.flights,
                  {meters_.work, services.meters.adapter().work},
                  attach.session(),
                  UrgencyOf(attach.priority())},
                 limits().session_streams()),
        objects_(*this, kinds) {}

  const Services& services() const { return services_; }
  runtime::Device& device() const { return services_.device; }
  const internal::Limits& limits() const { return services_.options.limits(); }
  SessionMeters& meters() const { return meters_; }
  SessionQuotas& quotas() { return quotas_; }
  Journal& journal() { return journal_; }
  Pools& pools() { return pools_; }
  runtime::SlabPool& pool(v1::Heap heap = v1::HEAP_DEVICE) const { return pools_.of(heap); }
  AssetHolds& asset_holds() { return asset_holds_; }
  runtime::BuiltinKernels& kernels() { return kernels_; }
  Chores& chores() { return chores_; }
  Streams& streams() { return streams_; }
  ObjectTable& objects() { return objects_; }
  // Absent until the client asks for them.
  std::optional<Doorbells>& doorbells() { return doorbells_; }

  // Whether it has no work on the device, and no chores.
  bool idle() const { return chores_.empty() && streams_.idle(); }

  // Cancels what has not started, and stops telling the front. Destroy it once it is idle.
  void Close() {
    journal_.Close();
    doorbells_.reset();
    streams_.Cancel();
    // What running work does not hold can serve other sessions at once, unless there is very much.
    chores_.Dispose(std::exchange(objects_.handles(), {}));
    chores_.Advance();
  }

 private:
  static int UrgencyOf(v1::Priority priority) {
    return priority == v1::PRIORITY_HIGH ? 1 : priority == v1::PRIORITY_LOW ? -1 : 0;
  }

  const Services& services_;
  SessionMeters& meters_;
  SessionQuotas quotas_;
  Journal journal_;
  Pools pools_{*this};
  AssetHolds asset_holds_;
  runtime::BuiltinKernels kernels_;
  // What follows may add some as it ends.
  Chores chores_{journal_};
  Streams streams_;
  ObjectTable objects_;
  std::optional<Doorbells> doorbells_;
};

}  // namespace kiln::worker
