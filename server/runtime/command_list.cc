#include "server/runtime/command_list.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string_view>
#include <utility>

#include "backends/launch_abi.h"

namespace kiln::runtime {
namespace {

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
  }
  return "failed a bounds check";
}

}  // namespace

void CommandList::Add(Command command, uint64_t payload_bytes) {
  commands_.push_back(std::move(command));
  weight_bytes_ += sizeof(Command) + payload_bytes;
}

void CommandList::AddTransfer(Command command, const BufferSpan& span) {
  if (span.size_bytes() != 0) Add(std::move(command), span.size_bytes());
  Retain(span.buffer());
}

absl::Status CommandList::Copy(const BufferSpan& source, const BufferSpan& destination) {
  if (source.size_bytes() == 0) return absl::OkStatus();
  if (source.buffer() == destination.buffer() && source.range().Overlaps(destination.range())) {
    return InvalidArgument("copy of {} bytes from offset {} to offset {} of {} overlaps itself",
                           source.size_bytes(), source.range().offset(),
                           destination.range().offset(), source.buffer()->name());
  }
  Add(backends::Copy{destination.address(), source.address(), source.size_bytes()});
  Retain(source.buffer());
  Retain(destination.buffer());
  return absl::OkStatus();
}

void CommandList::Fill(const BufferSpan& destination, uint32_t pattern) {
  // Drivers fill aligned words, so the odd bytes at either end go one by one.
  backends::DeviceAddress address = destination.address();
  const backends::DeviceAddress end = address + destination.size_bytes();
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
  Retain(destination.buffer());
}

absl::Status CommandList::Run(Dispatch dispatch) {
  if (std::ranges::contains(dispatch.launch.groups, 0)) return absl::OkStatus();
  if (!overrun_word_) {
    KILN_ASSIGN_OR_RETURN(overrun_word_, device_->words().Take());
  }
  const backends::LaunchHeader header = {.overrun_address = overrun_word_->address,
                                         .launch_number = static_cast<uint32_t>(kernels_.size())};
  std::memcpy(dispatch.launch.arguments.data(), &header, sizeof header);
  kernels_.push_back(std::move(dispatch.kernel));
  for (SharedBuffer& buffer : dispatch.buffers) Retain(std::move(buffer));
  const uint64_t argument_bytes = dispatch.launch.arguments.size();
  Add(std::move(dispatch.launch), argument_bytes);
  return absl::OkStatus();
}

void CommandList::Launch(std::shared_ptr<const Graph> graph) {
  Add(backends::LaunchGraph{graph->id()});
  graphs_.push_back(std::move(graph));
}

absl::Status CommandList::TakeOverrun() const {
  absl::Status status;
  if (const uint64_t report = overrun_word_ ? overrun_word_->word().exchange(0) : 0; report != 0) {
    // Kernels can reach the word through a stray pointer, so its content is not trusted.
    const Kernel& kernel = *kernels_[std::min<size_t>(report >> 32, kernels_.size() - 1)];
    status = OutOfRange("{} {}; the threads that did so were ended there", kernel.name,
                        Explain(static_cast<backends::Overrun>(report)));
  }
  for (const auto& graph : graphs_) status.Update(graph->list().TakeOverrun());
  return status;
}

absl::StatusOr<std::shared_ptr<const Graph>> Graph::Create(Device& device, CommandList list) {
  std::vector<backends::Operation> operations;
  for (const CommandList::Command& command : list.commands()) {
    operations.push_back(std::get<backends::Operation>(command));
  }
  KILN_ASSIGN_OR_RETURN(const backends::GraphId id, device.driver().CreateGraph(operations));
  return std::shared_ptr<const Graph>(new Graph(device, id, std::move(list)));
}

}  // namespace kiln::runtime
