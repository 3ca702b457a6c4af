// The passes of a frame, and what they build its plan with.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "server/render/frame/frame_plan.h"
#include "server/runtime/binder.h"
#include "server/runtime/memory/slab_pool.h"

namespace kiln::render {

// What each pass adds its scratch memory and its launches to.
//
// Kernels take their arguments from one table. A struct's field is looked up with the struct's
// name, as in "facts.poses", and then without. So a pass reads what an earlier one wrote by
// declaring a buffer of that name. One that is not in the table is empty.
struct PlanBuilder {
  void Set(const std::string& name, Argument value) {
    arguments.insert_or_assign(name, std::move(value));
  }
  // Sets `name` to a new buffer, and returns that.
  absl::StatusOr<runtime::SharedBuffer> Allocate(const std::string& name, uint64_t size_bytes);
  // The same for the kernel's buffer of that name, whose layout only kernels know.
  absl::StatusOr<runtime::SharedBuffer> AllocateElements(const std::string& name,
                                                         uint64_t elements);
  absl::Status AllocatePerWorld(const std::string& name, uint64_t elements);
  // The scene's per-world buffer, as the kernels' PerWorld.
  Argument PerWorld(std::string_view name);
  // Adds a launch of the kernel. The second has a thread along X for each world.
  absl::Status LaunchThreads(uint64_t threads_x, uint64_t threads_y = 1, uint64_t threads_z = 1);
  absl::Status Launch(uint64_t threads_y = 1, uint64_t threads_z = 1) {
    return LaunchThreads(scene.worlds, threads_y, threads_z);
  }

  FramePlan& plan;
  const Scene::Options& scene;
  const SensorSettings& sensor;
  runtime::SlabPool& pool;
  const FrameNeeds& needs = plan.needs;
  runtime::Binder bind{scene.poses};
  std::map<std::string, Argument> arguments;
  // That of the pass which is being added.
  std::shared_ptr<const runtime::Kernel> kernel;
};

// docs/renderer.md tells what each does.
struct Pass {
  // As RenderKernel takes it.
  std::string_view name;
  // Makes the buffers that it writes, and its launches.
  absl::Status (*add)(PlanBuilder& builder);
  bool (*is_needed)(const FrameNeeds& needs) = [](const FrameNeeds&) { return true; };
  // Whether its kernel repays being compiled for just the features in use.
  bool is_specialized = false;
};

// In the order in which they run.
std::span<const Pass> AllPasses();

}  // namespace kiln::render
