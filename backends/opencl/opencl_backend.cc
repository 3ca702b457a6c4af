#include <algorithm>
#include <bit>
#include <memory>
#include <ranges>
#include <utility>

#include <absl/strings/str_join.h>

#include "backends/host/host_driver.h"
#include "backends/opencl/opencl_context.h"
#include "backends/opencl/opencl_files.h"
#include "backends/opencl/opencl_stream.h"
#include "backends/registry.h"

namespace kiln::backends {
namespace {

absl::StatusOr<uint64_t> NanosecondsAt(TimestampId timestamp) {
  cl_event event = ObjectOf<OpenclTimestamp>(timestamp)->get();
  // The device has passed it, but the driver may not have noticed yet.
  KILN_RETURN_IF_ERROR(KILN_OPENCL(clWaitForEvents, 1, &event));
  cl_ulong time_ns = 0;
  KILN_RETURN_IF_ERROR(KILN_OPENCL(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_END,
                                   sizeof time_ns, &time_ns, nullptr));
  return time_ns;
}

class OpenclDriver final : public HostDriver {
 public:
  OpenclDriver(AdapterInfo info, std::unique_ptr<OpenclContext> context)
      : HostDriver(std::move(info)), context_(std::move(context)) {}

  absl::StatusOr<DeviceAddress> PinHostMemory(std::span<std::byte> memory) override {
    KILN_RETURN_IF_ERROR(context_->Pin(memory));
    return reinterpret_cast<DeviceAddress>(memory.data());
  }
  void UnpinHostMemory(std::span<std::byte> memory) override { context_->Unpin(memory); }

  absl::StatusOr<KernelId> LoadKernel(std::string_view code) override {
    KILN_ASSIGN_OR_RETURN(Owned<cl_kernel> kernel, context_->Build(code));
    return std::bit_cast<KernelId>(kernel.release());
  }
  void UnloadKernel(KernelId kernel) override { OpenclRelease()(std::bit_cast<cl_kernel>(kernel)); }

  absl::StatusOr<StreamId> CreateStream(int /*urgency*/) override {
    KILN_ASSIGN_OR_RETURN(std::unique_ptr<OpenclStream> stream, OpenclStream::Create(*context_));
    return IdOf<StreamId>(std::move(stream));
  }
  void DestroyStream(StreamId stream) override { delete ObjectOf<OpenclStream>(stream); }

  absl::Status Enqueue(StreamId stream, const Operation& operation) override {
    return ObjectOf<OpenclStream>(stream)->Enqueue(operation);
  }
  absl::Status CheckStream(StreamId stream) override {
    return ObjectOf<OpenclStream>(stream)->Check();
  }

  absl::StatusOr<GraphId> CreateGraph(std::span<const GraphNode> nodes) override {
    return IdOf<GraphId>(std::make_unique<OpenclGraph>(
        std::from_range, nodes | std::views::transform(&GraphNode::operation)));
  }
  absl::Status UpdateGraph(GraphId graph, uint32_t node, const Operation& operation) override {
    (*ObjectOf<OpenclGraph>(graph))[node] = operation;
    return absl::OkStatus();
  }
  void DestroyGraph(GraphId graph) override { delete ObjectOf<OpenclGraph>(graph); }

  absl::StatusOr<TimestampId> CreateTimestamp() override {
    return IdOf<TimestampId>(std::make_unique<OpenclTimestamp>());
  }
  void DestroyTimestamp(TimestampId timestamp) override {
    delete ObjectOf<OpenclTimestamp>(timestamp);
  }
  absl::StatusOr<uint64_t> ElapsedNs(TimestampId start, TimestampId end) override {
    KILN_ASSIGN_OR_RETURN(const uint64_t start_ns, NanosecondsAt(start));
    KILN_ASSIGN_OR_RETURN(const uint64_t end_ns, NanosecondsAt(end));
    return end_ns - start_ns;
  }

 private:
  const std::unique_ptr<OpenclContext> context_;
};

// A driver may have unified host memory, and yet refuse an address that it did not choose.
bool PinsHostMemory(const OpenclDevice& device) {
  if (device.facts.shares_all_memory) return true;
  struct alignas(4096) Page : std::array<std::byte, 4096> {};
  const auto page = std::make_unique<Page>();
  const auto context = OpenclContext::Create(device);
  if (!context.ok() || !(*context)->Pin(*page).ok()) return false;
  (*context)->Unpin(*page);
  return true;
}

struct Survey {
  // These two go by ordinal.
  std::vector<OpenclDevice> devices;
  std::vector<AdapterInfo> adapters;
  std::vector<std::string> unfit;
};

absl::StatusOr<Survey> SurveyDevices() {
  KILN_ASSIGN_OR_RETURN(const std::vector<OpenclDevice> all, FindOpenclDevices());
  Survey survey;
  for (const OpenclDevice& device : all) {
    const DeviceFacts& facts = device.facts;
    std::vector<std::string> lacks = LacksOf(facts);
    if (lacks.empty() && !PinsHostMemory(device)) {
      lacks.emplace_back("unified host memory at a given address");
    }
    if (!lacks.empty()) {
      survey.unfit.push_back(
          Format("{} ({}) lacks {}", facts.name, facts.platform_name, absl::StrJoin(lacks, ", ")));
      continue;
    }
    const auto twins = std::ranges::count(survey.devices, facts.name,
                                          [](const auto& other) { return other.facts.name; });
    survey.adapters.push_back(DescribeOpenclDevice(facts, survey.devices.size(), twins));
    survey.devices.push_back(device);
  }
  return survey;
}

absl::StatusOr<std::vector<AdapterInfo>> ListAdapters() {
  KILN_ASSIGN_OR_RETURN(Survey survey, SurveyDevices());
  return std::move(survey.adapters);
}

std::vector<std::string> ListUnfitDevices() { return SurveyDevices().value_or(Survey()).unfit; }

absl::StatusOr<std::unique_ptr<Driver>> Open(uint32_t ordinal) {
  KILN_ASSIGN_OR_RETURN(const Survey survey, SurveyDevices());
  if (ordinal >= survey.devices.size()) {
    return NotFound("there is no adapter opencl:{}, only {} of them", ordinal,
                    survey.devices.size());
  }
  KILN_ASSIGN_OR_RETURN(auto context, OpenclContext::Create(survey.devices[ordinal]));
  return std::make_unique<OpenclDriver>(survey.adapters[ordinal], std::move(context));
}

}  // namespace

Backend OpenclBackend() {
  return {.name = kOpenclTraits.name,
          .list_adapters = ListAdapters,
          .open = Open,
          .list_unfit_devices = ListUnfitDevices,
          .keep_files_in = KeepOpenclFilesIn};
}

}  // namespace kiln::backends
