#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "backends/traits.h"
#include "server/render/features.h"
#include "server/render/frame/sensor_settings.h"
#include "server/render/scene/scene.h"
#include "server/runtime/builtin_kernels.h"
#include "server/runtime/graph.h"
#include "server/runtime/memory/slab_pool.h"

namespace kiln::render {

// What a sensor has of its session and its adapter. All of it must outlive the sensor.
struct RenderContext {
  const runtime::BuiltinKernels& kernels;
  runtime::SlabPool& pool;
  const backends::Traits& traits;
  // As in Variant.
  bool checked = false;
  // Whether passes that repay it get variants for just the features in use.
  bool specializes = false;
};

// All about a scene that a frame's commands depend on. But for the last two and
// Feature::kShadowMasks, it only grows, and has spare capacity, so that a scene which changes with
// each step seldom needs a new plan and new graphs.
struct FrameNeeds {
  Features features;
  // The capacities of the tables.
  uint32_t instances = 0;
  uint32_t meshes = 0;
  uint32_t materials = 0;
  uint32_t lights = 0;
  uint32_t textures = 0;
  // How many lights of a world can have footprints of their own, for their shadows.
  uint32_t shadow_lists = 0;
  // With a fixed tree: a world's slots for the instances that may move, and for the nearest others.
  uint32_t moving_slots = 0;
  uint32_t near_slots = 0;
  std::vector<std::shared_ptr<const Mesh>> deformable_meshes;
  Scene::WorldBuffers world_buffers;

  // These, and what the sensor needs for the scene as it is now.
  FrameNeeds GrownFor(Scene& scene, const SensorSettings& sensor, bool has_waves) const;
  // For a world's primitives.
  uint32_t slots() const;
  // See VisibilityBuffer in kernels/render/visibility.slang.
  glm::uvec2 face_bits() const;

  bool operator==(const FrameNeeds&) const = default;
};

// The launches and the device memory that a sensor's frames share, until its scene outgrows them.
struct FramePlan {
  // A deformable mesh's arrays, in every world.
  struct Deformed {
    runtime::SharedBuffer vertices;
    runtime::SharedBuffer bvh;
  };

  // The kernels of the passes that these needs call for.
  static runtime::KernelList KernelsFor(const FrameNeeds& needs, const RenderContext& context);
  // Those must have been loaded.
  static absl::StatusOr<std::shared_ptr<FramePlan>> Create(FrameNeeds needs,
                                                           const Scene::Options& scene,
                                                           const SensorSettings& sensor,
                                                           const RenderContext& context);

  FrameNeeds needs;
  // In order, and for all worlds. Only the first takes a mask.
  std::vector<runtime::Dispatch> launches;
  // The same in one launch. Null until it is first needed.
  std::shared_ptr<runtime::Graph> graph;

  // Where they read the scene's tables.
  runtime::SharedBuffer instances;
  runtime::SharedBuffer meshes;
  runtime::SharedBuffer materials;
  runtime::SharedBuffer lights;
  runtime::SharedBuffer textures;
  std::map<const Mesh*, Deformed> deformed;
  // The version of the scene that those are known to hold, or 0.
  uint64_t loaded_version = 0;
  // A FixedTreeState, if there is a fixed tree; and the DeviceTables::fixed_version that it is of.
  runtime::SharedBuffer tree_state;
  uint64_t loaded_fixed_version = 0;

  // For each world, the Frame::serial of the next run, which each run advances; and what they will
  // all be once the work so far has run, if that is known.
  runtime::SharedBuffer serials;
  std::optional<uint32_t> next_serial;
};

}  // namespace kiln::render
