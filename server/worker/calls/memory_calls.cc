// The calls that make buffers, and that look after a session's pools.

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "server/runtime/texture.h"
#include "server/worker/calls/calls.h"
#include "server/worker/calls/new_buffer.h"

namespace kiln::worker {
namespace {

constexpr size_t kLargestListed = 32;

absl::Status CheckHeap(v1::Heap heap) {
  if (v1::Heap_IsValid(heap)) return absl::OkStatus();
  return InvalidArgument("there is no heap {}", std::to_underlying(heap));
}

absl::StatusOr<runtime::SharedBuffer> BuildBuffer(internal::Description& description,
                                                  const Resolver& objects, Object& object) {
  const v1::CreateBufferRequest& request = description.buffer().request();
  object.label = request.label();
  KILN_ASSIGN_OR_RETURN(SharedArrayType type,
                        ArrayType::Create(request.dtype(), request.shape(), request.size_bytes()));
  KILN_ASSIGN_OR_RETURN(
      auto buffer,
      runtime::Buffer::Create(objects.workspace().pool(request.heap()), request.size_bytes(),
                              request.label(), description.buffer().address(), std::move(type)));
  description.mutable_buffer()->set_address(buffer->place());
  return buffer;
}

Task<v1::CreateBufferResponse> CreateBuffer(Call& call, const v1::CreateBufferRequest& request) {
  co_await CheckLabel(request.label());
  co_await CheckHeap(request.heap());
  const NewBuffer buffer = co_await NewBuffer::MakeWhenItFits(call, request);
  // The reply waits for the zeros, so that every stream sees them.
  runtime::CommandList list(call.workspace().device());
  list.Fill(buffer.span, 0);
  co_await call.Run(call.workspace().streams().setup_stream(), std::move(list));
  v1::CreateBufferResponse response;
  response.set_buffer(call.Publish(buffer.object));
  co_return response;
}

Task<v1::ShareBufferResponse> ShareBuffer(Call& call, const v1::ShareBufferRequest& request) {
  KILN_ASSIGN_OR_RETURN(const auto buffer,
                        call.objects().Find<const runtime::Buffer>(request.buffer()));
  const runtime::SlabPool::Slab& slab = buffer->slab();
  KILN_RETURN_IF_ERROR(call.Attach(slab.memory));
  v1::ShareBufferResponse response;
  response.set_slab(slab.token.number);
  response.set_slab_bytes(slab.range.size);
  response.set_offset(buffer->offset_in_slab());
  return response;
}

v1::HeapUsage UsageOf(const runtime::SlabPool& pool) {
  v1::HeapUsage usage;
  usage.set_budget_bytes(pool.budget().limit_bytes);
  usage.set_held_bytes(pool.budget().held_bytes);
  usage.set_used_bytes(pool.used_bytes());
  usage.set_peak_used_bytes(pool.peak_used_bytes());
  usage.set_blocks(pool.block_count());
  usage.set_pooled_bytes(pool.pooled_bytes());
  usage.set_slabs(pool.slab_count());
  usage.set_empty_bytes(pool.empty_bytes());
  usage.set_keep_bytes(pool.keep_bytes());
  usage.set_shared_bytes(pool.borrowed_bytes());
  return usage;
}

void ListLargest(const Handles& handles, v1::GetMemoryResponse& response) {
  struct Entry {
    uint64_t size_bytes;
    uint64_t handle;
    const std::string* name;
  };
  std::vector<Entry> entries;
  for (const auto& [handle, object] : handles) {
    const auto note = [&](const auto& value) {
      entries.push_back({value->size_bytes(), handle, &value->name()});
    };
    if (object->Is<const runtime::Buffer>()) note(object->As<const runtime::Buffer>());
    if (object->Is<runtime::Texture>()) note(object->As<runtime::Texture>());
  }
  std::vector<Entry> largest(std::min(entries.size(), kLargestListed));
  std::ranges::partial_sort_copy(entries, largest, std::greater(), &Entry::size_bytes,
                                 &Entry::size_bytes);
  for (const Entry& entry : largest) {
    v1::GetMemoryResponse::Allocation& allocation = *response.add_largest();
    allocation.set_handle(entry.handle);
    allocation.set_name(*entry.name);
    allocation.set_size_bytes(entry.size_bytes);
  }
}

Task<v1::GetMemoryResponse> GetMemory(Call& call, const v1::GetMemoryRequest& /*request*/) {
  const Workspace& workspace = call.workspace();
  KILN_ASSIGN_OR_RETURN(const backends::MemoryInfo adapter,
                        workspace.device().driver().QueryMemory());
  v1::GetMemoryResponse response;
  *response.mutable_device() = UsageOf(workspace.pool(v1::HEAP_DEVICE));
  *response.mutable_host() = UsageOf(workspace.pool(v1::HEAP_HOST));
  response.set_adapter_free_bytes(adapter.free_bytes);
  response.set_adapter_total_bytes(adapter.total_bytes);
  ListLargest(call.objects().handles(), response);
  return response;
}

Task<v1::KeepMemoryResponse> KeepMemory(Call& call, const v1::KeepMemoryRequest& request) {
  KILN_RETURN_IF_ERROR(CheckHeap(request.heap()));
  call.workspace().pools().KeepMemory(request);
  return v1::KeepMemoryResponse();
}

Task<v1::TrimMemoryResponse> TrimMemory(Call& call, const v1::TrimMemoryRequest& /*request*/) {
  v1::TrimMemoryResponse response;
  for (const v1::Heap heap : {v1::HEAP_DEVICE, v1::HEAP_HOST}) {
    runtime::SlabPool& pool = call.workspace().pool(heap);
    response.set_freed_bytes(response.freed_bytes() + pool.empty_bytes());
    pool.Trim(0);
  }
  return response;
}

}  // namespace

void AddMemoryCalls(Registry& registry) {
  registry.calls.Add(CreateBuffer);
  registry.calls.Add(ShareBuffer);
  registry.calls.Add(GetMemory);
  registry.calls.Add(KeepMemory);
  registry.calls.Add(TrimMemory);
  registry.kinds.Add(internal::Description::kBuffer, "buffer", BuildBuffer);
}

}  // namespace kiln::worker
