#include "server/worker/calls/new_buffer.h"

#include <chrono>
#include <optional>
#include <utility>

#include <absl/cleanup/cleanup.h>

namespace kiln::worker {
namespace {

using PinnedSlab = runtime::HostHeap::PinnedSlab;

// Makes and pins a host slab on another thread. Without one the pool tries for itself, and frees
// what it can first.
Task<std::optional<PinnedSlab>> PrepareSlab(Call& call, uint64_t size_bytes) {
  runtime::HostHeap& heap = call.workspace().device().host_heap();
  heap.budget().Hold(size_bytes);
  const absl::Cleanup give_back = [&] { heap.budget().LetGo(size_bytes); };
  absl::StatusOr<PinnedSlab> slab;
  co_await call.Offload([&] { slab = heap.Prepare(size_bytes); });
  co_return slab.ok() ? std::optional(*std::move(slab)) : std::nullopt;
}

}  // namespace

absl::StatusOr<NewBuffer> NewBuffer::Make(Workspace& workspace, v1::CreateBufferRequest request) {
  internal::Description description;
  *description.mutable_buffer()->mutable_request() = std::move(request);
  KILN_ASSIGN_OR_RETURN(const SharedObject object,
                        workspace.objects().Make(std::move(description)));
  return NewBuffer{object, runtime::BufferSpan::All(object->As<const runtime::Buffer>())};
}

absl::StatusOr<NewBuffer> NewBuffer::Make(Workspace& workspace, uint64_t size_bytes,
                                          std::string_view label) {
  v1::CreateBufferRequest request;
  request.set_size_bytes(size_bytes);
  request.set_label(label);
  return Make(workspace, std::move(request));
}

Task<NewBuffer> NewBuffer::MakeWhenItFits(Call& call, const v1::CreateBufferRequest& request) {
  constexpr std::chrono::seconds kPatience(5);
  constexpr std::chrono::milliseconds kPatienceWithOthers(500);
  constexpr std::chrono::milliseconds kInterval(1);
  Workspace& workspace = call.workspace();
  runtime::Device& device = workspace.device();
  runtime::SlabPool& pool = workspace.pool(request.heap());
  // No wait can help.
  if (request.size_bytes() > pool.budget().limit_bytes) co_return Make(workspace, request);

  const Deadline deadline = DeadlineIn(kPatience);
  const bool pins = request.heap() == v1::HEAP_HOST && device.driver().traits().pins_host_memory;
  if (const uint64_t slab_bytes = pins ? pool.SlabBytesFor(request.size_bytes()) : 0) {
    device.host_heap().Offer(co_await PrepareSlab(call, slab_bytes));
  }
  absl::StatusOr<NewBuffer> buffer = Make(workspace, request);
  device.host_heap().Offer(std::nullopt);

  // Nothing shows when the adapter's other workers have given up what they kept.
  for (auto pause = kInterval;
       !buffer.ok() && pause < kPatienceWithOthers && pool.TakeHasAskedOthers(); pause *= 4) {
    co_await call.Sleep(pause);
    buffer = Make(workspace, request);
  }

  const uint64_t& leaving_bytes = pool.budget().leaving_bytes;
  while (absl::IsResourceExhausted(buffer.status()) && leaving_bytes != 0 &&
         Clock::now() < deadline) {
    const uint64_t before = leaving_bytes;
    co_await call.Sleep(kInterval);
    if (leaving_bytes < before || Clock::now() >= deadline) buffer = Make(workspace, request);
  }
  co_return buffer;
}

}  // namespace kiln::worker
