#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "server/render/frame/frame.h"
#include "server/render/frame/sensor_settings.h"
#include "server/render/scene/scene.h"
#include "server/runtime/recordable.h"

namespace kiln::render {

// A sensor of any kind, in every world of a scene.
class Sensor final : public runtime::Dependency {
 public:
  Sensor(std::shared_ptr<Scene> scene, SensorSettings settings, RenderContext context)
      : scene_(std::move(scene)), settings_(std::move(settings)), context_(context) {}

  const std::string& name() const { return settings_.name; }
  uint32_t worlds() const { return scene_->options().worlds; }

  // The next frame, of the scene as it is now. Its plan is the same one until the scene outgrows
  // that. Its Kernels must have been loaded.
  absl::StatusOr<Frame> NextFrame();

  runtime::KernelList Kernels() const override;
  absl::Status Plan() override { return NextFrame().status(); }
  // Loads the next frame, and counts it and those after it as taken. Frames share their scratch
  // memory, so this fails while another stream has some that are unfinished.
  absl::Status Prepare(runtime::CommandList& list, const runtime::Stream& stream, uint32_t runs,
                       std::optional<uint32_t> serial) override;
  // Those of its frames as they were last planned, but for a mask.
  void AddAccesses(runtime::Accesses& accesses) const;

 private:
  // What the scene now needs, if `plan_` does not cover that.
  std::optional<FrameNeeds> UnmetNeeds() const;
  void ReplaceStandIns();

  std::shared_ptr<Scene> scene_;
  SensorSettings settings_;
  RenderContext context_;

  std::shared_ptr<FramePlan> plan_;
  // The version of the scene that `plan_` is known to cover.
  mutable uint64_t planned_version_ = 0;
  // BuiltinKernels::arrivals, when `plan_` last took what had arrived.
  uint64_t seen_arrivals_ = 0;
  // Held by the lists of unfinished frames.
  std::weak_ptr<const runtime::Stream*> busy_stream_;
};

}  // namespace kiln::render
