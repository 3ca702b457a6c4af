#include <cmath>
#include <numeric>
#include <utility>

#include "client/cli/console/terminal.h"
#include "client/cli/render/renderer.h"
#include "client/cpp/session.h"
#include "client/import/model.h"

namespace kiln::cli {
namespace {

// The scene's one body, which carries the camera and the sun.
constexpr uint32_t kRig = 0;

absl::Status AddLights(const Scene& scene, bool shadows) {
  const auto grey = [](float value) { return Vec3{value, value, value}; };
  for (const LightOptions& light : {
           // From over the camera's left shoulder.
           LightOptions{.color = grey(0.7),
                        .body = kRig,
                        .direction = {0.55, -0.6, -0.6},
                        .shadow = shadows ? 1.0F : 0.0F},
           LightOptions{.kind = LightKind::kHeadlight, .color = grey(0.2)},
           LightOptions{.kind = LightKind::kAmbient, .color = grey(0.15)},
       }) {
    KILN_RETURN_IF_ERROR(scene.AddLight(light).status());
  }
  return absl::OkStatus();
}

Renderer::Description Describe(const Adapter& adapter, const Model& model) {
  Renderer::Description description = {
      .adapter = Format("{}:{} ({})", adapter.backend, adapter.ordinal, adapter.name)};
  for (const uint32_t node : model.Parts()) {
    description.part_names.push_back(model.nodes()[node].name);
  }
  return description;
}

class ModelRenderer : public Renderer {
 public:
  ModelRenderer(Session session, Scene scene, Camera camera, float radius, Description description)
      : Renderer(std::move(description)),
        session_(std::move(session)),
        scene_(std::move(scene)),
        camera_(std::move(camera)),
        radius_(radius) {}

  absl::StatusOr<Batch> Draw(std::span<const Pose> views) override {
    std::vector<Pose> poses(std::from_range, views);
    for (Pose& pose : poses) {
      for (float& coordinate : pose.position) coordinate *= radius_;
    }
    KILN_RETURN_IF_ERROR(scene_.poses().Write(poses));
    KILN_ASSIGN_OR_RETURN(const Frame frame, camera_.Render({.timed = true}));
    KILN_ASSIGN_OR_RETURN(const Completion completion, frame.Wait());
    Batch batch = {.device_ns = completion.device_ns.value_or(0)};
    for (const Array& output : camera_.outputs()) {
      KILN_ASSIGN_OR_RETURN(std::vector<std::byte> bytes, output.buffer.Read<std::byte>());
      batch.outputs.emplace_back(output.name, output.dtype, output.shape, std::move(bytes));
    }
    return batch;
  }

 private:
  Session session_;
  Scene scene_;
  Camera camera_;
  float radius_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Renderer>> CreateModelRenderer(const RendererConfig& options) {
  KILN_ASSIGN_OR_RETURN(
      Session session,
      Connect({.address = options.address, .adapter = options.adapter, .name = "kiln render"}));
  KILN_ASSIGN_OR_RETURN(const Model model, Load(session, options.file, options.load));
  for (const std::string& warning : model.warnings()) Remark("warning: " + warning);

  const auto& [min, max] = model.bounds();
  const float radius = std::hypot(max[0] - min[0], max[1] - min[1], max[2] - min[2]) / 2;
  ModelOptions centred = {.label_per_part = true};
  for (size_t axis = 0; axis < 3; ++axis) {
    centred.position[axis] = -std::midpoint(min[axis], max[axis]);
  }
  KILN_ASSIGN_OR_RETURN(Scene scene, session.CreateScene({.worlds = options.worlds, .bodies = 1}));
  KILN_RETURN_IF_ERROR(AddModel(scene, model, centred).status());
  KILN_RETURN_IF_ERROR(AddLights(scene, options.shadows));
  KILN_ASSIGN_OR_RETURN(Camera camera, scene.AddCamera({.width = options.width,
                                                        .height = options.height,
                                                        .fov_y_degrees = options.fov_y_degrees,
                                                        .body = kRig,
                                                        .near = options.near * radius,
                                                        .outputs = options.outputs,
                                                        .supersampling = options.supersampling}));
  Renderer::Description description = Describe(session.adapter(), model);
  return std::make_unique<ModelRenderer>(std::move(session), std::move(scene), std::move(camera),
                                         radius, std::move(description));
}

}  // namespace kiln::cli
