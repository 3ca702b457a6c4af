#include "server/render/scene/scene.h"

#include <algorithm>
#include <concepts>
#include <utility>

namespace kiln::render {
namespace {

DeviceLight BuiltInLight(LightKind kind, float strength) {
  return {.parameters = {.direction = {-0.3F, 0.4F, -1},
                         .color = glm::vec3(strength),
                         .specular_color = glm::vec3(strength)},
          .kind = kind};
}

void AddLights(Snapshot& snapshot) {
  std::vector<DeviceLight>& lights = snapshot.lights;
  for (uint32_t column = 0; column < snapshot.own_lights.size(); ++column) {
    const Light& light = snapshot.own_lights[column];
    DeviceLight& slot = lights.emplace_back(light.values);
    slot.column = column;
    if (slot.parameters.shadow > 0) ++snapshot.shadow_casters;
    if (light.map.texture != nullptr) {
      slot.texture = snapshot.textures.size();
      snapshot.textures.Resize(slot.texture + 1);
      snapshot.textures.Set(slot.texture, light.map.descriptor);
      snapshot.features.Add(Feature::kSkyMap);
    }
    snapshot.features.Add(Feature::kLocalLights,
                          slot.kind == LightKind::kPoint || slot.kind == LightKind::kSpot);
  }
  const auto lights_nothing = [](const DeviceLight& light) {
    return light.kind == LightKind::kNone || light.kind == LightKind::kSky;
  };
  if (std::ranges::all_of(lights, lights_nothing)) {
    lights.push_back(BuiltInLight(LightKind::kDirectional, 0.6F));
    lights.push_back(BuiltInLight(LightKind::kHeadlight, 0.25F));
    lights.push_back(BuiltInLight(LightKind::kAmbient, 0.15F));
  }
}

}  // namespace

Scene::Scene(Options options)
    : options_(std::move(options)),
      instances_("instances", options_.max_instances, options_.instance_limit),
      meshes_("meshes", std::nullopt, kMaxAssets),
      materials_("materials", options_.max_materials, kMaxAssets),
      lights_("lights", options_.max_lights, kMaxLights) {}

template <typename Value>
absl::StatusOr<SharedPlacement> Scene::Place(SlotTable<Value>& table, Value value,
                                             std::optional<uint32_t> index,
                                             std::vector<SharedPlacement> needs) {
  // Lights are so few that each snapshot goes through them.
  constexpr bool kIsInTables = !std::same_as<Value, Light>;
  const absl::StatusOr<uint32_t> slot = table.Fill(std::move(value), index);
  if (!slot.ok()) return InContext(options_.name, slot.status());
  NoteChange();
  if constexpr (kIsInTables)
    tables_.Note(table.values()[*slot], /*filled=*/true, *slot, table.size());
  return std::make_shared<Placement>(
      *slot, [scene = shared_from_this(), &table, slot = *slot, needs = std::move(needs)] {
        scene->NoteChange();  // First, so that the snapshot does not make the table copy a page.
        const Value leaving = table.values()[slot];
        table.Free(slot);
        if constexpr (kIsInTables)
          scene->tables_.Note(leaving, /*filled=*/false, slot, table.size());
        if constexpr (requires { leaving.get(); }) scene->asset_placements_.erase(leaving.get());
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
  const bool deforms = mesh != nullptr && meshes_.values()[instance.mesh]->positions != nullptr;
  const bool is_finite = std::max(instance.size.x, instance.size.y) <= kMaxCoordinate;
  instance.is_fixed = instance.body == kNoBody && !deforms && is_finite ? 1 : 0;
  return Place(instances_, instance, index, {std::move(mesh), std::move(material)});
}

Slots& Scene::slots(Table table) {
  if (table == Table::kInstances) return instances_;
  if (table == Table::kMaterials) return materials_;
  return lights_;
}

uint32_t Scene::CapacityOf(Table table) const {
  uint32_t widest = 0;
  for (const auto& [name, buffer] : world_buffers_) {
    if (buffer.table == table) widest = std::max(widest, buffer.columns);
  }
  return slots(table).CapacityFor(widest);
}

SharedPlacement Scene::Attach(std::string_view name, WorldBuffer buffer) {
  const auto entry = attached_.emplace(attached_.end(), name, std::move(buffer));
  ListWorldBuffers();
  return std::make_shared<Placement>(0, [scene = shared_from_this(), entry] {
    scene->attached_.erase(entry);
    scene->ListWorldBuffers();
  });
}

void Scene::ListWorldBuffers() {
  world_buffers_.clear();
  for (const auto& [name, buffer] : attached_) world_buffers_[name] = buffer;
  NoteChange();
}

void Scene::NoteChange() {
  ++version_;
  snapshot_.reset();
}

const std::shared_ptr<const Snapshot>& Scene::snapshot() {
  if (snapshot_ == nullptr) {
    auto made = std::make_shared<Snapshot>(version_, instances_.values(), meshes_.values(),
                                           materials_.values(), lights_.values(), tables_);
    AddLights(*made);
    snapshot_ = std::move(made);
  }
  return snapshot_;
}

}  // namespace kiln::render
