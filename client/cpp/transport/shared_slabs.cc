#include "client/cpp/transport/shared_slabs.h"

#include <bit>
#include <utility>

#include <sys/socket.h>

#include "base/fork.h"
#include "base/shared_memory.h"
#include "wire/view_notice.h"

namespace kiln {
namespace {

// A larger slab is not worth holding back from the system.
constexpr uint64_t kLargestKeptSlabBytes = 256 << 20;

// Has the daemon know of a mapping for as long as the result lives.
std::shared_ptr<std::byte> Announced(std::shared_ptr<std::byte> mapped,
                                     std::shared_ptr<const UniqueFd> socket, uint64_t slab) {
  const auto tell = [socket = std::move(socket), slab, owner = OwningProcess()](bool is_mapped) {
    const ViewNotice notice = {slab, is_mapped ? 1U : 0U};
    // If this fails, only the daemon's count is off, and only until the socket closes.
    if (owner.is_this_one())
      send(socket->get(), &notice, sizeof notice, MSG_DONTWAIT | MSG_NOSIGNAL);
  };
  tell(true);
  std::byte* first = mapped.get();
  return {first, [mapped = std::move(mapped), tell](std::byte* /*first*/) mutable {
            mapped.reset();
            tell(false);
          }};
}

}  // namespace

absl::StatusOr<std::shared_ptr<std::byte>> SharedSlabs::MapOnHost(uint64_t buffer) {
  return Map(buffer, /*is_on_host=*/true,
             [&](const UniqueFd& memory, uint64_t /*size_bytes*/) -> absl::StatusOr<Slab> {
               KILN_ASSIGN_OR_RETURN(Mapping mapping, Mapping::Of(memory));
               const auto owner = std::make_shared<Mapping>(std::move(mapping));
               return Slab(owner, owner->data());
             });
}

absl::StatusOr<std::shared_ptr<std::byte>> SharedSlabs::MapOnGpu(uint64_t buffer,
                                                                 const backends::ClientGpu& gpu) {
  return Map(buffer, /*is_on_host=*/false,
             [&](const UniqueFd& memory, uint64_t size_bytes) -> absl::StatusOr<Slab> {
               KILN_ASSIGN_OR_RETURN(const backends::DeviceAddress address,
                                     gpu.MapSlab(memory, size_bytes));
               return Slab(
                   std::bit_cast<std::byte*>(address),
                   [&gpu, address, size_bytes, owner = OwningProcess()](std::byte* /*first*/) {
                     if (owner.is_this_one()) gpu.UnmapSlab(address, size_bytes);
                   });
             });
}

absl::StatusOr<std::shared_ptr<std::byte>> SharedSlabs::Map(uint64_t buffer, bool is_on_host,
                                                            Mapper map) {
  v1::Request request;
  request.mutable_share_buffer()->set_buffer(buffer);
  UniqueFd memory;
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, link_.Call(std::move(request), &memory));
  const v1::ShareBufferResponse& place = reply.share_buffer();

  const std::scoped_lock lock(mutex_);
  Slab slab = slabs_[place.slab()].lock();
  if (slab == nullptr) {
    if (!memory) return ResourceExhausted("this process has no descriptor left for a slab");
    KILN_ASSIGN_OR_RETURN(slab, map(memory, place.slab_bytes()));
    slab = Announced(std::move(slab), link_.views(), place.slab());
    if (is_on_host && place.slab_bytes() <= kLargestKeptSlabBytes) last_on_host_ = slab;
    std::erase_if(slabs_, [](const auto& entry) { return entry.second.expired(); });
    slabs_[place.slab()] = slab;
  }
  return std::shared_ptr<std::byte>(slab, slab.get() + place.offset());
}

}  // namespace kiln
