#include "server/worker/render_api/classic_look.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "server/worker/objects/workspace.h"
#include "server/worker/render_api/scene_object.h"

namespace kiln::worker {
namespace {

// The kernels cast one to the other.
static_assert(std::to_underlying(render::ClassicShape::kMesh) ==
              std::to_underlying(render::Shape::kMesh));
static_assert(std::to_underlying(render::ClassicShape::kLine) == render::kShapeCount);

constexpr uint32_t kMaxGeoms = 1U << 20;
// The skybox and endless planes are as large as the far distance, so it must be near enough to
// draw.
constexpr float kDefaultFar = 50;

}  // namespace

void CheckClassicLook(const v1::CreateCameraRequest& request, render::SensorSettings& camera,
                      ValueChecker& check) {
  if (camera.projection == render::Projection::kSpherical) {
    check.Fail(InvalidArgument(
        "the classic look takes a pinhole or orthographic lens, and no distortion"));
  }
  if (request.supersampling() > 1) {
    check.Fail(
        InvalidArgument("supersampling is {}, but the classic look has multisampling instead",
                        request.supersampling()));
  }
  if (!request.has_far())
    camera.far = check.Number("far", kDefaultFar, {camera.near, kPositive.most});
  const v1::ClassicLook& look = request.classic();
  camera.classic_lights =
      check.Count("light_count", look.light_count(), 0, render::Scene::kMaxLights);
  camera.classic_geoms = check.Count("geom_count", look.geom_count(), 0, kMaxGeoms);
  camera.features.Add(render::Feature::kClassic);
}

absl::Status NameClassicBuffers(const v1::CreateCameraRequest& request, const Resolver& objects,
                                SensorDescription& description) {
  KILN_ASSIGN_OR_RETURN(const auto owner, objects.Find<SceneObject>(request.scene()));
  const uint64_t worlds = owner->scene->options().worlds;
  const v1::ClassicLook& look = request.classic();
  for (const auto& [name, in_kernels, handle, row_bytes] :
       {std::tuple("settings", "given_settings", look.settings(), sizeof(render::ClassicSettings)),
        {"lights", "given_lights.values", look.lights(),
         look.light_count() * sizeof(render::ClassicLight)},
        {"geoms", "geoms.values", look.geoms(), look.geom_count() * sizeof(render::ClassicGeom)}}) {
    if (handle == 0 && row_bytes == 0) continue;
    const std::string what =
        Format("{}: the classic look's {}", ObjectName("camera", request.label()), name);
    const auto buffer = objects.Find<const runtime::Buffer>(handle);
    if (!buffer.ok()) return InContext(what, buffer.status());
    // A remote client would not know to send it its copy.
    if (&(*buffer)->pool() != &objects.workspace().pool()) {
      return InvalidArgument("{} are in {}, which is a host buffer: copy them to the device", what,
                             (*buffer)->name());
    }
    if (const uint64_t size = (*buffer)->size_bytes();
        size != row_bytes && size != worlds * row_bytes) {
      return InvalidArgument(
          "{} take {} bytes for each of {} worlds, or once for all, but {} has {}", what, row_bytes,
          worlds, (*buffer)->name(), size);
    }
    (*description.mutable_buffers())[in_kernels] = handle;
  }
  return absl::OkStatus();
}

}  // namespace kiln::worker
