// What cameras, lidars and ray queries have in common.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "client/cpp/array.h"
#include "client/cpp/buffer.h"
#include "client/cpp/frame.h"
#include "client/cpp/handle.h"
#include "client/cpp/space.h"
#include "client/cpp/stream.h"

namespace kiln {

// Changes `depth`, `range` and `points`. What it draws depends only on the seed, the world, the
// frame's number and the ray.
struct RangeNoise {
  // At a range r, the error is normal with a standard deviation of a + b r + c r^2 metres.
  Vec3 stddev = {0, 0, 0};
  // The chance that a ray gives 0 there, and in `intensity`, although it hit.
  float dropout = 0;
  // If absent, each sensor gets a fresh one: see Sensor::noise_seed.
  std::optional<uint64_t> seed;
  // What the noise takes the scene's first world to be, where one batch is split among scenes.
  uint32_t first_world = 0;
};

struct SensorState;

// A sensor in every world of a scene, which it keeps alive. Its first frame compiles its kernels,
// unless they are cached.
class Sensor {
 public:
  explicit Sensor(std::shared_ptr<SensorState> state) : state_(std::move(state)) {}

  uint64_t handle() const;
  // What each frame overwrites: at fixed addresses, so that kernels, graphs and views can read
  // them.
  const std::vector<Array>& outputs() const;
  const std::vector<Array>& facts() const;
  // What each frame reads: `mounts`, and those of its kind.
  const std::vector<Array>& settings() const;
  // Pose [worlds], on its body.
  const Buffer& mounts() const { return *FindSetting("mounts"); }
  // The one that it was given, or else its fresh one. Absent if it has no noise.
  std::optional<uint64_t> noise_seed() const;

  // Draws every world as it stands after what the stream already holds.
  absl::StatusOr<Frame> Render(const SubmitOptions& options = {}) const;
  // Draws the worlds whose byte in `mask` is not 0. The others' outputs stay as they are.
  absl::StatusOr<Frame> RenderWorlds(const Buffer& mask, const SubmitOptions& options = {}) const;
  // The same for those that are listed, which cannot be captured.
  absl::StatusOr<Frame> RenderWorlds(std::span<const uint32_t> worlds,
                                     const SubmitOptions& options = {}) const;
  // Draws several of a session's sensors in one submission, so the client's GPU is waited for and
  // held only once. `mask` is as above, or null for all worlds.
  static absl::StatusOr<std::vector<Frame>> RenderTogether(std::span<const Sensor> sensors,
                                                           const Buffer* mask = nullptr,
                                                           const SubmitOptions& options = {});

 protected:
  // Null if it has none.
  const Buffer* FindSetting(std::string_view name) const;

 private:
  absl::StatusOr<Frame> Submit(const Buffer* mask, const SubmitOptions& options) const;

  std::shared_ptr<SensorState> state_;
};

}  // namespace kiln
