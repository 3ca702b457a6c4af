// Commands from the wire, once they have been checked.

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include "kiln/v1/command.pb.h"
#include "server/runtime/command_list.h"
#include "server/runtime/stream.h"
#include "server/worker/object.h"

namespace kiln::worker {

struct CopyStep {
  runtime::BufferSpan source;
  runtime::BufferSpan destination;
};

struct FillStep {
  runtime::BufferSpan destination;
  uint32_t pattern = 0;
};

using Step = std::variant<CopyStep, FillStep, runtime::Dispatch, std::shared_ptr<StoredGraph>
                          /*RENDER*/>;

// In one submission, or in one graph with all that it launches.
inline constexpr size_t kMaxCommands = 65536;

absl::StatusOr<std::vector<Step>> CheckCommands(
    const google::protobuf::RepeatedPtrField<v1::Command>& commands, const Resolver& objects);

// The list that runs `steps` on `stream`. What sensors need first is submitted to `stream` now.
absl::StatusOr<runtime::CommandList> Record(runtime::Device& device, std::vector<Step> steps,
                                            runtime::Stream& stream);

// A client's graph. The driver's graph behind it is made when it is first needed, and again when
// one of its sensors has changed the commands that it draws with.
class StoredGraph {
 public:
  // Takes in the steps of any graphs that `steps` launch.
  static absl::StatusOr<std::shared_ptr<StoredGraph>> Create(std::vector<Step> steps);

  // As for Record.
  absl::StatusOr<std::shared_ptr<const runtime::Graph>> Prepare(runtime::Device& device,
                                                                runtime::Stream& stream);

 private:
  std::vector<Step> steps_;
  std::shared_ptr<const runtime::Graph> graph_;
};

}  // namespace kiln::worker
