#include "server/worker/render_objects.h"

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "server/worker/render_checks.h"
#include "server/worker/stored_graph.h"

namespace kiln::worker {
namespace {

using internal::Description;

template <typename T>
absl::StatusOr<std::vector<std::shared_ptr<T>>> FindAll(
    const google::protobuf::RepeatedField<uint64_t>& keys, const Resolver& objects) {
  std::vector<std::shared_ptr<T>> found;
  for (const uint64_t key : keys) {
    KILN_ASSIGN_OR_RETURN(found.emplace_back(), objects.Find<T>(key));
  }
  return found;
}

}  // namespace

absl::StatusOr<Object::Value> BuildMesh(const Description::Mesh& mesh, const Resolver& objects) {
  auto built = std::make_shared<render::Mesh>();
  KILN_ASSIGN_OR_RETURN(built->nodes, objects.Find<const runtime::Buffer>(mesh.nodes()));
  KILN_ASSIGN_OR_RETURN(built->triangles, objects.Find<const runtime::Buffer>(mesh.triangles()));
  for (int axis = 0; axis < 3; ++axis) {
    built->bounds.centre[axis] = mesh.centre(axis);
    built->bounds.half_extents[axis] = mesh.half_extents(axis);
  }
  return built;
}

absl::StatusOr<Object::Value> BuildScene(const Description::Scene& scene, const Resolver& objects) {
  KILN_ASSIGN_OR_RETURN(render::Scene::Options options, CheckScene(scene.request()));
  KILN_ASSIGN_OR_RETURN(options.poses, objects.Find<const runtime::Buffer>(scene.poses()));
  return std::make_shared<render::Scene>(std::move(options));
}

absl::StatusOr<Object::Value> BuildInstance(Description::Instance& instance, const Object& scene,
                                            const Resolver& objects) {
  const auto& owner = std::get<std::shared_ptr<render::Scene>>(scene.value);
  KILN_ASSIGN_OR_RETURN(render::Instance checked,
                        CheckInstance(instance.instance(), *owner, objects));
  const auto wanted = instance.has_index() ? std::optional(instance.index()) : std::nullopt;
  KILN_ASSIGN_OR_RETURN(const uint32_t index, owner->Add(std::move(checked), wanted));
  instance.set_index(index);
  return std::make_shared<render::Placement>(owner, index);
}

absl::StatusOr<Object::Value> BuildCamera(const Description::Camera& camera,
                                          const Resolver& objects, runtime::SlabPool& pool) {
  KILN_ASSIGN_OR_RETURN(auto scene, objects.Find<render::Scene>(camera.request().scene()));
  KILN_ASSIGN_OR_RETURN(auto settings, CheckCamera(camera.request(), *scene));
  KILN_ASSIGN_OR_RETURN(auto kernels, FindAll<const runtime::Kernel>(camera.kernels(), objects));
  KILN_ASSIGN_OR_RETURN(auto outputs, FindAll<const runtime::Buffer>(camera.outputs(), objects));
  auto built = std::make_shared<render::Camera>(std::move(scene), std::move(settings),
                                                std::move(kernels), std::move(outputs), pool);
  KILN_ASSIGN_OR_RETURN(auto frame, StoredGraph::Create({Step{std::move(built)}}));
  return std::make_shared<const Sensor>(std::move(frame));
}

}  // namespace kiln::worker
