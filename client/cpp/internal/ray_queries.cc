#include "client/cpp/ray_queries.h"

#include "client/cpp/internal/option_fields.h"
#include "client/cpp/internal/scene_messages.h"
#include "client/cpp/scene.h"

namespace kiln {

absl::StatusOr<RayQueries> Scene::AddRayQueries(const RayQueriesOptions& options) const {
  v1::Request request;
  request.mutable_create_ray_queries()->set_scene(handle());
  KILN_RETURN_IF_ERROR(SetOptions(options, *request.mutable_create_ray_queries()));
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, connection()->Call(std::move(request)));
  const v1::CreateRayQueriesResponse& made = reply.create_ray_queries();
  return RayQueries(AdoptSensor(connection(), made.ray_queries(), made));
}

}  // namespace kiln
