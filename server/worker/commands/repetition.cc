#include "server/worker/commands/repetition.h"

#include <ranges>

#include <absl/functional/function_ref.h>

#include "base/overloaded.h"
#include "server/worker/commands/stored_graph.h"

namespace kiln::worker {
namespace {

void AddAccessesOf(const Action& action, runtime::Accesses& accesses) {
  const Overloaded add = {
      [&](const runtime::Recordable& recordable) { recordable.add_accesses(accesses); },
      [&](const runtime::Dispatch& dispatch) { accesses.Add(dispatch); },
      [&](const CopyStep& copy) {
        accesses.reads.insert(copy.source.buffer().get());
        accesses.writes.insert(copy.destination.buffer().get());
      },
      [&](const FillStep& fill) { accesses.writes.insert(fill.destination.buffer().get()); },
      [](const auto& /*of_events*/) {},
  };
  std::visit(add, action);
}

// Visits what a submission runs, in order, with each graph's own actions in its place. A graph's
// signals stand for its end, so they come after the rest.
absl::Status ForEachAction(const Submission& submission,
                           absl::FunctionRef<absl::Status(const Action&)> visit) {
  for (runtime::Dependency* each : std::views::keys(submission.prerequisites().dependencies())) {
    KILN_RETURN_IF_ERROR(each->Plan());
  }
  for (const Step& step : submission.steps()) {
    const auto* launch = std::get_if<LaunchStep>(&step.action);
    if (launch == nullptr) {
      KILN_RETURN_IF_ERROR(visit(step.action));
      continue;
    }
    const GraphLayout& layout = launch->graph->layout();
    for (const auto& [index, node] : std::views::enumerate(layout.nodes)) {
      const auto* action = std::get_if<Action>(&node.content);
      if (const auto change = launch->changes.find(index); change != launch->changes.end()) {
        KILN_RETURN_IF_ERROR(visit(change->second));
      } else if (action != nullptr && !std::holds_alternative<SignalStep>(*action)) {
        KILN_RETURN_IF_ERROR(visit(*action));
      }
    }
    if (!layout.signals.empty()) KILN_RETURN_IF_ERROR(visit(SignalStep()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Repetition::Add(const Submission& submission) {
  for (const auto& [dependency, runs] : submission.prerequisites().dependencies()) {
    if (const uint32_t all = runs_[dependency] += runs; all > 1) {
      return FailedPrecondition("it draws one sensor {} times", all);
    }
  }
  has_signalled_ = false;
  return ForEachAction(submission, [this](const Action& action) { return Add(action); });
}

absl::Status Repetition::Add(const Action& action) {
  const auto* dispatch = std::get_if<runtime::Dispatch>(&action);
  if (dispatch != nullptr && !dispatch->kernel->is_repeatable) {
    return FailedPrecondition("{} was not compiled as repeatable", dispatch->kernel->name);
  }
  runtime::Accesses accesses;
  AddAccessesOf(action, accesses);
  if (has_signalled_ && !accesses.writes.empty()) {
    return FailedPrecondition("other streams may have gone on from an event in the middle of it");
  }
  has_signalled_ |= std::holds_alternative<SignalStep>(action);
  for (const runtime::Buffer* written : accesses.writes) KILN_RETURN_IF_ERROR(AddWriteOf(written));
  read_.merge(accesses.reads);
  return absl::OkStatus();
}

absl::Status Repetition::AddWriteOf(const runtime::Buffer* buffer) {
  if (!read_.contains(buffer)) return absl::OkStatus();
  return FailedPrecondition("it writes {} after it has read that",
                            buffer != runtime::Accesses::kTextures ? buffer->name() : "a texture");
}

absl::Status AddAccesses(const Submission& submission, runtime::Accesses& accesses) {
  return ForEachAction(submission, [&](const Action& action) {
    AddAccessesOf(action, accesses);
    return absl::OkStatus();
  });
}

}  // namespace kiln::worker
