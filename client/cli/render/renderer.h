#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "client/cpp/space.h"
#include "client/import/read_file.h"

namespace kiln::cli {

// Here and in Renderer::Draw, lengths count radii of the ball around the model, from its centre.
struct RendererConfig {
  std::filesystem::path file;
  LoadOptions load;
  // As in ConnectOptions.
  std::string address;
  std::string adapter;
  uint32_t worlds = 0;
  // As in RenderOptions.
  std::string look;
  bool shadows = false;
  // As in CameraOptions.
  uint32_t width = 0;
  uint32_t height = 0;
  float fov_y_degrees = 0;
  float near = 0;
  uint32_t supersampling = 1;
  std::vector<std::string> outputs;
};

// A copy of one output, which is otherwise as in kiln::Array.
struct HostArray {
  std::string name;
  std::string dtype;
  std::vector<uint64_t> shape;
  std::vector<std::byte> bytes;
};

// A file's model in each world of a scene, with a camera. Making one remarks on the file's faults.
class Renderer {
 public:
  struct Description {
    // Such as "cpu:0 (AMD EPYC 7R13)".
    std::string adapter;
    // By label.
    std::vector<std::string> part_names;
  };

  struct Batch {
    std::vector<HostArray> outputs;
    uint64_t device_ns = 0;
  };

  explicit Renderer(Description description) : description_(std::move(description)) {}
  virtual ~Renderer() = default;

  const Description& description() const { return description_; }

  // Takes the camera's pose in each world. Depths come in the model's own units.
  virtual absl::StatusOr<Batch> Draw(std::span<const Pose> views) = 0;

 private:
  Description description_;
};

// For the files that kiln::Load reads. The lights move with the camera, so that every side is lit
// alike.
absl::StatusOr<std::unique_ptr<Renderer>> CreateModelRenderer(const RendererConfig& options);

// Whether it is an .xml file, and no URDF.
bool IsMujocoFile(const std::filesystem::path& file);

// Only the Python package converts MuJoCo's models, so this renderer is a child process:
// client/python/kiln/mujoco/__main__.py, which describes the messages.
absl::StatusOr<std::unique_ptr<Renderer>> CreateMujocoRenderer(const RendererConfig& options);

}  // namespace kiln::cli
