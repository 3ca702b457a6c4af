#include "client/cpp/scene.h"

#include "base/overloaded.h"
#include "client/cpp/connection.h"

namespace kiln {
namespace {

template <size_t kCount>
void Assign(google::protobuf::RepeatedField<float>* field,
            const std::array<float, kCount>& values) {
  field->Assign(values.begin(), values.end());
}

v1::Instance ToProto(const Shape& shape, const InstanceOptions& options) {
  v1::Instance instance;
  std::visit(Overloaded{
                 [&](const Plane& plane) {
                   auto* half_extents = instance.mutable_plane()->mutable_half_extents();
                   if (plane.half_extents) Assign(half_extents, *plane.half_extents);
                 },
                 [&](const Box& box) {
                   Assign(instance.mutable_box()->mutable_half_extents(), box.half_extents);
                 },
                 [&](const Mesh& mesh) { instance.set_mesh(mesh.handle()); },
             },
             shape);
  if (options.body) instance.set_body(*options.body);
  Assign(instance.mutable_position(), options.position);
  Assign(instance.mutable_quat_wxyz(), options.quat_wxyz);
  Assign(instance.mutable_scale(), options.scale);
  if (options.color) Assign(instance.mutable_color(), *options.color);
  instance.set_label(options.label);
  return instance;
}

absl::StatusOr<v1::CreateCameraRequest> ToProto(const CameraOptions& options) {
  if (options.fov_y_degrees && options.intrinsics) {
    return InvalidArgument("a camera takes fov_y_degrees or intrinsics, not both");
  }
  v1::CreateCameraRequest camera;
  camera.set_width(options.width);
  camera.set_height(options.height);
  if (options.fov_y_degrees) camera.set_fov_y_degrees(*options.fov_y_degrees);
  if (options.intrinsics) {
    camera.mutable_intrinsics()->set_fx(options.intrinsics->fx);
    camera.mutable_intrinsics()->set_fy(options.intrinsics->fy);
    camera.mutable_intrinsics()->set_cx(options.intrinsics->cx);
    camera.mutable_intrinsics()->set_cy(options.intrinsics->cy);
  }
  if (options.body) camera.set_body(*options.body);
  Assign(camera.mutable_position(), options.position);
  if (options.look_at) Assign(camera.mutable_look_at(), *options.look_at);
  if (options.quat_wxyz) Assign(camera.mutable_quat_wxyz(), *options.quat_wxyz);
  if (options.near) camera.set_near(*options.near);
  if (options.far) camera.set_far(*options.far);
  for (const std::string& output : options.outputs) {
    KILN_RETURN_IF_ERROR(CheckText("an output's name", output));
    camera.add_outputs(output);
  }
  KILN_RETURN_IF_ERROR(CheckText("a label", options.label));
  camera.set_label(options.label);
  return camera;
}

}  // namespace

absl::Status Instance::Remove() const {
  v1::Request request;
  request.mutable_remove_instances()->set_scene(scene_->value());
  request.mutable_remove_instances()->add_instances(id_);
  return scene_->connection()->Call(std::move(request)).status();
}

absl::StatusOr<Instance> Scene::AddPlane(const InstanceOptions& options) const {
  return Add(Plane{}, options);
}

absl::StatusOr<Instance> Scene::AddBox(Vec3 half_extents, const InstanceOptions& options) const {
  return Add(Box{half_extents}, options);
}

absl::StatusOr<Instance> Scene::AddMesh(const Mesh& mesh, const InstanceOptions& options) const {
  return Add(mesh, options);
}

absl::StatusOr<Instance> Scene::Add(const Shape& shape, const InstanceOptions& options) const {
  KILN_ASSIGN_OR_RETURN(const std::vector<Instance> added, AddAll({{{shape, options}}}));
  return added.front();
}

absl::StatusOr<std::vector<Instance>> Scene::AddAll(
    std::span<const std::pair<Shape, InstanceOptions>> instances) const {
  v1::Request request;
  request.mutable_add_instances()->set_scene(handle());
  for (const auto& [shape, options] : instances) {
    *request.mutable_add_instances()->add_instances() = ToProto(shape, options);
  }
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, handle_->connection()->Call(std::move(request)));
  std::vector<Instance> added;
  for (const auto& instance : reply.add_instances().instances()) {
    added.emplace_back(handle_, instance.instance(), instance.index());
  }
  return added;
}

absl::StatusOr<Camera> Scene::AddCamera(const CameraOptions& options) const {
  const std::shared_ptr<Connection>& connection = handle_->connection();
  v1::Request request;
  KILN_ASSIGN_OR_RETURN(*request.mutable_create_camera(), ToProto(options));
  request.mutable_create_camera()->set_scene(handle());
  KILN_ASSIGN_OR_RETURN(const v1::Reply reply, connection->Call(std::move(request)));

  const v1::CreateCameraResponse& camera = reply.create_camera();
  std::vector<Output> outputs;
  for (const v1::SensorOutput& output : camera.outputs()) {
    outputs.push_back({
        .name = output.name(),
        .buffer = Buffer(std::make_shared<Handle>(connection, output.buffer()), output.size_bytes(),
                         output.name()),
        .shape = {output.shape().begin(), output.shape().end()},
        .dtype = output.dtype(),
    });
  }
  const v1::Intrinsics& lens = camera.intrinsics();
  return Camera(std::make_shared<Handle>(connection, camera.camera()), std::move(outputs),
                {.fx = lens.fx(), .fy = lens.fy(), .cx = lens.cx(), .cy = lens.cy()});
}

}  // namespace kiln
