#include "client/cpp/light.h"

#include "client/cpp/internal/option_fields.h"
#include "client/cpp/internal/scene_state.h"
#include "client/cpp/scene.h"

namespace kiln {
namespace {

v1::Request LightRemoval(const Handle& scene, uint64_t light) {
  v1::Request request;
  request.mutable_remove_lights()->set_scene(scene.value());
  request.mutable_remove_lights()->add_lights(light);
  return request;
}

}  // namespace

absl::StatusOr<Light> Scene::AddLight(const LightOptions& options) const {
  v1::Request request;
  request.mutable_add_lights()->set_scene(handle());
  KILN_RETURN_IF_ERROR(SetOptions(options, *request.mutable_add_lights()->add_lights()));
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, state_->CallToAdd(std::move(request)));
  const v1::AddLightsResponse::Added& added = reply.add_lights().lights(0);
  return Light(handle_, added.light(), added.index());
}

void Scene::Withdraw(const Light& light) const {
  connection()->link().Undo(LightRemoval(*handle_, light.id()));
}

absl::Status Light::Remove() const {
  KILN_RETURN_IF_ERROR(scene_->connection()->AwaitEnqueued());
  return scene_->connection()->link().Remove(LightRemoval(*scene_, id_));
}

}  // namespace kiln
