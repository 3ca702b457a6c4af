#include "server/render/camera.h"

#include <algorithm>
#include <utility>

#include <absl/strings/ascii.h>

#include "base/byte_range.h"
#include "kernels/render/files.h"
#include "proto/arguments.h"

namespace kiln::render {
namespace {

using runtime::SharedBuffer;

// Each is the entry point of the file with its name.
constexpr std::array<std::string_view, 3> kSteps = {"project", "sort", "draw"};

// Kernels index [worlds, slots] with 32 bits.
constexpr uint64_t kMaxWorldSlots = uint64_t{1} << 31;

// Makes dispatches whose arguments name the buffers that it has been shown.
class Binder {
 public:
  Argument operator()(SharedBuffer buffer) {
    buffers_.push_back(std::move(buffer));
    return BufferHandle{buffers_.size() - 1};
  }

  absl::StatusOr<runtime::Dispatch> Bind(const std::shared_ptr<const runtime::Kernel>& kernel,
                                         std::array<uint64_t, 3> threads,
                                         const Arguments& arguments) {
    KILN_ASSIGN_OR_RETURN(const std::string packed, PackArguments(kernel->signature, arguments));
    return runtime::Dispatch::Create(kernel, threads, packed, [this](BufferHandle handle) {
      return buffers_[std::to_underlying(handle)];
    });
  }

 private:
  std::vector<SharedBuffer> buffers_;
};

Arguments ToArguments(const CameraSettings& camera) {
  const auto& [position, quat] = camera.on_body;
  const Arguments rotation = {{"w", quat[0]}, {"xyz", List{quat[1], quat[2], quat[3]}}};
  return {
      {"size", List{camera.size.x, camera.size.y}},
      {"focal_length", List{camera.focal_length.x, camera.focal_length.y}},
      {"principal_point", List{camera.principal_point.x, camera.principal_point.y}},
      {"near", camera.near},
      {"far", camera.far},
      {"body", camera.body},
      {"on_body",
       Arguments{{"position", List{position.x, position.y, position.z}}, {"rotation", rotation}}},
  };
}

}  // namespace

std::vector<v1::KernelSource> CameraKernels(const CameraSettings& settings, bool checked) {
  std::vector<v1::KernelSource> sources;
  for (const std::string_view step : kSteps) {
    v1::KernelSource& source = sources.emplace_back();
    source.set_file_name(Format("{}.slang", step));
    for (const auto& [name, text] : KernelFiles()) {
      (name == source.file_name() ? *source.mutable_source() : (*source.mutable_files())[name]) =
          text;
    }
    source.mutable_options()->set_unchecked(!checked);
    source.mutable_options()->set_fast_math(true);
  }
  if (checked) (*sources.back().mutable_defines())["WAVES_EVERYWHERE"] = "1";
  for (const OutputKind& output : settings.outputs) {
    (*sources.back().mutable_defines())["OUTPUT_" + absl::AsciiStrToUpper(output.name)] = "1";
  }
  return sources;
}

absl::Status Camera::Plan::Record(runtime::CommandList& list) const {
  list.Fill(runtime::BufferSpan::All(counts), 0);
  for (const runtime::Dispatch& dispatch : dispatches) KILN_RETURN_IF_ERROR(list.Run(dispatch));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Camera::Plan>> Camera::CurrentPlan() {
  const uint64_t needed = scene_->snapshot()->table.size();
  if (plan_ == nullptr || plan_->slots < needed) {
    // The room to spare keeps a growing scene from making a new plan, and new graphs, each step.
    const uint64_t roomy = RoundUp(needed + (needed / 4) + 1, 32);
    absl::StatusOr<Plan> plan =
        MakePlan(std::min<uint64_t>(roomy, scene_->options().max_instances));
    if (!plan.ok()) return InContext(settings_.name, plan.status());
    plan_ = std::make_shared<Plan>(*std::move(plan));
  }
  return plan_;
}

absl::StatusOr<Camera::Plan> Camera::MakePlan(uint32_t slots) const {
  const Scene::Options& scene = scene_->options();
  const uint64_t world_slots = uint64_t{scene.worlds} * slots;
  if (world_slots > kMaxWorldSlots) {
    return ResourceExhausted("{} worlds with room for {} instances each exceed {} in all",
                             scene.worlds, slots, kMaxWorldSlots);
  }
  const auto scratch = [&](uint64_t size_bytes) {
    return runtime::Buffer::Create(pool_, size_bytes, "scratch");
  };
  Plan plan = {.slots = slots};
  KILN_ASSIGN_OR_RETURN(plan.instances, scratch(slots * sizeof(DeviceInstance)));
  KILN_ASSIGN_OR_RETURN(plan.counts, scratch(scene.worlds * sizeof(uint32_t)));
  KILN_ASSIGN_OR_RETURN(const SharedBuffer transforms, scratch(world_slots * kTransformBytes));
  KILN_ASSIGN_OR_RETURN(const SharedBuffer footprints, scratch(world_slots * kFootprintBytes));
  KILN_ASSIGN_OR_RETURN(const SharedBuffer sorted, scratch(world_slots * kFootprintBytes));

  Binder bind;
  const Arguments camera = ToArguments(settings_);
  const Arguments bodies = {{"poses", bind(scene.poses)}, {"count", scene.bodies}};
  const Arguments project = {{"camera", camera},
                             {"bodies", bodies},
                             {"slots", slots},
                             {"instances", bind(plan.instances)},
                             {"transforms", bind(transforms)},
                             {"footprints", bind(footprints)},
                             {"counts", bind(plan.counts)}};
  const Arguments sort = {{"slots", slots},
                          {"counts", bind(plan.counts)},
                          {"footprints", bind(footprints)},
                          {"sorted", bind(sorted)}};
  const Arguments visible = {{"slots", slots},
                             {"counts", bind(plan.counts)},
                             {"footprints", bind(sorted)},
                             {"transforms", bind(transforms)}};
  Arguments draw = {{"camera", camera},
                    {"bodies", bodies},
                    {"visible", visible},
                    {"instances", bind(plan.instances)}};
  for (size_t i = 0; i < outputs_.size(); ++i) {
    draw.emplace_back(settings_.outputs[i].name, bind(outputs_[i]));
  }

  plan.dispatches.resize(kSteps.size());
  KILN_ASSIGN_OR_RETURN(plan.dispatches[0], bind.Bind(kernels_[0], {world_slots, 1, 1}, project));
  KILN_ASSIGN_OR_RETURN(plan.dispatches[1], bind.Bind(kernels_[1], {world_slots, 1, 1}, sort));
  KILN_ASSIGN_OR_RETURN(
      plan.dispatches[2],
      bind.Bind(kernels_[2], {scene.worlds, settings_.size.x, settings_.size.y}, draw));
  return plan;
}

absl::Status Camera::PrepareFrames(runtime::CommandList& list, const runtime::Stream& stream) {
  std::shared_ptr<const runtime::Stream*> busy = busy_stream_.lock();
  if (busy == nullptr) busy_stream_ = busy = std::make_shared<const runtime::Stream*>(&stream);
  if (*busy != &stream) {
    return FailedPrecondition("{} has unfinished frames on another stream: wait for them first",
                              settings_.name);
  }
  list.Retain(std::move(busy));
  const std::shared_ptr<const Scene::Snapshot>& snapshot = scene_->snapshot();
  list.Retain(snapshot);
  if (plan_->uploaded_version == snapshot->version) return absl::OkStatus();
  auto table = std::make_shared<std::vector<DeviceInstance>>(snapshot->table);
  table->resize(plan_->slots);
  list.Upload(runtime::BufferSpan::All(plan_->instances), std::move(table));
  // The list may yet be refused or fail, so each frame uploads until one has run.
  list.OnceRun([plan = plan_, version = snapshot->version] { plan->uploaded_version = version; });
  return absl::OkStatus();
}

}  // namespace kiln::render
