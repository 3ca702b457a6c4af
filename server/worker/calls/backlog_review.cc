// Decides which of the requests that a dead worker left open can be done again.

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "server/worker/calls/calls.h"
#include "server/worker/calls/kernel_loading.h"
#include "server/worker/commands/repetition.h"
#include "server/worker/session/session.h"

namespace kiln::worker {
namespace {

using Inherited = OpenRequests::Inherited;
// Why something cannot be done again, if it cannot. It is empty if the fault's own account says
// all.
using Objection = std::optional<std::string>;

Objection ObjectionIn(const absl::Status& status) {
  return status.ok() ? Objection() : std::string(status.message());
}

bool IsRing(const Inherited& each) { return each.entry->kind == RequestLog::Entry::Kind::kRing; }

// Is shown the backlog in order.
class BacklogReview {
 public:
  explicit BacklogReview(Call& call) : call_(call) {}

  Task<Objection> Add(Inherited& each) {
    const RequestLog::Hold& entry = each.entry;
    const v1::Request request = RequestOf(each);
    each.outlasts_loss = IsRing(each) || request.has_release();
    const internal::Interruption::Blame blame = call_.session().interruption().blame();
    const bool is_cut_off = entry->was_begun && !entry->is_over();
    if ((blame == internal::Interruption::BLAME_CERTAIN && is_cut_off && request.has_submit()) ||
        (blame == internal::Interruption::BLAME_REPEATED && entry->was_repeated)) {
      co_return Objection("");
    }
    const bool may_have_run = entry->was_begun || entry->is_over();
    if (request.has_download() && may_have_run) AddRead(each, request.download());
    if ((request.has_upload() || request.has_copy_loan()) && may_have_run) {
      const auto buffer = call_.objects().Find<const runtime::Buffer>(
          request.has_upload() ? request.upload().buffer() : request.copy_loan().destination());
      if (!buffer.ok()) co_return is_cut_off ? ObjectionIn(buffer.status()) : Objection();
      RefuseReadsOf(buffer->get());
      if (is_cut_off) co_return ObjectionIn(repetition_.AddWriteOf(buffer->get()));
    }
    if (!request.has_submit()) co_return Objection();

    const bool is_outdated =
        entry->progress.stage == Progress::Stage::kQueued && entry->id < log().last_edit();
    const bool may_spoil_read = !reads_.empty() && may_have_run;
    if (!is_cut_off && !is_outdated && !may_spoil_read) co_return Objection();
    const absl::StatusOr<Submission> submission = Check(request.submit());
    if (!submission.ok()) co_return ObjectionIn(submission.status());
    if (is_outdated && !submission->prerequisites().dependencies().empty()) {
      co_return Objection("it draws a frame, and a scene has been edited since");
    }
    co_await LoadBuiltins(call_, submission->MissingKernels(call_.workspace().kernels()),
                          /*keeps_order=*/false);
    runtime::Accesses accesses;
    if (may_spoil_read) co_await AddAccesses(*submission, accesses);
    for (const runtime::Buffer* written : accesses.writes) RefuseReadsOf(written);
    co_return is_cut_off ? ObjectionIn(repetition_.Add(*submission)) : Objection();
  }

 private:
  const RequestLog& log() const { return call_.session().requests().log(); }

  // Empty if it does not parse, which its own turn will report.
  v1::Request RequestOf(const Inherited& each) const {
    v1::Request request;
    if (IsRing(each)) {
      request.mutable_submit()->add_commands()->mutable_launch_graph()->set_graph(
          call_.workspace().doorbells()->ring()->graph);
    } else if (!request.ParseFromString(each.entry->bytes())) {
      request.Clear();
    }
    return request;
  }

  absl::StatusOr<Submission> Check(const v1::SubmitRequest& request) const {
    KILN_ASSIGN_OR_RETURN(
        auto steps,
        CheckCommands(request.commands(), call_.session().registry().commands, call_.objects()));
    return Submission::Create(std::move(steps), call_.workspace().device());
  }

  // Its bytes went with the worker, and later work may have overwritten their source.
  void AddRead(Inherited& each, const v1::DownloadRequest& request) {
    const auto buffer = call_.objects().Find<const runtime::Buffer>(request.buffer());
    if (!buffer.ok()) return;
    reads_.emplace(buffer->get(), &each);
    // The worker sees no work end before a read that it follows.
    if (each.entry->is_over() && log().last_settled() > each.entry->id)
      RefuseReadsOf(buffer->get());
  }

  void RefuseReadsOf(const runtime::Buffer* buffer) {
    for (auto read = reads_.extract(buffer); read; read = reads_.extract(buffer)) {
      read.mapped()->refusal = Aborted("{}; later work may have overwritten what was read of {}",
                                       call_.session().interruption().cause(), buffer->name());
    }
  }

  Call& call_;
  Repetition repetition_;
  std::multimap<const runtime::Buffer*, Inherited*> reads_;
};

Task<> ReviewBacklog(Call& call) {
  auto& backlog = call.session().requests().backlog();
  // The last worker may have died before it started its ring, or after it answered that.
  const std::optional<Doorbells>& doorbells = call.workspace().doorbells();
  if (!doorbells || !doorbells->ring() || !doorbells->ring()->is_inherited) {
    std::erase_if(backlog, IsRing);
  }
  BacklogReview review(call);
  Objection first;
  for (Inherited& each : backlog) {
    const Objection objection = co_await review.Add(each);
    if (objection && IsRing(each)) {
      each.refusal =
          Aborted("its worker died, and it may have run wholly, partly or not at all: {}",
                  objection->empty() ? call.session().interruption().cause() : *objection);
    } else if (!first) {
      first = objection;
    }
  }
  if (first) co_await absl::FailedPreconditionError(*first);
}

}  // namespace

void AddBacklogReview(Registry& registry) { registry.review_backlog = ReviewBacklog; }

}  // namespace kiln::worker
