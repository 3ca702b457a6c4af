// A step is one command of a submission or a graph, once it has been checked.

#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "server/runtime/builtin_kernels.h"
#include "server/runtime/command_list.h"
#include "server/runtime/recordable.h"

namespace kiln::worker {

class StoredGraph;

struct CopyStep {
  runtime::BufferSpan source;
  runtime::BufferSpan destination;
};

struct FillStep {
  runtime::BufferSpan destination;
  uint32_t pattern = 0;
};

// See kiln.v1.Command.RecordEvent.
struct SignalStep {
  std::shared_ptr<runtime::Event> event;
};

struct WaitStep {
  std::shared_ptr<runtime::Event> event;
};

struct LaunchStep {
  std::shared_ptr<StoredGraph> graph;
  // What replaces some of its dispatches, by StoredGraph::Changeable::node.
  std::map<uint32_t, runtime::Dispatch> changes;
};

// All is a recordable but what graphs look into, and what is too frequent to be allocated.
using Action = std::variant<runtime::Recordable, runtime::Dispatch, CopyStep, FillStep, SignalStep,
                            WaitStep, LaunchStep>;

// See kiln.v1.Command.
struct Step {
  Action action;
  std::string label;
  uint64_t branch = 0;
};

// In one submission, or in one graph with all that it launches.
inline constexpr size_t kMaxCommands = 65536;

// Adds one action. Its Prerequisites are met, and a graph that it launches has been built, as
// `timed` says.
absl::Status Record(Action action, std::string_view label, bool timed, runtime::CommandList& list);

// What must be seen to before some recordables are recorded, or their graph is launched.
class Prerequisites {
 public:
  void Add(const runtime::Recordable& recordable);
  void Add(const Prerequisites& others);

  // How many of the recordables have each.
  const std::map<runtime::Dependency*, uint32_t>& dependencies() const { return dependencies_; }
  // Those that the recordables and their dependencies need now, each once.
  runtime::KernelList MissingKernels(const runtime::BuiltinKernels& loaded) const;
  // For when the recordables' own are known to be loaded.
  void ForgetKernels() { kernels_.clear(); }

 private:
  runtime::KernelList kernels_;
  std::map<runtime::Dependency*, uint32_t> dependencies_;
};

// Steps on their way to a stream.
class Submission {
 public:
  static absl::StatusOr<Submission> Create(std::vector<Step> steps, runtime::Device& device);

  std::span<const Step> steps() const { return steps_; }
  const Prerequisites& prerequisites() const { return prerequisites_; }
  runtime::KernelList MissingKernels(const runtime::BuiltinKernels& loaded) const {
    return prerequisites_.MissingKernels(loaded);
  }
  // A serial that each dependency which it runs once has yet to have, and will not have again.
  uint32_t TakeSerial() const;
  // Once none is missing: the list that runs them on `stream`. If `timed`, it times those that have
  // labels. `serial` is as in runtime::Dependency::Prepare.
  absl::StatusOr<runtime::CommandList> Record(runtime::Device& device,
                                              const runtime::Stream& stream, bool timed,
                                              std::optional<uint32_t> serial = {}) &&;

 private:
  std::vector<Step> steps_;
  Prerequisites prerequisites_;
};

}  // namespace kiln::worker
