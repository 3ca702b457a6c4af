#include "server/front/supervise/worker_process.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <utility>

#include <sys/socket.h>

#include "backends/registry.h"

namespace kiln::front {
namespace {

// A GPU that is not in persistence mode takes seconds to wake.
constexpr std::chrono::seconds kListingTimeout(60);

absl::StatusOr<v1::ListAdaptersResponse> List(const std::string& backend,
                                              std::span<const char* const> unset = {}) {
  internal::ToWorker task;
  task.set_list(backend);
  KILN_ASSIGN_OR_RETURN(WorkerProcess worker, WorkerProcess::Start(task, unset));
  internal::ToFront answer;
  const absl::Status status = worker.socket.Receive(answer, DeadlineIn(kListingTimeout)).status();
  if (status.ok()) {
    if (answer.has_failure()) return absl::UnavailableError(answer.failure());
    return answer.listing();
  }
  if (const auto exit = worker.process.Wait(std::chrono::seconds(1))) {
    return Unavailable("the process that lists its adapters {}", exit->Describe());
  }
  return Unavailable("its driver did not answer within {} s", kListingTimeout.count());
}

}  // namespace

absl::StatusOr<WorkerProcess> WorkerProcess::Start(const internal::ToWorker& task,
                                                   std::span<const char* const> unset,
                                                   std::vector<UniqueFd> descriptors) {
  KILN_ASSIGN_OR_RETURN(auto sockets, SocketPair(SOCK_STREAM));
  std::vector<std::string> hidden = {"KILN_TOKEN"};
  hidden.append_range(unset);
  KILN_ASSIGN_OR_RETURN(
      ChildProcess process,
      ChildProcess::Start({.command = {SiblingProgram("kiln-worker")},
                           .unset = std::move(hidden),
                           .descriptors = {{kParentSocketFd, sockets.second.get()}},
                           .own_process_group = true}));
  MessageSocket socket(std::move(sockets.first));
  KILN_RETURN_IF_ERROR(socket.Send(task, std::move(descriptors)));
  return WorkerProcess{std::move(process), std::move(socket)};
}

FoundAdapters FindAdapters(std::span<const std::string> backends) {
  FoundAdapters found;
  for (const std::string& backend : backends) {
    const absl::StatusOr<v1::ListAdaptersResponse> own = List(backend);
    if (!own.ok()) {
      v1::UnavailableBackend& unavailable = *found.listing.add_unavailable_backends();
      unavailable.set_backend(backend);
      unavailable.set_reason(own.status().message());
      continue;
    }
    found.listing.MergeFrom(*own);
    const auto variables = backends::FindTraits(backend)->visibility_variables;
    const bool narrowed =
        std::ranges::any_of(variables, [](auto name) { return std::getenv(name) != nullptr; });
    auto all = (narrowed ? List(backend, variables).value_or(*own) : *own).adapters();
    // A slice of a GPU shows only to a process that names it.
    for (const v1::Adapter& adapter : own->adapters()) {
      if (!std::ranges::contains(all, adapter.uuid(), &v1::Adapter::uuid)) *all.Add() = adapter;
    }
    found.machine.append_range(all);
  }
  return found;
}

}  // namespace kiln::front
