#include "client/cpp/scene.h"

#include <mutex>

#include "client/cpp/internal/option_fields.h"
#include "client/cpp/internal/scene_messages.h"
#include "client/cpp/internal/scene_state.h"
#include "client/cpp/session.h"

namespace kiln {

Scene::Scene(SharedHandle handle, Buffer poses, const SceneOptions& options)
    : handle_(std::move(handle)),
      poses_(std::move(poses)),
      worlds_(options.worlds),
      bodies_(options.bodies),
      state_(std::make_shared<State>(handle_)) {}

absl::StatusOr<Scene> Session::CreateScene(const SceneOptions& options) const {
  v1::Request request;
  KILN_RETURN_IF_ERROR(SetOptions(options, *request.mutable_create_scene()));
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, connection_->Call(std::move(request)));
  const v1::CreateSceneResponse& scene = reply.create_scene();
  const uint32_t columns = options.defer_poses ? 0 : options.bodies;
  const uint64_t count = uint64_t{options.worlds} * columns;
  std::vector<uint64_t> shape = {options.worlds, columns, sizeof(Pose) / sizeof(float)};
  Buffer poses = Buffer(connection_->Adopt(scene.poses()), count * sizeof(Pose), "poses")
                     .As(std::make_shared<ArrayType>(DtypeOf<float>(), std::move(shape)));
  return Scene(connection_->Adopt(scene.scene()), std::move(poses), options);
}

absl::StatusOr<uint32_t> Scene::State::RequestIndex(v1::Request request) {
  request.mutable_index_asset()->set_scene(handle->value());
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, CallToAdd(std::move(request)));
  return reply.index_asset().index();
}

absl::StatusOr<uint32_t> Scene::IndexOf(const Mesh& mesh) const {
  v1::Request request;
  request.mutable_index_asset()->set_mesh(mesh.handle());
  return state_->RequestIndex(std::move(request));
}

absl::StatusOr<uint32_t> Scene::IndexOf(const Material& material) const {
  v1::Request request;
  request.mutable_index_asset()->set_material(material.handle());
  return state_->RequestIndex(std::move(request));
}

absl::StatusOr<v1::GetWorldBufferResponse> Scene::State::RequestArray(std::string_view name,
                                                                      uint32_t columns,
                                                                      bool keep_size) const {
  KILN_RETURN_IF_ERROR(CheckText("a buffer's name", name));
  v1::Request request;
  request.mutable_get_world_buffer()->set_scene(handle->value());
  request.mutable_get_world_buffer()->set_name(name);
  request.mutable_get_world_buffer()->set_keep_size(keep_size);
  request.mutable_get_world_buffer()->set_columns(columns);
  // A widening would take a buffer from under the launches that streams have yet to make.
  Connection& connection = *handle->connection();
  KILN_RETURN_IF_ERROR(connection.AwaitEnqueued());
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, connection.Call(std::move(request)));
  connection.NoteEdit();
  return reply.get_world_buffer();
}

absl::StatusOr<Array> Scene::WorldArray(std::string_view name, uint32_t columns) const {
  Link& link = connection()->link();
  KILN_RETURN_IF_ERROR(link.CheckNotForked());
  std::unique_lock lock(state_->mutex, std::try_to_lock);
  while (!lock && !lock.try_lock_for(kInterruptInterval)) {
    KILN_RETURN_IF_ERROR(link.CheckInterrupt());
  }
  std::optional<uint64_t> checked;
  if (columns == 0) checked = state_->additions;
  const auto found = state_->arrays.find(name);
  State::KnownArray* known = found != state_->arrays.end() ? &found->second : nullptr;
  if (known != nullptr &&
      (checked ? known->checked == checked : known->array.shape[1] >= columns)) {
    return known->array;
  }

  KILN_ASSIGN_OR_RETURN(auto response,
                        state_->RequestArray(name, columns, /*keep_size=*/known != nullptr));
  if (known != nullptr && response.outgrown()) {
    // The daemon refuses the old handle, but cannot see this process use the old memory.
    KILN_RETURN_IF_ERROR(known->array.buffer.StopSharing());
    absl::StatusOr<v1::GetWorldBufferResponse> widened =
        state_->RequestArray(name, columns, /*keep_size=*/false);
    // After any other error, it may have been replaced all the same.
    if (absl::IsResourceExhausted(widened.status())) known->array.buffer.ResumeSharing();
    KILN_ASSIGN_OR_RETURN(response, std::move(widened));
  }
  if (known != nullptr && known->array.buffer.handle() == response.array().buffer()) {
    known->array.buffer.ResumeSharing();
    known->checked = checked;
    return known->array;
  }
  Array array = AdoptArray(connection(), response.array());
  state_->arrays.insert_or_assign(std::string(name), State::KnownArray{array, checked});
  return array;
}

}  // namespace kiln
