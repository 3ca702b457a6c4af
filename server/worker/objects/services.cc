#include "server/worker/objects/services.h"

#include <utility>

#include "base/host_memory.h"

namespace kiln::worker {

AdapterQuotas::AdapterQuotas(UsageAccount& account, runtime::Device& device, MessageSocket& front)
    : account(account),
      build_bytes({"the adapter", "bytes of meshes and rays that are being built",
                   "the host's memory", HostMemoryBytes()},
                  Quota::Wider{account, Resource::kHostBytes}) {
  const auto share = [&](runtime::Heap::Budget& budget, Resource resource) {
    budget.others = {
        .announce = [&account, resource](uint64_t bytes) { account.Set(resource, bytes); },
        .check = [&account, resource, limit = budget.limit_bytes](
                     uint64_t more) { return account.Check(resource, more, limit); },
        .ask_to_trim =
            [&account, &front, resource] {
              internal::ToFront message;
              message.set_short_of_memory(true);
              return account.IsShared(resource) && front.Send(message).ok();
            }};
  };
  share(device.device_heap().budget(), Resource::kDeviceBytes);
  share(device.host_heap().budget(), Resource::kPinnedBytes);
}

}  // namespace kiln::worker
