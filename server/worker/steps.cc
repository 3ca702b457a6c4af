#include "server/worker/steps.h"

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "base/overloaded.h"
#include "proto/arguments.h"

namespace kiln::worker {
namespace {

using runtime::Buffer;
using runtime::BufferSpan;

absl::StatusOr<Step> CheckCopy(const v1::Command::Copy& copy, const Resolver& objects) {
  KILN_ASSIGN_OR_RETURN(auto source, objects.Find<const Buffer>(copy.source()));
  KILN_ASSIGN_OR_RETURN(auto destination, objects.Find<const Buffer>(copy.destination()));
  const auto size = copy.has_size_bytes() ? std::optional(copy.size_bytes()) : std::nullopt;
  KILN_ASSIGN_OR_RETURN(BufferSpan from,
                        BufferSpan::Of(std::move(source), copy.source_offset(), size, "copy"));
  KILN_ASSIGN_OR_RETURN(
      BufferSpan to,
      BufferSpan::Of(std::move(destination), copy.destination_offset(), from.size_bytes(), "copy"));
  return CopyStep{std::move(from), std::move(to)};
}

absl::StatusOr<Step> CheckFill(const v1::Command::Fill& fill, const Resolver& objects) {
  KILN_ASSIGN_OR_RETURN(auto buffer, objects.Find<const Buffer>(fill.buffer()));
  const auto size = fill.has_size_bytes() ? std::optional(fill.size_bytes()) : std::nullopt;
  KILN_ASSIGN_OR_RETURN(BufferSpan span,
                        BufferSpan::Of(std::move(buffer), fill.offset(), size, "fill"));
  return FillStep{std::move(span), fill.pattern()};
}

absl::StatusOr<Step> CheckDispatch(const v1::Command::Dispatch& dispatch, const Resolver& objects) {
  KILN_ASSIGN_OR_RETURN(auto kernel, objects.Find<const runtime::Kernel>(dispatch.kernel()));
  std::array<uint64_t, 3> threads = {1, 1, 1};
  if (dispatch.threads().empty() || dispatch.threads_size() > 3) {
    return InvalidArgument("{}: threads takes 1 to 3 sizes, not {}", kernel->name,
                           dispatch.threads_size());
  }
  std::ranges::copy(dispatch.threads(), threads.begin());

  std::string packed_here;
  if (!dispatch.has_packed_args()) {
    KILN_ASSIGN_OR_RETURN(const Arguments arguments, ArgumentsFromProto(dispatch.args()));
    KILN_ASSIGN_OR_RETURN(packed_here, PackArguments(kernel->signature, arguments));
  }
  return runtime::Dispatch::Create(
      std::move(kernel), threads, dispatch.has_packed_args() ? dispatch.packed_args() : packed_here,
      [&](BufferHandle handle) { return objects.Find<const Buffer>(std::to_underlying(handle)); });
}

absl::StatusOr<Step> CheckCommand(const v1::Command& command, const Resolver& objects) {
  switch (command.kind_case()) {
    case v1::Command::kCopy:
      return CheckCopy(command.copy(), objects);
    case v1::Command::kFill:
      return CheckFill(command.fill(), objects);
    case v1::Command::kDispatch:
      return CheckDispatch(command.dispatch(), objects);
    case v1::Command::kLaunchGraph:
      return objects.Find<StoredGraph>(command.launch_graph().graph());
    case v1::Command::kRender: {
      KILN_ASSIGN_OR_RETURN(const auto sensor,
                            objects.Find<const Sensor>(command.render().sensor()));
      return sensor->frame;
    }
    default:
      break;
  }
  return InvalidArgument("a command is empty, or of a kind that this daemon does not know");
}

// The graphs among `steps` have been built.
absl::Status Append(std::vector<Step> steps, runtime::CommandList& list) {
  const Overloaded append = {
      [&](const CopyStep& copy) { return list.Copy(copy.source, copy.destination); },
      [&](const FillStep& fill) {
        list.Fill(fill.destination, fill.pattern);
        return absl::OkStatus();
      },
      [&](runtime::Dispatch& dispatch) { return list.Run(std::move(dispatch)); },
      [&](const std::shared_ptr<StoredGraph>& stored) {
        list.Launch(stored->graph());
        return absl::OkStatus();
      },
      [&](const std::shared_ptr<render::Camera>& camera) {
        KILN_ASSIGN_OR_RETURN(const auto plan, camera->CurrentPlan());
        return plan->Record(list);
      },
  };
  for (Step& step : steps) KILN_RETURN_IF_ERROR(std::visit(append, step));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Step>> CheckCommands(
    const google::protobuf::RepeatedPtrField<v1::Command>& commands, const Resolver& objects) {
  if (std::cmp_greater(commands.size(), kMaxCommands)) {
    return ResourceExhausted("{} commands exceed the limit of {}", commands.size(), kMaxCommands);
  }
  std::vector<Step> steps;
  steps.reserve(commands.size());
  for (const v1::Command& command : commands) {
    absl::StatusOr<Step> step = CheckCommand(command, objects);
    if (!step.ok()) {
      return commands.size() == 1 ? step.status()
                                  : InContext(Format("commands[{}]", steps.size()), step.status());
    }
    steps.push_back(*std::move(step));
  }
  return steps;
}

absl::StatusOr<runtime::CommandList> Record(runtime::Device& device, std::vector<Step> steps,
                                            const runtime::Stream& stream) {
  std::set<render::Camera*> cameras;
  for (const Step& step : steps) {
    if (const auto* graph = std::get_if<std::shared_ptr<StoredGraph>>(&step)) {
      KILN_RETURN_IF_ERROR((*graph)->Build(device));
      cameras.insert_range((*graph)->cameras());
    }
  }
  runtime::CommandList list(device);
  for (render::Camera* camera : cameras) KILN_RETURN_IF_ERROR(camera->PrepareFrames(list, stream));
  KILN_RETURN_IF_ERROR(Append(std::move(steps), list));
  return list;
}

absl::StatusOr<std::shared_ptr<StoredGraph>> StoredGraph::Create(std::vector<Step> steps) {
  auto stored = std::make_shared<StoredGraph>();
  for (Step& step : steps) {
    if (const auto* inner = std::get_if<std::shared_ptr<StoredGraph>>(&step)) {
      stored->steps_.append_range((*inner)->steps_);
      stored->depth_ = std::max(stored->depth_, (*inner)->depth_ + 1);
    } else {
      stored->steps_.push_back(std::move(step));
    }
    if (stored->steps_.size() > kMaxCommands) {
      return ResourceExhausted("with the graphs that it launches, the graph exceeds {} commands",
                               kMaxCommands);
    }
  }
  if (stored->depth_ > kMaxDepth) {
    return ResourceExhausted("graphs launch each other more than {} deep", kMaxDepth);
  }
  for (const Step& step : stored->steps_) {
    if (const auto* camera = std::get_if<std::shared_ptr<render::Camera>>(&step)) {
      stored->plans_.try_emplace(camera->get());
    }
  }
  return stored;
}

absl::Status StoredGraph::Build(runtime::Device& device) {
  for (auto& [camera, plan] : plans_) {
    KILN_ASSIGN_OR_RETURN(const auto current, camera->CurrentPlan());
    if (std::exchange(plan, current) != current) graph_.reset();
  }
  if (graph_ != nullptr) return absl::OkStatus();
  runtime::CommandList list(device);
  KILN_RETURN_IF_ERROR(Append(steps_, list));
  KILN_ASSIGN_OR_RETURN(graph_, runtime::Graph::Create(device, std::move(list)));
  return absl::OkStatus();
}

}  // namespace kiln::worker
