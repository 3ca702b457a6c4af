#include "server/render/sensor.h"

#include <utility>

namespace kiln::render {

absl::StatusOr<std::shared_ptr<const FramePlan>> Sensor::CurrentPlan() {
  if (planned_version_ == scene_->version()) return plan_;
  FrameNeeds needs = (plan_ != nullptr ? plan_->needs() : FrameNeeds())
                         .GrownFor(*scene_, settings_, programs_.has_waves());
  if (plan_ == nullptr || needs != plan_->needs()) {
    auto plan = FramePlan::Create({scene_->options(), settings_, buffers_}, std::move(needs),
                                  programs_, pool_);
    if (!plan.ok()) return InContext(name(), plan.status());
    plan_ = *std::move(plan);
    uploaded_version_ = std::make_shared<uint64_t>(0);
  }
  planned_version_ = scene_->version();
  return plan_;
}

absl::Status Sensor::PrepareFrames(runtime::CommandList& list, const runtime::Stream& stream) {
  KILN_RETURN_IF_ERROR(CurrentPlan().status());
  std::shared_ptr<const runtime::Stream*> busy = busy_stream_.lock();
  if (busy == nullptr) busy_stream_ = busy = std::make_shared<const runtime::Stream*>(&stream);
  if (*busy != &stream) {
    return FailedPrecondition("{} has unfinished frames on another stream: wait for them first",
                              name());
  }
  list.Retain(std::move(busy));
  list.Retain(scene_->snapshot());
  if (*uploaded_version_ == scene_->version()) return absl::OkStatus();
  plan_->Upload(*scene_->snapshot(), list);
  // The list may yet be refused or fail, so each frame uploads until one has run.
  list.OnceRun(
      [uploaded = uploaded_version_, version = scene_->version()] { *uploaded = version; });
  return absl::OkStatus();
}

}  // namespace kiln::render
