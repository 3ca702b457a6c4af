#include "client/cpp/scene.h"

#include <functional>
#include <map>
#include <mutex>

#include "client/cpp/scene_messages.h"

namespace kiln {
namespace {

absl::StatusOr<uint32_t> RequestIndex(const Handle& scene, v1::IndexAssetRequest asset) {
  v1::Request request;
  *request.mutable_index_asset() = std::move(asset);
  request.mutable_index_asset()->set_scene(scene.value());
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, scene.connection()->Call(std::move(request)));
  return reply.index_asset().index();
}

}  // namespace

// The daemon gives the same handle each time, and only one Handle may own it.
struct Scene::WorldArrays {
  std::mutex mutex;
  std::map<std::string, Array, std::less<>> by_name;
};

Scene::Scene(SharedHandle handle, Buffer poses, const SceneOptions& options)
    : handle_(std::move(handle)),
      poses_(std::move(poses)),
      worlds_(options.worlds),
      bodies_(options.bodies),
      world_arrays_(std::make_shared<WorldArrays>()) {}

absl::StatusOr<Scene> Scene::Create(const std::shared_ptr<Connection>& connection,
                                    const SceneOptions& options) {
  KILN_RETURN_IF_ERROR(CheckText("a label", options.label));
  v1::Request request;
  v1::CreateSceneRequest& wanted = *request.mutable_create_scene();
  wanted.set_worlds(options.worlds);
  wanted.set_bodies(options.bodies);
  if (options.max_instances) wanted.set_max_instances(*options.max_instances);
  if (options.max_materials) wanted.set_max_materials(*options.max_materials);
  if (options.max_lights) wanted.set_max_lights(*options.max_lights);
  wanted.set_label(options.label);
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, connection->Call(std::move(request)));
  const v1::CreateSceneResponse& scene = reply.create_scene();
  Buffer poses = Buffer(std::make_shared<Handle>(connection, scene.poses()),
                        uint64_t{options.worlds} * options.bodies * sizeof(Pose), "poses")
                     .As(std::make_shared<ArrayType>(
                         DtypeOf<float>(), std::vector<uint64_t>{options.worlds, options.bodies,
                                                                 sizeof(Pose) / sizeof(float)}));
  return Scene(std::make_shared<Handle>(connection, scene.scene()), std::move(poses), options);
}

absl::StatusOr<uint32_t> Scene::IndexOf(const Mesh& mesh) const {
  v1::IndexAssetRequest asset;
  asset.set_mesh(mesh.handle());
  return RequestIndex(*handle_, std::move(asset));
}

absl::StatusOr<uint32_t> Scene::IndexOf(const Material& material) const {
  v1::IndexAssetRequest asset;
  asset.set_material(material.handle());
  return RequestIndex(*handle_, std::move(asset));
}

absl::StatusOr<Array> Scene::WorldArray(std::string_view name) const {
  KILN_RETURN_IF_ERROR(connection()->link().CheckNotForked());
  auto& [mutex, by_name] = *world_arrays_;
  {
    const std::scoped_lock lock(mutex);
    if (const auto found = by_name.find(name); found != by_name.end()) return found->second;
  }
  KILN_RETURN_IF_ERROR(CheckText("a buffer's name", name));
  v1::Request request;
  request.mutable_get_world_buffer()->set_scene(handle());
  request.mutable_get_world_buffer()->set_name(name);
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, connection()->Call(std::move(request)));

  const std::scoped_lock lock(mutex);
  if (const auto found = by_name.find(name); found != by_name.end()) return found->second;
  const v1::Array& made = reply.get_world_buffer().array();
  return by_name.emplace(name, AdoptArray(connection(), made)).first->second;
}

}  // namespace kiln
