#include "server/worker/commands/steps.h"

#include <algorithm>
#include <utility>

#include "base/overloaded.h"
#include "server/worker/commands/stored_graph.h"

namespace kiln::worker {
namespace {

void AddDistinct(const runtime::KernelList& more, runtime::KernelList& kernels) {
  for (const runtime::BuiltinKernel& kernel : more) {
    if (std::ranges::contains(kernels, kernel.key, &runtime::BuiltinKernel::key)) continue;
    kernels.push_back(kernel);
  }
}

}  // namespace

absl::Status Record(Action action, std::string_view label, bool timed, runtime::CommandList& list) {
  const Overloaded record = {
      [&](const runtime::Recordable& recordable) { return recordable.record(list); },
      [&](runtime::Dispatch& dispatch) { return list.Run(std::move(dispatch), label); },
      [&](const CopyStep& copy) { return list.Copy(copy.source, copy.destination); },
      [&](const FillStep& fill) {
        list.Fill(fill.destination, fill.pattern);
        return absl::OkStatus();
      },
      [&](const SignalStep& signal) {
        KILN_ASSIGN_OR_RETURN(auto milestone,
                              signal.event->NewMilestone(list.device().timestamps()));
        if (const auto& timestamp = milestone->timestamp()) list.Append(timestamp->record());
        list.Reach(signal.event, std::move(milestone));
        return absl::OkStatus();
      },
      [&](const WaitStep& wait) {
        list.Await(wait.event);
        return absl::OkStatus();
      },
      [&](LaunchStep& launch) {
        return launch.graph->Launch(std::move(launch.changes), timed, list);
      },
  };
  const size_t first = list.commands().size();
  absl::Status status = std::visit(record, action);
  list.CaptionStep(first, label);
  return status;
}

void Prerequisites::Add(const runtime::Recordable& recordable) {
  AddDistinct(recordable.kernels, kernels_);
  if (recordable.dependency != nullptr) ++dependencies_[recordable.dependency];
}

void Prerequisites::Add(const Prerequisites& others) {
  AddDistinct(others.kernels_, kernels_);
  for (const auto& [dependency, count] : others.dependencies_) dependencies_[dependency] += count;
}

runtime::KernelList Prerequisites::MissingKernels(const runtime::BuiltinKernels& loaded) const {
  runtime::KernelList kernels = kernels_;
  for (const auto& [dependency, count] : dependencies_) AddDistinct(dependency->Kernels(), kernels);
  std::erase_if(kernels, [&](const runtime::BuiltinKernel& kernel) { return loaded.Has(kernel); });
  return kernels;
}

absl::StatusOr<Submission> Submission::Create(std::vector<Step> steps, runtime::Device& device) {
  // Enough for one launch of the largest graph, with a label on every step.
  constexpr size_t kMaxExpansion = 4 * kMaxCommands;
  Submission submission;
  size_t expansion = 0;
  for (const Step& step : steps) {
    if (step.branch != 0) {
      return InvalidArgument("a command is on branch {}, but only graphs have branches",
                             step.branch);
    }
    if (const auto* launch = std::get_if<LaunchStep>(&step.action)) {
      expansion += launch->graph->NodesPerLaunch(device);
      if (expansion > kMaxExpansion) {
        return ResourceExhausted(
            "the submission's graphs hold more than {} timers, records and printing kernels",
            kMaxExpansion);
      }
      submission.prerequisites_.Add(launch->graph->prerequisites());
    } else if (const auto* recordable = std::get_if<runtime::Recordable>(&step.action)) {
      submission.prerequisites_.Add(*recordable);
    }
  }
  submission.steps_ = std::move(steps);
  return submission;
}

uint32_t Submission::TakeSerial() const {
  // Sensors that are drawn together then keep in step, and none needs its serial set.
  uint32_t serial = 0;
  for (const auto& [dependency, runs] : prerequisites_.dependencies()) {
    if (runs == 1) serial = std::max(serial, dependency->next_serial());
  }
  for (const auto& [dependency, runs] : prerequisites_.dependencies()) {
    if (runs == 1) dependency->next_serial() = serial + 1;
  }
  return serial;
}

absl::StatusOr<runtime::CommandList> Submission::Record(runtime::Device& device,
                                                        const runtime::Stream& stream, bool timed,
                                                        std::optional<uint32_t> serial) && {
  runtime::CommandList list(device);
  for (const auto& [dependency, runs] : prerequisites_.dependencies()) {
    KILN_RETURN_IF_ERROR(dependency->Prepare(list, stream, runs, serial));
  }
  for (Step& step : steps_) {
    if (const auto* launch = std::get_if<LaunchStep>(&step.action)) {
      KILN_RETURN_IF_ERROR(launch->graph->Build(device, timed));
    }
    const runtime::Timer* timer = nullptr;
    if (timed && !step.label.empty()) {
      KILN_ASSIGN_OR_RETURN(timer, list.AddTimer(step.label));
      list.Append(timer->start.record());
    }
    KILN_RETURN_IF_ERROR(worker::Record(std::move(step.action), step.label, timed, list));
    if (timer != nullptr) list.Append(timer->end.record());
  }
  return list;
}

}  // namespace kiln::worker
