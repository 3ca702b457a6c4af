#include "server/render/frame/sensor.h"

#include <utility>

namespace kiln::render {

std::optional<FrameNeeds> Sensor::UnmetNeeds() const {
  if (planned_version_ == scene_->version()) return std::nullopt;
  const bool has_waves = context_.checked || context_.traits.has_hardware_waves;
  FrameNeeds needs =
      (plan_ != nullptr ? plan_->needs : FrameNeeds()).GrownFor(*scene_, settings_, has_waves);
  if (plan_ == nullptr || needs != plan_->needs) return needs;
  planned_version_ = scene_->version();
  return std::nullopt;
}

runtime::KernelList Sensor::Kernels() const {
  const std::optional<FrameNeeds> needs = UnmetNeeds();
  return needs ? FramePlan::KernelsFor(*needs, context_) : runtime::KernelList();
}

// A new plan would need its scratch memory beside the old one's.
void Sensor::ReplaceStandIns() {
  for (runtime::Dispatch& launch : plan_->launches) {
    if (!context_.kernels.ReplaceStandIn(launch)) continue;
    plan_->graph = nullptr;
    Invalidate();
  }
}

absl::StatusOr<Frame> Sensor::NextFrame() {
  if (std::optional<FrameNeeds> needs = UnmetNeeds()) {
    auto plan = FramePlan::Create(*std::move(needs), scene_->options(), settings_, context_);
    if (!plan.ok()) return InContext(name(), plan.status());
    plan_ = *std::move(plan);
    planned_version_ = scene_->version();
    Invalidate();
  }
  if (const uint64_t arrivals = context_.kernels.arrivals();
      std::exchange(seen_arrivals_, arrivals) != arrivals) {
    ReplaceStandIns();
  }
  return Frame{plan_, scene_->snapshot(), next_serial()};
}

absl::Status Sensor::Prepare(runtime::CommandList& list, const runtime::Stream& stream,
                             uint32_t runs, std::optional<uint32_t> serial) {
  KILN_ASSIGN_OR_RETURN(Frame frame, NextFrame());
  std::shared_ptr<const runtime::Stream*> busy = busy_stream_.lock();
  if (busy == nullptr) busy_stream_ = busy = std::make_shared<const runtime::Stream*>(&stream);
  if (*busy != &stream) {
    return FailedPrecondition("{} has unfinished frames on another stream: wait for them first",
                              name());
  }
  list.Retain(std::move(busy));
  if (serial && runs == 1) {
    frame.serial = *serial;
  } else {
    next_serial() += runs;
  }
  frame.Load(list, runs);
  scene_->NoteFrame();
  return absl::OkStatus();
}

void Sensor::AddAccesses(runtime::Accesses& accesses) const {
  accesses.reads.insert(runtime::Accesses::kTextures);
  for (const runtime::Dispatch& launch : plan_->launches) accesses.Add(launch);
}

}  // namespace kiln::render
