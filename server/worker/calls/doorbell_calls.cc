// The calls that let a client's GPU streams launch graphs, and what a ring of a doorbell runs.

#include <memory>
#include <utility>
#include <vector>

#include "server/worker/calls/calls.h"
#include "server/worker/calls/kernel_loading.h"
#include "server/worker/commands/stored_graph.h"
#include "server/worker/session/session.h"

namespace kiln::worker {
namespace {

absl::Status Adopt(Workspace& workspace, const UniqueFd& memory,
                   std::unique_ptr<Journal::Entry> entry) {
  KILN_ASSIGN_OR_RETURN(Quota::Claim claim, workspace.quotas().TakeDescriptor());
  KILN_ASSIGN_OR_RETURN(UniqueFd own, memory.Duplicate());
  KILN_ASSIGN_OR_RETURN(workspace.doorbells(),
                        Doorbells::Open(std::move(own), std::move(entry), std::move(claim)));
  return absl::OkStatus();
}

Task<v1::OpenDoorbellsResponse> OpenDoorbells(Call& call,
                                              const v1::OpenDoorbellsRequest& /*request*/) {
  Workspace& workspace = call.workspace();
  if (!workspace.doorbells()) {
    internal::Description description;
    description.mutable_doorbells();
    KILN_ASSIGN_OR_RETURN(const UniqueFd memory, Doorbells::CreateMemory());
    KILN_ASSIGN_OR_RETURN(UniqueFd for_front, memory.Duplicate());
    KILN_RETURN_IF_ERROR(
        Adopt(workspace, memory, workspace.journal().Keep(description, std::move(for_front))));
  }
  KILN_RETURN_IF_ERROR(call.Attach(workspace.doorbells()->descriptor()));
  return v1::OpenDoorbellsResponse();
}

absl::Status RestoreDoorbells(Restoration& restoration, const KeptEntry& kept,
                              internal::Description& /*description*/) {
  Workspace& workspace = restoration.workspace();
  return Adopt(workspace, kept.descriptor, workspace.journal().Adopt(kept));
}

// Another request may edit its scenes while this waits, so it looks again.
Task<> LoadKernelsOf(Call& call, const StoredGraph& graph) {
  while (true) {
    auto missing = graph.prerequisites().MissingKernels(call.workspace().kernels());
    if (missing.empty()) co_return;
    co_await LoadBuiltins(call, std::move(missing), /*keeps_order=*/false);
  }
}

Task<v1::PrepareGraphResponse> PrepareGraph(Call& call, const v1::PrepareGraphRequest& request) {
  const auto graph = co_await call.objects().Find<StoredGraph>(request.graph());
  co_await LoadKernelsOf(call, *graph);
  co_await graph->Build(call.workspace().device());
  co_return v1::PrepareGraphResponse();
}

Task<> RunRing(Call& call) {
  Session& session = call.session();
  runtime::Device& device = call.workspace().device();
  Doorbells& doorbells = *call.workspace().doorbells();
  const Doorbells::Ring ring = *doorbells.ring();
  if (!call.objects().handles().contains(ring.graph)) {
    co_await FailedPrecondition("its graph has been released");
  }
  const auto graph = co_await call.objects().Find<StoredGraph>(ring.graph);
  runtime::Stream& stream = *co_await call.FindStream(0);
  co_await LoadKernelsOf(call, *graph);

  std::vector<Step> steps = {{.action = LaunchStep{graph}}};
  const std::vector<uint64_t> signalled = co_await session.event_tickets().Check(steps);
  Submission submission = co_await Submission::Create(std::move(steps), device);
  if (!call.entry()) call.entry() = co_await session.LogRing();
  runtime::CommandList list =
      co_await std::move(submission).Record(device, stream, /*timed=*/false, doorbells.Start());
  // A ring has no ticket, so its signals never count as lost.
  co_await session.event_tickets().Note(signalled, /*ticket=*/0);
  const Future<> done;
  const auto finish = [&session, done](const runtime::Outcome& outcome) {
    session.Print(outcome.printed);
    done.Set(outcome.status);
  };
  stream.Submit(std::move(list), finish, /*timed=*/false, &call.entry()->progress);
  co_await done;
}

}  // namespace

void AddDoorbellCalls(Registry& registry) {
  registry.calls.Add(OpenDoorbells);
  registry.calls.Add(PrepareGraph);
  registry.kinds.restorers[internal::Description::kDoorbells] = RestoreDoorbells;
  registry.run_ring = RunRing;
}

}  // namespace kiln::worker
