// What cameras and lidars have in common, and the frames that they draw.

#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/strings/str_cat.h>

#include "base/status.h"
#include "client/cpp/array.h"
#include "client/cpp/buffer.h"
#include "client/cpp/handle.h"
#include "client/cpp/space.h"
#include "client/cpp/stream.h"
#include "kiln/v1/sensor.pb.h"

namespace kiln {

// Changes `depth`, `range` and `points`. What it draws depends only on the seed, the world, the
// frame's number and the ray.
struct RangeNoise {
  // At a range r, the error is normal with a standard deviation of a + b r + c r^2 metres.
  Vec3 stddev = {0, 0, 0};
  // The chance that a ray gives 0 there, and in `intensity`, although it hit.
  float dropout = 0;
  uint64_t seed = 0;
  // What the noise takes the scene's first world to be, where one batch is split among scenes.
  uint32_t first_world = 0;
};

struct SensorState;
class FrameClaim;

// One render. Once the sensor has rendered again, reading it is an error: copy what you keep.
//
// Besides its outputs it has these facts, about what each world was last drawn from:
//   poses       Pose [worlds]           the sensor's, in the world
//   extrinsics  float [worlds, 4, 4]    a camera's: from the world to OpenCV's camera frame
//   intrinsics  Intrinsics [worlds]     a camera's
//   numbers     uint32_t [worlds]       how many frames the world has had
class Frame {
 public:
  explicit Frame(std::shared_ptr<const FrameClaim> claim) : claim_(std::move(claim)) {}

  // The output or fact called `name`, unless this frame is stale.
  absl::StatusOr<Array> Find(std::string_view name) const;

  // Waits for the frame, and copies one. `Element` is uint8_t, int32_t, uint32_t or float, as its
  // dtype.
  template <typename Element>
  absl::StatusOr<std::vector<Element>> Read(std::string_view name) const {
    KILN_ASSIGN_OR_RETURN(const Array array, Find(name));
    if (array.dtype != DtypeOf(Element())) {
      return absl::InvalidArgumentError(
          absl::StrCat("output '", name, "' is ", array.dtype, ", not ", DtypeOf(Element())));
    }
    KILN_RETURN_IF_ERROR(Wait().status());
    KILN_ASSIGN_OR_RETURN(const Stream drawn_on, stream());
    return array.buffer.Read<Element>(drawn_on);
  }
  // As Buffer::Export. The view shows each later frame too, once that has been waited for.
  absl::StatusOr<View> Export(std::string_view name) const;
  // The stream that draws it, on which work that reads it need not wait first.
  absl::StatusOr<Stream> stream() const;

  // For a frame that was captured, these are about the graph's latest launch.
  absl::StatusOr<Completion> Wait() const;
  absl::StatusOr<bool> Done() const;

 private:
  static std::string_view DtypeOf(std::same_as<uint8_t> auto /*element*/) { return "uint8"; }
  static std::string_view DtypeOf(std::same_as<int32_t> auto /*element*/) { return "int32"; }
  static std::string_view DtypeOf(std::same_as<uint32_t> auto /*element*/) { return "uint32"; }
  static std::string_view DtypeOf(std::same_as<float> auto /*element*/) { return "float32"; }

  std::shared_ptr<const FrameClaim> claim_;
};

// A sensor in every world of a scene, which it keeps alive. Its first frame compiles its kernels,
// unless they are cached.
class Sensor {
 public:
  // Takes over the handles in `arrays`.
  Sensor(const SharedHandle& handle, const v1::SensorArrays& arrays);

  uint64_t handle() const;
  // What each frame overwrites: at fixed addresses, so that kernels and graphs can read them.
  const std::vector<Array>& outputs() const;
  const std::vector<Array>& facts() const;
  // What each frame reads: `mounts`, and those of a Camera or a Lidar.
  const std::vector<Array>& settings() const;
  // Pose [worlds], on its body.
  const Buffer& mounts() const { return *FindSetting("mounts"); }

  // Draws every world as it stands after what the stream already holds.
  absl::StatusOr<Frame> Render(const SubmitOptions& options = {}) const;
  // Draws the worlds whose byte in `mask` is not 0. The others' outputs stay as they are.
  absl::StatusOr<Frame> RenderWorlds(const Buffer& mask, const SubmitOptions& options = {}) const;
  // The same for those that are listed, which cannot be captured.
  absl::StatusOr<Frame> RenderWorlds(std::span<const uint32_t> worlds,
                                     const SubmitOptions& options = {}) const;

 protected:
  // Null if it has none.
  const Buffer* FindSetting(std::string_view name) const;

 private:
  absl::StatusOr<Frame> Submit(const Buffer* mask, const SubmitOptions& options) const;

  std::shared_ptr<SensorState> state_;
};

}  // namespace kiln
