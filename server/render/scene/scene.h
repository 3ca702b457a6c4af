#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/functional/any_invocable.h>

#include "server/render/layout.h"
#include "server/render/scene/assets.h"
#include "server/render/scene/slot_table.h"
#include "server/render/scene/snapshot.h"
#include "server/runtime/memory/buffer.h"

namespace kiln::render {

// Keeps something at an index of a scene, and the scene alive, for as long as it lives.
class Placement {
 public:
  Placement(uint32_t index, absl::AnyInvocable<void()> remove)
      : index_(index), remove_(std::move(remove)) {}
  Placement(const Placement&) = delete;
  Placement& operator=(const Placement&) = delete;
  ~Placement() { remove_(); }

  uint32_t index() const { return index_; }

 private:
  uint32_t index_;
  absl::AnyInvocable<void()> remove_;
};
using SharedPlacement = std::shared_ptr<Placement>;

// The tables that per-world buffers have a column for each slot of.
enum class Table : uint8_t { kInstances, kMaterials, kLights };

// Worlds that hold the same instances and lights, on bodies whose poses differ. Its tables are kept
// on the host, and each sensor copies them to the device in its own stream's order.
class Scene : public std::enable_shared_from_this<Scene> {
 public:
  static constexpr uint32_t kMaxAssets = 1U << 20;
  static constexpr uint32_t kMaxLights = 1024;

  struct Options {
    std::string name;  // Such as "scene 'kitchen'".
    uint32_t worlds = 0;
    uint32_t bodies = 0;
    std::optional<uint32_t> max_instances;
    std::optional<uint32_t> max_materials;
    std::optional<uint32_t> max_lights;
    uint32_t instance_limit = 0;
    // Pose [worlds, bodies]. If they are deferred, this is empty, and they are a per-world buffer.
    runtime::SharedBuffer poses;
    bool defers_poses = false;
  };

  struct WorldBuffer {
    runtime::SharedBuffer buffer;
    uint32_t columns = 0;
    // Absent if its columns are not those of a table's slots.
    std::optional<Table> table;

    bool operator==(const WorldBuffer&) const = default;
  };
  using WorldBuffers = std::map<std::string, WorldBuffer, std::less<>>;

  // Scenes are owned by shared pointers.
  explicit Scene(Options options);

  const Options& options() const { return options_; }
  // Rises with each change.
  uint64_t version() const { return version_; }

  // Each goes to `index`, or else to the lowest that is free. A mesh or a material that the scene
  // already has stays where it is. An instance takes the indices of those that it is given.
  absl::StatusOr<SharedPlacement> Add(std::shared_ptr<const Mesh> mesh,
                                      std::optional<uint32_t> index);
  absl::StatusOr<SharedPlacement> Add(std::shared_ptr<const Material> material,
                                      std::optional<uint32_t> index);
  absl::StatusOr<SharedPlacement> Add(Light light, std::optional<uint32_t> index);
  absl::StatusOr<SharedPlacement> Add(DeviceInstance instance, SharedPlacement mesh,
                                      SharedPlacement material, std::optional<uint32_t> index);

  Slots& slots(Table table);
  const Slots& slots(Table table) const { return const_cast<Scene&>(*this).slots(table); }
  // Whether it can take no more meshes, or no more materials.
  bool is_full_of_assets() const { return meshes_.is_full() || materials_.is_full(); }

  // One may have fewer columns than its table has slots.
  const WorldBuffers& world_buffers() const { return world_buffers_; }
  // How many columns a per-world buffer for the table would have if it were made now.
  uint32_t CapacityOf(Table table) const;
  // It hides an earlier one of that name.
  SharedPlacement Attach(std::string_view name, WorldBuffer buffer);
  // What a column starts as. Its slot is in use.
  const DeviceInstance& InstanceAt(uint32_t index) const { return instances_.values()[index]; }
  MaterialParameters MaterialAt(uint32_t index) const {
    return materials_.values()[index]->At(index).parameters;
  }
  const LightParameters& LightAt(uint32_t index) const {
    return lights_.values()[index].values.parameters;
  }

  // Rises with each submission that draws it.
  uint64_t frames() const { return frames_; }
  void NoteFrame() { ++frames_; }

  // The same one, until the scene changes.
  const std::shared_ptr<const Snapshot>& snapshot();

 private:
  template <typename Value>
  absl::StatusOr<SharedPlacement> Place(SlotTable<Value>& table, Value value,
                                        std::optional<uint32_t> index,
                                        std::vector<SharedPlacement> needs = {});
  template <typename Asset>
  absl::StatusOr<SharedPlacement> PlaceOnce(SlotTable<std::shared_ptr<const Asset>>& table,
                                            std::shared_ptr<const Asset> asset,
                                            std::optional<uint32_t> index);
  void ListWorldBuffers();
  void NoteChange();

  Options options_;
  SlotTable<DeviceInstance> instances_;
  SlotTable<std::shared_ptr<const Mesh>> meshes_;
  SlotTable<std::shared_ptr<const Material>> materials_;
  SlotTable<Light> lights_;
  // By the address of the mesh or material.
  std::map<const void*, std::weak_ptr<Placement>> asset_placements_;
  DeviceTables tables_;
  // The oldest comes first.
  std::list<std::pair<std::string, WorldBuffer>> attached_;
  WorldBuffers world_buffers_;
  uint64_t frames_ = 0;
  uint64_t version_ = 1;
  std::shared_ptr<const Snapshot> snapshot_;
};

}  // namespace kiln::render
