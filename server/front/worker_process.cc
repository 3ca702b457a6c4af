#include "server/front/worker_process.h"

#include <chrono>
#include <utility>

#include <sys/socket.h>

namespace kiln::front {
namespace {

// A GPU that is not in persistence mode takes seconds to wake.
constexpr std::chrono::seconds kListingTimeout(60);

absl::StatusOr<v1::ListAdaptersResponse> List(const std::string& backend) {
  internal::ToWorker task;
  task.set_list(backend);
  KILN_ASSIGN_OR_RETURN(WorkerProcess worker, WorkerProcess::Start(task));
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

absl::StatusOr<WorkerProcess> WorkerProcess::Start(const internal::ToWorker& task) {
  KILN_ASSIGN_OR_RETURN(auto sockets, SocketPair(SOCK_STREAM));
  KILN_ASSIGN_OR_RETURN(
      ChildProcess process,
      ChildProcess::Start({.command = {SiblingProgram("kiln-worker")},
                           .descriptors = {{kParentSocketFd, sockets.second.get()}},
                           .own_process_group = true}));
  MessageSocket socket(std::move(sockets.first));
  KILN_RETURN_IF_ERROR(socket.Send(task));
  return WorkerProcess{std::move(process), std::move(socket)};
}

v1::ListAdaptersResponse FindAdapters(std::span<const std::string> backends) {
  v1::ListAdaptersResponse listing;
  for (const std::string& backend : backends) {
    if (const auto found = List(backend); found.ok()) {
      listing.MergeFrom(*found);
    } else {
      v1::UnavailableBackend& unavailable = *listing.add_unavailable_backends();
      unavailable.set_backend(backend);
      unavailable.set_reason(found.status().message());
    }
  }
  return listing;
}

}  // namespace kiln::front
