#include "server/worker/render_calls.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include <tbb/task_arena.h>

#include "base/text.h"
#include "server/render/tree.h"
#include "server/worker/creation.h"
#include "server/worker/render_checks.h"

namespace kiln::worker {
namespace {

using runtime::BufferSpan;
using runtime::CommandList;

// Other sessions wait while these are added.
constexpr int kMaxInstancesPerCall = 65536;

template <typename Row>
absl::StatusOr<std::shared_ptr<std::vector<Row>>> DownloadRows(const Call& call, uint64_t handle,
                                                               std::string_view what, uint64_t most,
                                                               CommandList& list) {
  KILN_ASSIGN_OR_RETURN(auto buffer,
                        call.workspace().objects().Find<const runtime::Buffer>(handle));
  if (buffer->size_bytes() % sizeof(Row) != 0 || buffer->size_bytes() / sizeof(Row) > most) {
    return InvalidArgument("{} has {} bytes, but must hold at most {} {} of {} bytes each",
                           buffer->name(), buffer->size_bytes(), most, what, sizeof(Row));
  }
  auto rows = std::make_shared<std::vector<Row>>(buffer->size_bytes() / sizeof(Row));
  list.Download(BufferSpan::All(buffer), rows);
  return rows;
}

template <typename Row>
absl::StatusOr<SharedObject> UploadRows(Workspace& workspace, std::vector<Row> rows,
                                        std::string_view label, CommandList& list) {
  KILN_ASSIGN_OR_RETURN(const NewBuffer buffer,
                        NewBuffer::Make(workspace, rows.size() * sizeof(Row), label));
  list.Upload(buffer.span, std::make_shared<std::vector<Row>>(std::move(rows)));
  return buffer.object;
}

absl::Status StoreMesh(const Call& call, render::Tree tree, std::string_view label) {
  Workspace& workspace = call.workspace();
  CommandList list(workspace.device());
  KILN_ASSIGN_OR_RETURN(const SharedObject nodes,
                        UploadRows(workspace, std::move(tree.nodes), label, list));
  KILN_ASSIGN_OR_RETURN(const SharedObject triangles,
                        UploadRows(workspace, std::move(tree.triangles), label, list));
  internal::Description description;
  description.mutable_mesh()->set_nodes(nodes->key());
  description.mutable_mesh()->set_triangles(triangles->key());
  for (int axis = 0; axis < 3; ++axis) {
    description.mutable_mesh()->add_centre(tree.bounds.centre[axis]);
    description.mutable_mesh()->add_half_extents(tree.bounds.half_extents[axis]);
  }
  KILN_ASSIGN_OR_RETURN(const SharedObject mesh,
                        workspace.Make(std::move(description), std::array{nodes, triangles}));
  call.After(workspace.setup_stream(), std::move(list), [mesh](const Call& call) {
    v1::Reply reply;
    reply.mutable_create_mesh()->set_mesh(call.workspace().Publish(mesh));
    return call.Reply(reply);
  });
  return absl::OkStatus();
}

// Uploads a few, and then doubles them on the device.
absl::Status FillWithIdentityPoses(const runtime::SharedBuffer& poses, CommandList& list) {
  const uint64_t total = poses->size_bytes();
  uint64_t filled = std::min(total, 4096 * sizeof(render::Pose));
  KILN_ASSIGN_OR_RETURN(const BufferSpan first, BufferSpan::Of(poses, 0, filled, "write"));
  list.Upload(first, std::make_shared<std::vector<render::Pose>>(filled / sizeof(render::Pose)));
  for (; filled < total; filled *= 2) {
    const uint64_t size = std::min(filled, total - filled);
    KILN_ASSIGN_OR_RETURN(const BufferSpan from, BufferSpan::Of(poses, 0, size, "copy"));
    KILN_ASSIGN_OR_RETURN(const BufferSpan to, BufferSpan::Of(poses, filled, size, "copy"));
    KILN_RETURN_IF_ERROR(list.Copy(from, to));
  }
  return absl::OkStatus();
}

// All but the handles.
v1::CreateCameraResponse Describe(const render::CameraSettings& camera, uint64_t worlds) {
  v1::CreateCameraResponse response;
  for (const render::OutputKind& kind : camera.outputs) {
    v1::SensorOutput& output = *response.add_outputs();
    output.set_name(kind.name);
    output.set_dtype(kind.dtype);
    output.set_size_bytes(worlds * camera.size.y * camera.size.x * kind.pixel_bytes);
    for (const uint64_t size : {worlds, uint64_t{camera.size.y}, uint64_t{camera.size.x}})
      output.add_shape(size);
    if (kind.channels > 1) output.add_shape(kind.channels);
  }
  response.mutable_intrinsics()->set_fx(camera.focal_length.x);
  response.mutable_intrinsics()->set_fy(camera.focal_length.y);
  response.mutable_intrinsics()->set_cx(camera.principal_point.x);
  response.mutable_intrinsics()->set_cy(camera.principal_point.y);
  return response;
}

absl::Status StoreCamera(const Call& call, const v1::CreateCameraRequest& request,
                         v1::CreateCameraResponse response, const std::vector<NewKernel>& kernels) {
  Workspace& workspace = call.workspace();
  internal::Description description;
  *description.mutable_camera()->mutable_request() = request;
  // The outputs come first.
  std::vector<SharedObject> ingredients;
  CommandList list(workspace.device());
  for (const v1::SensorOutput& output : response.outputs()) {
    KILN_ASSIGN_OR_RETURN(const NewBuffer buffer,
                          NewBuffer::Make(workspace, output.size_bytes(), output.name()));
    list.Fill(buffer.span, 0);
    description.mutable_camera()->add_outputs(buffer.object->key());
    ingredients.push_back(buffer.object);
  }
  for (const NewKernel& kernel : kernels) {
    description.mutable_camera()->add_kernels(kernel.object->key());
    ingredients.push_back(kernel.object);
  }
  KILN_ASSIGN_OR_RETURN(const SharedObject camera,
                        workspace.Make(std::move(description), ingredients));

  call.After(workspace.setup_stream(), std::move(list), [=](const Call& call) mutable {
    for (int i = 0; i < response.outputs_size(); ++i) {
      response.mutable_outputs(i)->set_buffer(call.workspace().Publish(ingredients[i]));
    }
    response.set_camera(call.workspace().Publish(camera));
    v1::Reply reply;
    *reply.mutable_create_camera() = std::move(response);
    return call.Reply(reply);
  });
  return absl::OkStatus();
}

}  // namespace

absl::Status CreateMesh(const Call& call, const v1::CreateMeshRequest& request) {
  KILN_RETURN_IF_ERROR(CheckLabel(request.label()));
  KILN_ASSIGN_OR_RETURN(runtime::Stream * stream, call.FindStream(0));
  CommandList list(call.workspace().device());
  KILN_ASSIGN_OR_RETURN(const auto vertices,
                        DownloadRows<glm::vec3>(call, request.vertices(), "vertices",
                                                3 * render::kMaxTriangles, list));
  KILN_ASSIGN_OR_RETURN(const auto triangles,
                        DownloadRows<glm::uvec3>(call, request.triangles(), "triangles",
                                                 render::kMaxTriangles, list));
  const Call building = call.Holding(list.weight_bytes());
  const auto build = [call = building, vertices, triangles, label = request.label()] {
    call.Continue(
        [tree = render::BuildTree(*vertices, *triangles), label](const Call& call) mutable {
          if (!tree.ok()) return InContext(ObjectName("mesh", label), tree.status());
          return StoreMesh(call, *std::move(tree), label);
        });
  };
  building.After(*stream, std::move(list), [build](const Call& call) {
    // This is a read: the buffers may lack what failed work should have put there.
    KILN_RETURN_IF_ERROR(call.session().tickets().Raise(call.id()));
    tbb::this_task_arena::enqueue(build);
    return absl::OkStatus();
  });
  return absl::OkStatus();
}

absl::Status CreateScene(const Call& call, const v1::CreateSceneRequest& request) {
  Workspace& workspace = call.workspace();
  KILN_RETURN_IF_ERROR(CheckLabel(request.label()));
  KILN_ASSIGN_OR_RETURN(const render::Scene::Options options, CheckScene(request));
  KILN_ASSIGN_OR_RETURN(
      const NewBuffer poses,
      NewBuffer::Make(workspace, sizeof(render::Pose) * options.worlds * options.bodies, "poses"));
  internal::Description description;
  *description.mutable_scene()->mutable_request() = request;
  description.mutable_scene()->set_poses(poses.object->key());
  KILN_ASSIGN_OR_RETURN(const SharedObject scene,
                        workspace.Make(std::move(description), {&poses.object, 1}));

  CommandList list(workspace.device());
  KILN_RETURN_IF_ERROR(FillWithIdentityPoses(poses.span.buffer(), list));
  call.After(workspace.setup_stream(), std::move(list), [scene, poses](const Call& call) {
    v1::Reply reply;
    reply.mutable_create_scene()->set_poses(call.workspace().Publish(poses.object));
    reply.mutable_create_scene()->set_scene(call.workspace().Publish(scene));
    return call.Reply(reply);
  });
  return absl::OkStatus();
}

absl::Status AddInstances(const Call& call, const v1::AddInstancesRequest& request) {
  Workspace& workspace = call.workspace();
  KILN_ASSIGN_OR_RETURN(const SharedObject scene,
                        workspace.objects().FindObject<render::Scene>(request.scene()));
  if (request.instances_size() > kMaxInstancesPerCall) {
    return ResourceExhausted("{} instances in one call exceed the limit of {}",
                             request.instances_size(), kMaxInstancesPerCall);
  }
  const Journal::Transaction transaction(workspace.journal());
  // Until the scene adopts them, returning takes them out again.
  std::vector<SharedObject> added;
  for (const v1::Instance& instance : request.instances()) {
    internal::Description description;
    description.mutable_instance()->set_scene(request.scene());
    *description.mutable_instance()->mutable_instance() = instance;
    absl::StatusOr<SharedObject> made = workspace.Make(std::move(description));
    if (!made.ok()) return InContext(Format("instances[{}]", added.size()), made.status());
    added.push_back(*std::move(made));
  }
  v1::Reply reply;
  v1::AddInstancesResponse& response = *reply.mutable_add_instances();
  for (const SharedObject& instance : added) {
    scene->parts.emplace(instance->key(), instance);
    v1::AddInstancesResponse::Added& entry = *response.add_instances();
    entry.set_instance(instance->key());
    entry.set_index(std::get<std::shared_ptr<render::Placement>>(instance->value)->index());
  }
  return call.Reply(reply);
}

absl::Status RemoveInstances(const Call& call, const v1::RemoveInstancesRequest& request) {
  KILN_ASSIGN_OR_RETURN(const SharedObject scene,
                        call.workspace().objects().FindObject<render::Scene>(request.scene()));
  for (const uint64_t instance : request.instances()) {
    if (!scene->parts.contains(instance)) return NotFound("the scene has no instance {}", instance);
  }
  const Journal::Transaction transaction(call.workspace().journal());
  for (const uint64_t instance : request.instances()) scene->parts.erase(instance);
  v1::Reply reply;
  reply.mutable_remove_instances();
  return call.Reply(reply);
}

absl::Status CreateCamera(const Call& call, const v1::CreateCameraRequest& request) {
  KILN_RETURN_IF_ERROR(CheckLabel(request.label()));
  KILN_ASSIGN_OR_RETURN(const auto scene,
                        call.workspace().objects().Find<render::Scene>(request.scene()));
  KILN_ASSIGN_OR_RETURN(const render::CameraSettings settings, CheckCamera(request, *scene));
  MakeKernels(call,
              render::CameraKernels(settings, call.session().services().options.checked_renderer()),
              [request, response = Describe(settings, scene->options().worlds)](
                  const Call& call, const std::vector<NewKernel>& kernels) {
                return StoreCamera(call, request, response, kernels);
              });
  return absl::OkStatus();
}

}  // namespace kiln::worker
