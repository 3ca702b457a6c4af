#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "server/render/rows.h"
#include "server/render/world_buffers.h"
#include "server/worker/array_transfers.h"
#include "server/worker/render_calls.h"
#include "server/worker/render_objects.h"
#include "server/worker/scene_checks.h"

namespace kiln::worker {
namespace {

using ScenePart = internal::Description::ScenePart;
using Parts = std::vector<SharedObject>;
using MakeReply = std::function<v1::Reply(const Parts& added)>;

// Other sessions wait while these are added.
constexpr size_t kMaxPartsPerCall = 65536;

render::Scene& SceneOf(const Object& scene) {
  return *std::get<std::shared_ptr<render::Scene>>(scene.value);
}

uint32_t IndexOf(const Object& part) {
  return std::get<render::SharedPlacement>(part.value)->index();
}

absl::StatusOr<SharedObject> MakePart(Workspace& workspace, const Object& scene, ScenePart part,
                                      std::span<const SharedObject> ingredients = {}) {
  internal::Description description;
  part.set_scene(scene.key());
  *description.mutable_scene_part() = std::move(part);
  return workspace.Make(std::move(description), ingredients);
}

// From here on they are the scene's, and would be restored with it.
void Adopt(Workspace& workspace, Object& scene, const std::vector<ScenePart>& descriptions,
           const Parts& parts) {
  const Journal::Transaction transaction(workspace.journal());
  for (size_t i = 0; i < parts.size(); ++i) scene.Adopt(descriptions[i], parts[i]);
}

// `field` is what errors call the list.
absl::Status AddParts(const Call& call, uint64_t scene_handle, std::string_view field,
                      std::vector<ScenePart> descriptions, MakeReply make_reply) {
  Workspace& workspace = call.workspace();
  KILN_ASSIGN_OR_RETURN(const SharedObject owner,
                        workspace.objects().FindObject<render::Scene>(scene_handle));
  if (descriptions.size() > kMaxPartsPerCall) {
    return ResourceExhausted("{} {} in one call exceed the limit of {}", descriptions.size(), field,
                             kMaxPartsPerCall);
  }
  render::Scene& scene = SceneOf(*owner);
  const bool has_columns = !scene.world_buffers().empty();
  if (has_columns && !workspace.programs().Find(render::RowCopyVariants()).ok()) {
    return CompileMissing(call, std::bind_back(AddParts, scene_handle, field,
                                               std::move(descriptions), std::move(make_reply)));
  }

  // What was there before has its columns, which the client may have written since.
  for (const render::Table table :
       {render::Table::kInstances, render::Table::kMaterials, render::Table::kLights}) {
    scene.TakeFilled(table);
  }
  Parts added;  // Until the scene adopts them, returning takes them out again.
  {
    const Journal::Transaction transaction(workspace.journal());
    for (const ScenePart& description : descriptions) {
      absl::StatusOr<SharedObject> made = MakePart(workspace, *owner, description);
      if (!made.ok() && descriptions.size() == 1) return made.status();
      if (!made.ok()) return InContext(Format("{}[{}]", field, added.size()), made.status());
      added.push_back(*std::move(made));
    }
  }
  auto finish = [=](const Call& call) {
    Adopt(call.workspace(), *owner, descriptions, added);
    return call.Reply(make_reply(added));
  };
  if (!has_columns) return finish(call);
  KILN_ASSIGN_OR_RETURN(runtime::Stream * stream, call.FindStream(0));
  runtime::CommandList list(workspace.device());
  KILN_RETURN_IF_ERROR(render::FillNewColumns(scene, workspace.programs(), workspace.pool(), list));
  call.After(*stream, std::move(list), std::move(finish));
  return absl::OkStatus();
}

// `what` is a singular.
absl::Status RemoveParts(const Call& call, uint64_t scene_handle, ScenePart::KindCase kind,
                         std::string_view what,
                         const google::protobuf::RepeatedField<uint64_t>& keys) {
  KILN_ASSIGN_OR_RETURN(const SharedObject scene,
                        call.workspace().objects().FindObject<render::Scene>(scene_handle));
  for (const uint64_t key : keys) {
    if (!scene->parts.contains({kind, key}))
      return NotFound("the scene has no {} {}: was it removed already?", what, key);
  }
  const Journal::Transaction transaction(call.workspace().journal());
  for (const uint64_t key : keys) scene->parts.erase({kind, key});
  return absl::OkStatus();
}

std::vector<uint64_t> ShapeOf(const render::WorldBufferKind& kind, render::Scene& scene) {
  std::vector<uint64_t> shape = {scene.options().worlds, scene.ColumnsOf(kind.table)};
  if (kind.dtype == "float32") shape.push_back(kind.column_bytes / sizeof(float));
  return shape;
}

absl::Status ReplyWithWorldBuffer(const Call& call, const render::WorldBufferKind& kind,
                                  render::Scene& scene, const SharedObject& buffer) {
  v1::Reply reply;
  *reply.mutable_get_world_buffer()->mutable_array() =
      DescribeArray(kind.name, kind.dtype, ShapeOf(kind, scene));
  reply.mutable_get_world_buffer()->mutable_array()->set_buffer(call.workspace().Publish(buffer));
  return call.Reply(reply);
}

}  // namespace

absl::Status CreateScene(const Call& call, const v1::CreateSceneRequest& request) {
  Workspace& workspace = call.workspace();
  KILN_RETURN_IF_ERROR(CheckLabel(request.label()));
  KILN_ASSIGN_OR_RETURN(const render::Scene::Options options,
                        CheckScene(request, workspace.limits()));
  KILN_ASSIGN_OR_RETURN(
      const NewBuffer poses,
      NewBuffer::Make(workspace, sizeof(render::Pose) * options.worlds * options.bodies, "poses"));
  internal::Description description;
  *description.mutable_scene()->mutable_request() = request;
  description.mutable_scene()->set_poses(poses.object->key());
  KILN_ASSIGN_OR_RETURN(const SharedObject scene,
                        workspace.Make(std::move(description), {&poses.object, 1}));

  runtime::CommandList list(workspace.device());
  const render::Pose identity;
  KILN_RETURN_IF_ERROR(
      render::FillWithRow(poses.span.buffer(), std::as_bytes(std::span(&identity, 1)), list));
  call.After(workspace.setup_stream(), std::move(list), [scene, poses](const Call& call) {
    v1::Reply reply;
    reply.mutable_create_scene()->set_poses(call.workspace().Publish(poses.object));
    reply.mutable_create_scene()->set_scene(call.workspace().Publish(scene));
    return call.Reply(reply);
  });
  return absl::OkStatus();
}

absl::Status AddInstances(const Call& call, const v1::AddInstancesRequest& request) {
  std::vector<ScenePart> parts;
  for (const v1::Instance& instance : request.instances())
    *parts.emplace_back().mutable_instance() = instance;
  return AddParts(call, request.scene(), "instances", std::move(parts), [](const Parts& added) {
    v1::Reply reply;
    v1::AddInstancesResponse& response = *reply.mutable_add_instances();
    for (const SharedObject& part : added) {
      v1::AddInstancesResponse::Added& entry = *response.add_instances();
      entry.set_instance(part->key());
      entry.set_index(IndexOf(*part));
    }
    return reply;
  });
}

absl::Status RemoveInstances(const Call& call, const v1::RemoveInstancesRequest& request) {
  KILN_RETURN_IF_ERROR(
      RemoveParts(call, request.scene(), ScenePart::kInstance, "instance", request.instances()));
  v1::Reply reply;
  reply.mutable_remove_instances();
  return call.Reply(reply);
}

absl::Status AddLights(const Call& call, const v1::AddLightsRequest& request) {
  std::vector<ScenePart> parts;
  for (const v1::Light& light : request.lights()) *parts.emplace_back().mutable_light() = light;
  return AddParts(call, request.scene(), "lights", std::move(parts), [](const Parts& added) {
    v1::Reply reply;
    v1::AddLightsResponse& response = *reply.mutable_add_lights();
    for (const SharedObject& part : added) {
      v1::AddLightsResponse::Added& entry = *response.add_lights();
      entry.set_light(part->key());
      entry.set_index(IndexOf(*part));
    }
    return reply;
  });
}

absl::Status RemoveLights(const Call& call, const v1::RemoveLightsRequest& request) {
  KILN_RETURN_IF_ERROR(
      RemoveParts(call, request.scene(), ScenePart::kLight, "light", request.lights()));
  v1::Reply reply;
  reply.mutable_remove_lights();
  return call.Reply(reply);
}

absl::Status IndexAsset(const Call& call, const v1::IndexAssetRequest& request) {
  ScenePart part;
  if (request.has_mesh()) part.set_mesh(request.mesh());
  if (request.has_material()) part.set_material(request.material());
  return AddParts(call, request.scene(), "assets", {part}, [](const Parts& added) {
    v1::Reply reply;
    reply.mutable_index_asset()->set_index(IndexOf(*added.front()));
    return reply;
  });
}

absl::Status GetWorldBuffer(const Call& call, const v1::GetWorldBufferRequest& request) {
  Workspace& workspace = call.workspace();
  KILN_ASSIGN_OR_RETURN(const SharedObject owner,
                        workspace.objects().FindObject<render::Scene>(request.scene()));
  KILN_ASSIGN_OR_RETURN(const render::WorldBufferKind kind, FindWorldBufferKind(request.name()));
  render::Scene& scene = SceneOf(*owner);
  for (auto part = owner->parts.lower_bound({ScenePart::kWorldBuffer, 0});
       part != owner->parts.end() && part->first.first == ScenePart::kWorldBuffer; ++part) {
    const SharedObject& buffer = part->second->uses.front();
    if (buffer->label == kind.name) return ReplyWithWorldBuffer(call, kind, scene, buffer);
  }

  ScenePart part;
  v1::Array& array = *part.mutable_world_buffer() =
      DescribeArray(kind.name, kind.dtype, ShapeOf(kind, scene));
  KILN_ASSIGN_OR_RETURN(const NewBuffer buffer, MakeArray(workspace, array));
  runtime::CommandList list(workspace.device());
  KILN_RETURN_IF_ERROR(render::FillWorldBuffer(
      scene, kind, {buffer.span.buffer(), scene.ColumnsOf(kind.table)}, list));
  // Nothing may be added to the scene between the filling and the attaching.
  call.Alone().After(workspace.setup_stream(), std::move(list), [=](const Call& call) {
    KILN_ASSIGN_OR_RETURN(const SharedObject made,
                          MakePart(call.workspace(), *owner, part, {&buffer.object, 1}));
    owner->Adopt(part, made);
    return ReplyWithWorldBuffer(call, kind, SceneOf(*owner), buffer.object);
  });
  return absl::OkStatus();
}

}  // namespace kiln::worker
