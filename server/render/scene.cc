#include "server/render/scene.h"

#include <utility>

namespace kiln::render {

Scene::Scene(Options options)
    : options_(std::move(options)),
      instances_(Room("instances", options_.max_instances, options_.instance_limit)),
      meshes_(Room("meshes", std::nullopt, kMaxAssets)),
      materials_(Room("materials", options_.max_materials, kMaxAssets)),
      lights_(Room("lights", options_.max_lights, kMaxLights)) {}

template <typename Value>
absl::StatusOr<SharedPlacement> Scene::Place(SlotTable<Value>& table, Value value,
                                             std::optional<uint32_t> index,
                                             std::vector<SharedPlacement> needs) {
  const absl::StatusOr<uint32_t> slot = table.Fill(std::move(value), index);
  if (!slot.ok()) return InContext(options_.name, slot.status());
  NoteChange();
  return std::make_shared<Placement>(
      *slot, [scene = shared_from_this(), &table, slot = *slot, needs = std::move(needs)] {
        if constexpr (requires { table.slots()[slot].get(); }) {
          scene->asset_placements_.erase(table.slots()[slot].get());
        }
        table.Free(slot);
        scene->NoteChange();
      });
}

template <typename Asset>
absl::StatusOr<SharedPlacement> Scene::PlaceOnce(SlotTable<std::shared_ptr<const Asset>>& table,
                                                 std::shared_ptr<const Asset> asset,
                                                 std::optional<uint32_t> index) {
  const void* key = asset.get();
  if (const auto found = asset_placements_.find(key); found != asset_placements_.end()) {
    return found->second.lock();
  }
  KILN_ASSIGN_OR_RETURN(SharedPlacement placement, Place(table, std::move(asset), index));
  asset_placements_.emplace(key, placement);
  return placement;
}

absl::StatusOr<SharedPlacement> Scene::Add(std::shared_ptr<const Mesh> mesh,
                                           std::optional<uint32_t> index) {
  if (mesh->positions != nullptr && mesh->worlds != options_.worlds) {
    return InvalidArgument("{} has vertices for {} worlds, but {} has {}", mesh->name, mesh->worlds,
                           options_.name, options_.worlds);
  }
  return PlaceOnce(meshes_, std::move(mesh), index);
}

absl::StatusOr<SharedPlacement> Scene::Add(std::shared_ptr<const Material> material,
                                           std::optional<uint32_t> index) {
  return PlaceOnce(materials_, std::move(material), index);
}

absl::StatusOr<SharedPlacement> Scene::Add(Light light, std::optional<uint32_t> index) {
  return Place(lights_, std::move(light), index);
}

absl::StatusOr<SharedPlacement> Scene::Add(DeviceInstance instance, SharedPlacement mesh,
                                           SharedPlacement material,
                                           std::optional<uint32_t> index) {
  instance.mesh = mesh != nullptr ? mesh->index() : kNoIndex;
  instance.material = material != nullptr ? material->index() : kNoIndex;
  return Place(instances_, instance, index, {std::move(mesh), std::move(material)});
}

auto Scene::WithTable(Table table, const auto& function) {
  if (table == Table::kInstances) return function(instances_);
  return table == Table::kMaterials ? function(materials_) : function(lights_);
}

uint32_t Scene::ColumnsOf(Table table) {
  return WithTable(table, [](auto& each) { return each.room().SizeFor(each.slots().size()); });
}

SharedPlacement Scene::Attach(std::string_view name, Table table, WorldBuffer buffer) {
  WithTable(table, [&](auto& each) { each.room().Fix(buffer.columns); });
  world_buffers_.emplace(name, std::move(buffer));
  NoteChange();
  return std::make_shared<Placement>(0, [scene = shared_from_this(), name = std::string(name)] {
    scene->world_buffers_.erase(name);
    scene->NoteChange();
  });
}

std::set<uint32_t> Scene::TakeFilled(Table table) {
  return WithTable(table, [](auto& each) { return each.TakeFilled(); });
}

DeviceInstance Scene::InstanceAt(uint32_t index) const {
  return index < instances_.slots().size() ? instances_.slots()[index] : DeviceInstance();
}

MaterialParameters Scene::MaterialAt(uint32_t index) const {
  const bool is_there = index < materials_.slots().size() && materials_.slots()[index] != nullptr;
  return (is_there ? *materials_.slots()[index] : Material()).ParametersAt(index);
}

LightParameters Scene::LightAt(uint32_t index) const {
  return index < lights_.slots().size() ? lights_.slots()[index].values.parameters
                                        : LightParameters();
}

void Scene::NoteChange() {
  ++version_;
  snapshot_.reset();
}

const std::shared_ptr<const Snapshot>& Scene::snapshot() {
  if (snapshot_ == nullptr) {
    snapshot_ = std::make_shared<const Snapshot>(instances_.slots(), meshes_.slots(),
                                                 materials_.slots(), lights_.slots());
  }
  return snapshot_;
}

}  // namespace kiln::render
