#include "client/cpp/instance.h"

#include <ranges>

#include "base/overloaded.h"
#include "client/cpp/internal/scene_state.h"
#include "client/cpp/scene.h"

namespace kiln {
namespace {

// So many fit a message, whatever their options.
constexpr size_t kAddedAtOnce = 16384;
constexpr size_t kRemovedAtOnce = 65536;

void AssignFloats(google::protobuf::RepeatedField<float>* field, std::span<const float> values) {
  field->Assign(values.begin(), values.end());
}

void SetShape(v1::Instance& instance, const Shape& shape) {
  const auto set_rod = [](v1::Instance::Rod* rod, const auto& sizes) {
    rod->set_radius(sizes.radius);
    rod->set_half_length(sizes.half_length);
  };
  std::visit(
      Overloaded{
          [&](const Plane& plane) {
            auto* half_extents = instance.mutable_plane()->mutable_half_extents();
            if (plane.half_extents) AssignFloats(half_extents, *plane.half_extents);
          },
          [&](const Box& box) {
            AssignFloats(instance.mutable_box()->mutable_half_extents(), box.half_extents);
          },
          [&](const Sphere& sphere) { instance.mutable_sphere()->set_radius(sphere.radius); },
          [&](const Ellipsoid& ellipsoid) {
            AssignFloats(instance.mutable_ellipsoid()->mutable_radii(), ellipsoid.radii);
          },
          [&](const Capsule& capsule) { set_rod(instance.mutable_capsule(), capsule); },
          [&](const Cylinder& cylinder) { set_rod(instance.mutable_cylinder(), cylinder); },
          [&](const Cone& cone) { set_rod(instance.mutable_cone(), cone); },
          [&](const Mesh& mesh) { instance.set_mesh(mesh.handle()); },
      },
      shape);
}

v1::Instance ToProto(const Shape& shape, const InstanceOptions& options) {
  v1::Instance instance;
  SetShape(instance, shape);
  if (options.body) instance.set_body(*options.body);
  AssignFloats(instance.mutable_position(), options.position);
  AssignFloats(instance.mutable_quat_wxyz(), options.quat_wxyz);
  AssignFloats(instance.mutable_scale(), options.scale);
  if (options.color) AssignFloats(instance.mutable_color(), *options.color);
  instance.set_label(options.label);
  if (options.material) instance.set_material(options.material->handle());
  if (!options.casts_shadow) instance.set_casts_shadow(false);
  return instance;
}

v1::Request RemovalOf(const Handle& scene, std::span<const Instance> instances) {
  v1::Request request;
  v1::RemoveInstancesRequest& removal = *request.mutable_remove_instances();
  removal.set_scene(scene.value());
  for (const Instance& each : instances) removal.add_instances(each.id());
  return request;
}

}  // namespace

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
  std::vector<Instance> added;
  added.reserve(instances.size());
  for (const auto some : instances | std::views::chunk(kAddedAtOnce)) {
    v1::Request request;
    request.mutable_add_instances()->set_scene(handle());
    for (const auto& [shape, options] : some) {
      *request.mutable_add_instances()->add_instances() = ToProto(shape, options);
    }
    const absl::StatusOr<v1::Reply> reply = state_->CallToAdd(std::move(request));
    if (!reply.ok()) {
      if (added.empty()) return reply.status();
      Withdraw(added);
      return InContext(Format("after the first {}", added.size()), reply.status());
    }
    for (const auto& instance : reply->add_instances().instances()) {
      added.emplace_back(handle_, instance.instance(), instance.index());
    }
  }
  return added;
}

absl::Status Scene::RemoveAll(std::span<const Instance> instances) const {
  KILN_RETURN_IF_ERROR(connection()->AwaitEnqueued());
  for (const auto some : instances | std::views::chunk(kRemovedAtOnce)) {
    KILN_RETURN_IF_ERROR(connection()->link().Remove(RemovalOf(*handle_, some)));
  }
  return absl::OkStatus();
}

void Scene::Withdraw(std::span<const Instance> instances) const {
  for (const auto some : instances | std::views::chunk(kRemovedAtOnce)) {
    connection()->link().Undo(RemovalOf(*handle_, some));
  }
}

absl::Status Instance::Remove() const {
  KILN_RETURN_IF_ERROR(scene_->connection()->AwaitEnqueued());
  return scene_->connection()->link().Remove(RemovalOf(*scene_, {this, 1}));
}

}  // namespace kiln
