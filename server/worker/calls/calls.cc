#include "server/worker/calls/calls.h"

#include "server/worker/session/session.h"

namespace kiln::worker {
namespace {

Task<v1::OpenSessionResponse> OpenSession(Call& /*call*/,
                                          const v1::OpenSessionRequest& /*request*/) {
  return FailedPrecondition("the session is already open");
}

Task<v1::ResumeSessionResponse> ResumeSession(Call& call,
                                              const v1::ResumeSessionRequest& /*request*/) {
  v1::ResumeSessionResponse response = call.session().tickets().Resume(call.id());
  if (const uint64_t last = response.last_lost_ticket(); last != 0) {
    call.workspace().journal().NoteResumed(last);
  }
  return response;
}

Task<v1::ReleaseResponse> Release(Call& call, const v1::ReleaseRequest& request) {
  absl::Status status = call.session().releases().Release(request.handle(), call.entry());
  // An earlier worker may have got that far.
  if (!status.ok() && !call.is_inherited()) return status;
  return v1::ReleaseResponse();
}

Task<v1::GetStatisticsResponse> GetStatistics(Call& call,
                                              const v1::GetStatisticsRequest& /*request*/) {
  const Workspace& workspace = call.workspace();
  const compile::Compiler::Statistics compiler = workspace.services().compilers.own().statistics();
  v1::GetStatisticsResponse response;
  response.set_used_bytes(workspace.pool().used_bytes());
  response.set_pooled_bytes(workspace.pool().pooled_bytes());
  response.set_host_used_bytes(workspace.pool(v1::HEAP_HOST).used_bytes());
  response.set_host_pooled_bytes(workspace.pool(v1::HEAP_HOST).pooled_bytes());
  response.set_compiles(compiler.compiles);
  response.set_memory_cache_hits(compiler.memory_hits);
  response.set_disk_cache_hits(compiler.disk_hits);
  for (const auto& [name, count] : workspace.device().driver().calls()) {
    (*response.mutable_driver_calls())[name] = count;
  }
  return response;
}

}  // namespace

void AddDeviceApi(Registry& registry) {
  registry.calls.Add(OpenSession);
  registry.calls.Add(ResumeSession);
  registry.calls.Add(Release);
  registry.calls.Add(GetStatistics);
  AddBacklogReview(registry);
  AddClaims(registry);
  AddDoorbellCalls(registry);
  AddKernelCalls(registry);
  AddLoanCalls(registry);
  AddMemoryCalls(registry);
  AddTextureCalls(registry);
  AddWaitCalls(registry);
  AddWorkCalls(registry);
}

}  // namespace kiln::worker
