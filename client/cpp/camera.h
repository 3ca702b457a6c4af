#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "client/cpp/buffer.h"
#include "client/cpp/handle.h"
#include "client/cpp/stream.h"

namespace kiln {

// Space is in metres, right-handed, with Z up.
using Vec3 = std::array<float, 3>;
using QuatWxyz = std::array<float, 4>;

// In pixels, as in OpenCV: the first pixel's centre is at 0, 0.
struct Intrinsics {
  float fx = 0;
  float fy = 0;
  float cx = 0;
  float cy = 0;
};

// A pinhole camera. It looks along its -Z with +Y up, and row 0 is the top.
struct CameraOptions {
  uint32_t width = 0;
  uint32_t height = 0;
  // At most one of these two; 60 degrees if neither.
  std::optional<float> fov_y_degrees;
  std::optional<Intrinsics> intrinsics;
  // What it moves with; if absent, it is fixed in the world.
  std::optional<uint32_t> body;
  // Its pose on the body. Give at most one of `look_at`, which keeps Z up, and `quat_wxyz`.
  Vec3 position = {0, 0, 0};
  std::optional<Vec3> look_at;
  std::optional<QuatWxyz> quat_wxyz;
  // It sees what lies between these two depths: from 0.01 m on, if they are absent.
  std::optional<float> near;
  std::optional<float> far;
  // Any of "color" (uint8 sRGB), "depth" (float32 along the axis, 0 where nothing is hit) and
  // "label" (int32, -1 where nothing is hit).
  std::vector<std::string> outputs = {"color"};
  std::string label;
};

// A buffer that each of a sensor's frames overwrites.
struct Output {
  std::string name;
  Buffer buffer;
  // [worlds, height, width], and then 3 for colour.
  std::vector<uint64_t> shape;
  // As NumPy names it.
  std::string dtype;
};

struct SensorState;
class FrameClaim;

// One render. Once the sensor has rendered again, reading it is an error: copy what you keep.
class Frame {
 public:
  explicit Frame(std::shared_ptr<const FrameClaim> claim) : claim_(std::move(claim)) {}

  // The output called `name`, unless this frame is stale.
  absl::StatusOr<Output> Find(std::string_view name) const;

  // Waits for the frame, and copies one output. `Element` is uint8_t, int32_t or float, as its
  // dtype.
  template <typename Element>
  absl::StatusOr<std::vector<Element>> Read(std::string_view name) const {
    KILN_ASSIGN_OR_RETURN(const Output output, Find(name));
    if (output.dtype != DtypeOf(Element())) {
      return InvalidArgument("output '{}' is {}, not {}", name, output.dtype, DtypeOf(Element()));
    }
    KILN_RETURN_IF_ERROR(Wait().status());
    KILN_ASSIGN_OR_RETURN(const Stream drawn_on, stream());
    return output.buffer.Read<Element>(drawn_on);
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
  static std::string_view DtypeOf(std::same_as<float> auto /*element*/) { return "float32"; }

  std::shared_ptr<const FrameClaim> claim_;
};

// A camera in every world of a scene, which it keeps alive.
class Camera {
 public:
  Camera(SharedHandle handle, std::vector<Output> outputs, Intrinsics intrinsics);

  uint64_t handle() const;
  // At fixed addresses, so that kernels and graphs can read them.
  const std::vector<Output>& outputs() const;
  const Intrinsics& intrinsics() const { return intrinsics_; }

  // Draws every world as it stands after what the stream already holds.
  absl::StatusOr<Frame> Render(const SubmitOptions& options = {}) const;

 private:
  std::shared_ptr<SensorState> state_;
  Intrinsics intrinsics_;
};

}  // namespace kiln
