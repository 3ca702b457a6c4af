#include "server/runtime/command_list.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <ranges>
#include <string_view>
#include <utility>

#include <absl/strings/str_join.h>

#include "backends/launch_abi.h"
#include "base/text.h"
#include "server/runtime/graph.h"
#include "server/runtime/texture.h"

namespace kiln::runtime {
namespace {

// A driver queues many operations for one copy within the host, and blocks if they are too many.
constexpr uint64_t kLargestHostCopyBytes = 32 * backends::kCopyPartBytes;

constexpr size_t kMostKernelsNamed = 3;
// A larger submission would be slowed too much by being traced node by node.
constexpr size_t kMostNodesTraced = 256;

std::string_view Explain(backends::Overrun overrun) {
  switch (overrun) {
    case backends::Overrun::kBuffer:
      return "indexed a buffer out of bounds";
    case backends::Overrun::kArray:
      return "indexed an array out of bounds";
    case backends::Overrun::kByteAddress:
      return "used a byte address that is out of bounds or misaligned";
    case backends::Overrun::kVector:
      return "indexed a vector out of bounds";
    case backends::Overrun::kMatrix:
      return "indexed a matrix out of bounds";
    case backends::Overrun::kDivision:
      return "divided an integer by zero, or took the remainder of that";
  }
  return "failed a bounds check";
}

}  // namespace

std::string CommandList::Launched::Name() const {
  return step.empty() ? kernel->name : Format("{} of {}", kernel->name, ObjectName("step", step));
}

CommandList CommandList::ForGraph(Device& device) {
  CommandList list(device);
  list.has_captions_ = list.is_for_graph_ = true;
  return list;
}

CommandList::Extras& CommandList::extras() {
  if (extras_ == nullptr) extras_ = std::make_unique<Extras>();
  return *extras_;
}

void CommandList::Add(Command command, uint64_t payload_bytes) {
  commands_.push_back(std::move(command));
  if (has_captions_) captions_.emplace_back();
  weight_bytes_ += sizeof(Command) + payload_bytes;
}

void CommandList::CaptionFrom(size_t first, v1::Span::Kind kind,
                              absl::FunctionRef<std::string()> name) {
  if (has_captions_) std::ranges::fill(std::span(captions_).subspan(first), Caption{kind, name()});
}

void CommandList::CaptionStep(size_t first, std::string_view step) {
  if (!has_captions_ || step.empty()) return;
  for (Caption& caption : std::span(captions_).subspan(first)) {
    if (!caption.name.empty()) caption.name += " of " + ObjectName("step", step);
  }
}

void CommandList::Append(backends::Operation operation) {
  const bool is_shown = !std::holds_alternative<backends::RecordTimestamp>(operation);
  const bool fills = std::holds_alternative<backends::Fill>(operation);
  Add(std::move(operation));
  if (!is_shown) return;
  CaptionFrom(commands_.size() - 1, v1::Span::KIND_COPY, [&] { return fills ? "fill" : "copy"; });
}

void CommandList::AddTransfer(Command command, const BufferSpan& span, std::string_view action) {
  const size_t first = commands_.size();
  if (span.size_bytes() != 0) Add(std::move(command), span.size_bytes());
  CaptionFrom(first, v1::Span::KIND_COPY,
              [&] { return Format("{} {}", action, span.buffer()->name()); });
  Retain(span.buffer());
}

absl::Status CommandList::Copy(const BufferSpan& source, const BufferSpan& destination) {
  if (source.size_bytes() == 0) return absl::OkStatus();
  if (source.buffer() == destination.buffer() && source.range().Overlaps(destination.range())) {
    return InvalidArgument("copy of {} bytes from offset {} to offset {} of {} overlaps itself",
                           source.size_bytes(), source.range().offset(),
                           destination.range().offset(), source.buffer()->name());
  }
  const Heap* host = &device_->host_heap();
  const bool within_host =
      &source.buffer()->pool().heap() == host && &destination.buffer()->pool().heap() == host;
  copies_within_host_ |= within_host;
  const uint64_t part_bytes = within_host ? kLargestHostCopyBytes : source.size_bytes();
  const size_t first = commands_.size();
  for (uint64_t done = 0; done < source.size_bytes(); done += part_bytes) {
    Add(backends::Copy{destination.address() + done, source.address() + done,
                       std::min(part_bytes, source.size_bytes() - done)});
  }
  CaptionFrom(first, v1::Span::KIND_COPY, [&] {
    return Format("copy from {} to {}", source.buffer()->name(), destination.buffer()->name());
  });
  Retain(source.buffer());
  Retain(destination.buffer());
  return absl::OkStatus();
}

void CommandList::Fill(const BufferSpan& destination, uint32_t pattern) {
  // Drivers fill aligned words, so the odd bytes at either end go one by one.
  backends::DeviceAddress address = destination.address();
  const backends::DeviceAddress end = address + destination.size_bytes();
  const size_t first = commands_.size();
  while (address < end) {
    if (address % 4 == 0 && end - address >= 4) {
      const uint64_t words = (end - address) / 4;
      Add(backends::Fill{address, words, 4, pattern});
      address += words * 4;
    } else {
      Add(backends::Fill{address++, 1, 1, pattern & 0xff});
      pattern = std::rotr(pattern, 8);
    }
  }
  CaptionFrom(first, v1::Span::KIND_COPY,
              [&] { return "fill of " + destination.buffer()->name(); });
  Retain(destination.buffer());
}

absl::Status CommandList::Run(Dispatch dispatch, std::string_view step) {
  if (std::ranges::contains(dispatch.launch.groups, 0)) return absl::OkStatus();
  const std::vector<TextureWrite> writes = TextureWritesOf(dispatch);
  KILN_ASSIGN_OR_RETURN(backends::Launch launch, Adopt(std::move(dispatch), step));
  if (device_->launch_gate()) {
    Add(GatedCommand{launches_.back().Name(), std::move(launch)});
  } else {
    Add(std::move(launch));
  }
  CaptionFrom(commands_.size() - 1, v1::Span::KIND_KERNEL,
              [&] { return launches_.back().kernel->name; });
  for (const auto& [texture, level] : writes) {
    KILN_RETURN_IF_ERROR(texture->AfterWrite(level, std::nullopt, *this));
  }
  return absl::OkStatus();
}

absl::StatusOr<backends::Launch> CommandList::Adopt(Dispatch dispatch, std::string_view step) {
  if (!overrun_word_) {
    KILN_ASSIGN_OR_RETURN(overrun_word_, device_->overruns().Take());
  }
  if (KernelLog::IsNeededBy(*dispatch.kernel)) KILN_RETURN_IF_ERROR(AttachLog(dispatch));
  const backends::LaunchHeader header = {.overrun_address = overrun_word_->address,
                                         .launch_number = static_cast<uint32_t>(launches_.size())};
  std::memcpy(dispatch.launch.arguments.data(), &header, sizeof header);
  runs_own_kernels_ |= !dispatch.kernel->is_builtin;
  launches_.push_back({std::move(dispatch.kernel), std::string(step)});
  for (SharedBuffer& buffer : dispatch.buffers) Retain(std::move(buffer));
  for (auto& texture : dispatch.textures) Retain(std::move(texture));
  weight_bytes_ += dispatch.launch.arguments.size();
  return std::move(dispatch.launch);
}

absl::Status CommandList::AttachLog(Dispatch& dispatch) {
  Extras& more = extras();
  if (!more.log) {
    KILN_ASSIGN_OR_RETURN(more.log_memory, device_->logs().Take());
    more.log.emplace(more.log_memory->bytes, more.log_memory->address);
    weight_bytes_ += more.log_memory->bytes.size();
  }
  more.log->Attach(dispatch);
  return absl::OkStatus();
}

void CommandList::Launch(std::shared_ptr<Graph> graph, GraphChanges changes) {
  const bool shows_nodes = has_captions_ && device_->tracer().IsRecording() &&
                           commands_.size() + graph->list().commands().size() <= kMostNodesTraced;
  if (device_->launch_gate() || shows_nodes) {
    AddNodes(*graph, changes);
  } else {
    const uint64_t payload_bytes = changes.size() * sizeof(Command);
    Add(GraphCommand{graph.get(), std::move(changes)}, payload_bytes);
    CaptionFrom(commands_.size() - 1, v1::Span::KIND_GRAPH, [&] {
      if (!graph->name().empty()) return graph->name();
      return graph->kernels().empty() ? "graph" : "graph with " + graph->kernels();
    });
  }
  runs_own_kernels_ |= graph->list().runs_own_kernels();
  const uint64_t number = graph->BeginLaunch();
  graphs_.emplace_back(std::move(graph), number);
}

void CommandList::AddNodes(const Graph& graph, const GraphChanges& changes) {
  weight_bytes_ += graph.list().weight_bytes();
  for (const auto& [node, command] : std::views::enumerate(graph.list().commands())) {
    Add(command);
    if (const Caption* caption = graph.list().CaptionOf(node)) {
      CaptionFrom(commands_.size() - 1, caption->kind, [&] {
        return graph.name().empty() ? caption->name : caption->name + " in " + graph.name();
      });
    }
    const auto change = changes.find(node);
    if (change == changes.end()) continue;
    auto* gated = std::get_if<GatedCommand>(&commands_.back());
    (gated != nullptr ? gated->launch : std::get<backends::Operation>(commands_.back())) =
        change->second;
  }
}

void CommandList::Reach(std::shared_ptr<Event> event, std::shared_ptr<Milestone> milestone) {
  extras().milestones[std::move(event)] = milestone;
  Add(ReachCommand{std::move(milestone)});
}

void CommandList::Await(const std::shared_ptr<Event>& event) {
  const bool reached_here = extras_ != nullptr && extras_->milestones.contains(event);
  if (!reached_here && event->last != nullptr) Add(AwaitCommand{event->last});
}

absl::StatusOr<const Timer*> CommandList::AddTimer(std::string label) {
  KILN_ASSIGN_OR_RETURN(Timer timer, device_->timestamps().TakeTimer());
  weight_bytes_ += label.size();
  return &extras().timers.emplace_back(std::move(label), std::move(timer)).second;
}

std::string CommandList::NameKernels() const {
  if (launches_.size() == 1 && graphs_.empty()) return launches_.front().Name();
  if (launches_.empty() && graphs_.size() == 1) return graphs_.front().first->kernels();
  std::vector<std::string_view> names;
  const auto note = [&](std::string_view name) {
    if (name.empty() || names.size() > kMostKernelsNamed || std::ranges::contains(names, name)) {
      return;
    }
    names.push_back(names.size() < kMostKernelsNamed ? name : "others");
  };
  for (const auto& [graph, launch] : graphs_) note(graph->kernels());
  for (const Launched& launch : launches_) note(launch.kernel->name);
  return absl::StrJoin(names, " or ");
}

void CommandList::NoteSubmitted() const {
  if (extras_ == nullptr) return;
  for (const auto& [event, milestone] : extras_->milestones) event->last = milestone;
}

Outcome CommandList::Conclude(absl::Status status) {
  Outcome outcome = {.status = std::move(status)};
  if (extras_ != nullptr) {
    if (extras_->log) outcome.printed = extras_->log->Take();
    if (outcome.status.ok()) {
      for (auto& callback : extras_->once_run) callback();
      outcome.status = ReadTimers(outcome.steps);
    }
  }
  outcome.status.Update(TakeOverrun());
  return outcome;
}

absl::Status CommandList::ReadTimers(std::vector<StepTime>& times) const {
  for (const auto& [label, timer] : extras_->timers) {
    KILN_ASSIGN_OR_RETURN(const uint64_t elapsed_ns,
                          device_->timestamps().ElapsedNs(timer.start, timer.end));
    times.push_back({label, elapsed_ns});
  }
  return absl::OkStatus();
}

absl::Status CommandList::TakeOverrun() const {
  absl::Status status;
  if (overrun_word_ && overrun_word_->word().load() != 0) {
    const uint64_t report = overrun_word_->word().exchange(0);
    // Kernels can reach the word through a stray pointer, so its content is not trusted.
    const Launched& launch = launches_[std::min<size_t>(report >> 32, launches_.size() - 1)];
    status = launch.explanation.empty()
                 ? OutOfRange("{} {}; the threads that did so were ended there", launch.Name(),
                              Explain(static_cast<backends::Overrun>(report)))
                 : absl::OutOfRangeError(launch.explanation);
  }
  for (const auto& [graph, launch] : graphs_) status.Update(graph->TakeOverrun(launch));
  return status;
}

}  // namespace kiln::runtime
