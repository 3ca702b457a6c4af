#include "server/render/scene.h"

#include <utility>

#include <absl/log/absl_check.h>

namespace kiln::render {
namespace {

DeviceInstance ForDevice(const Instance& instance) {
  DeviceInstance slot = {.shape = instance.shape,
                         .half_extents = instance.half_extents,
                         .body = instance.body,
                         .scale = instance.scale,
                         .label = instance.label,
                         .on_body = instance.on_body,
                         .color = instance.color};
  if (const Mesh* mesh = instance.mesh.get()) {
    slot.nodes = {mesh->nodes->address(), mesh->nodes->size_bytes() / sizeof(TreeNode)};
    slot.triangles = {mesh->triangles->address(),
                      mesh->triangles->size_bytes() / sizeof(TreeTriangle)};
    slot.centre = mesh->bounds.centre;
    slot.half_extents = mesh->bounds.half_extents;
  }
  return slot;
}

}  // namespace

absl::StatusOr<uint32_t> Scene::Add(Instance instance, std::optional<uint32_t> index) {
  const uint32_t slot = index.value_or(free_slots_.empty() ? slots_.size() : *free_slots_.begin());
  if (slot >= options_.max_instances) {
    return ResourceExhausted("{} has {} instances, which is its max_instances", options_.name,
                             options_.max_instances);
  }
  for (; slots_.size() <= slot; slots_.emplace_back()) free_slots_.insert(slots_.size());
  ABSL_CHECK_EQ(free_slots_.erase(slot), 1U);
  slots_[slot] = std::move(instance);
  Changed();
  return slot;
}

void Scene::Remove(uint32_t index) {
  slots_[index] = {};
  free_slots_.insert(index);
  for (; !slots_.empty() && slots_.back().shape == Shape::kNone; slots_.pop_back()) {
    free_slots_.erase(slots_.size() - 1);
  }
  Changed();
}

void Scene::Changed() {
  ++version_;
  snapshot_.reset();
}

const std::shared_ptr<const Scene::Snapshot>& Scene::snapshot() {
  if (snapshot_ == nullptr) {
    Snapshot snapshot = {.version = version_};
    for (const Instance& instance : slots_) {
      snapshot.table.push_back(ForDevice(instance));
      if (instance.mesh != nullptr) snapshot.meshes.push_back(instance.mesh);
    }
    snapshot_ = std::make_shared<const Snapshot>(std::move(snapshot));
  }
  return snapshot_;
}

}  // namespace kiln::render
