#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <glm/vec2.hpp>

#include "kiln/v1/kernel.pb.h"
#include "server/render/layout.h"
#include "server/render/scene.h"
#include "server/runtime/command_list.h"
#include "server/runtime/stream.h"

namespace kiln::render {

// A picture that a camera can draw.
struct OutputKind {
  std::string_view name;
  std::string_view dtype;
  uint32_t channels = 0;
  uint32_t pixel_bytes = 0;
};

inline constexpr std::array<OutputKind, 3> kOutputKinds = {{
    {.name = "color", .dtype = "uint8", .channels = 3, .pixel_bytes = 3},
    {.name = "depth", .dtype = "float32", .channels = 1, .pixel_bytes = 4},
    {.name = "label", .dtype = "int32", .channels = 1, .pixel_bytes = 4},
}};

// Its values have been checked.
struct CameraSettings {
  std::string name;  // Such as "camera 'wrist'".
  glm::uvec2 size = {};
  glm::vec2 focal_length = {};
  glm::vec2 principal_point = {};
  float near = 0;
  float far = 0;
  int32_t body = kNoBody;
  Pose on_body;
  std::vector<OutputKind> outputs;
};

// The kernels that draw these outputs and no others, in the order in which Camera takes them.
std::vector<v1::KernelSource> CameraKernels(const CameraSettings& settings, bool checked);

// A pinhole camera in every world of a scene.
//
// There is no tree over the instances. A frame projects each instance's box to a rectangle of the
// picture, sorts those from near to far, and has each tile of pixels visit the ones that touch it.
class Camera {
 public:
  // A frame's commands, with the scratch memory that they use. They stay right as instances come
  // and go, until there are more than they have room for.
  struct Plan {
    uint32_t slots = 0;
    runtime::SharedBuffer instances;
    runtime::SharedBuffer counts;
    std::vector<runtime::Dispatch> dispatches;
    // Of the scene's snapshot that `instances` is known to hold.
    uint64_t uploaded_version = 0;

    absl::Status Record(runtime::CommandList& list) const;
  };

  // `outputs` go with `settings.outputs`.
  Camera(std::shared_ptr<Scene> scene, CameraSettings settings,
         std::vector<std::shared_ptr<const runtime::Kernel>> kernels,
         std::vector<runtime::SharedBuffer> outputs, runtime::SlabPool& pool)
      : scene_(std::move(scene)),
        settings_(std::move(settings)),
        kernels_(std::move(kernels)),
        outputs_(std::move(outputs)),
        pool_(pool) {}

  // The plan for the scene as it is now. It is the same one until the scene outgrows it.
  absl::StatusOr<std::shared_ptr<const Plan>> CurrentPlan();

  // Adds what must run before the current plan, and cannot be part of a graph: the upload of a
  // scene that has changed. Frames share their scratch memory, so this fails while another stream
  // has some that are unfinished.
  absl::Status PrepareFrames(runtime::CommandList& list, const runtime::Stream& stream);

 private:
  absl::StatusOr<Plan> MakePlan(uint32_t slots) const;

  std::shared_ptr<Scene> scene_;
  CameraSettings settings_;
  std::vector<std::shared_ptr<const runtime::Kernel>> kernels_;
  std::vector<runtime::SharedBuffer> outputs_;
  runtime::SlabPool& pool_;
  std::shared_ptr<Plan> plan_;
  // Held by the lists of unfinished frames.
  std::weak_ptr<const runtime::Stream*> busy_stream_;
};

}  // namespace kiln::render
