// The buffers through which what a scene holds differs between worlds.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "server/render/layout.h"
#include "server/render/programs.h"
#include "server/render/scene.h"
#include "server/runtime/command_list.h"
#include "server/runtime/slab_pool.h"

namespace kiln::render {

// See kiln.v1.GetWorldBufferRequest.
struct WorldBufferKind {
  std::string_view name;
  std::string_view dtype;
  uint32_t column_bytes = 0;
  Table table = Table::kInstances;
  // Where a column's first value is in the table's slot. Without this, it is one byte of 1.
  std::optional<size_t> offset;
};

inline constexpr std::array<WorldBufferKind, 9> kWorldBufferKinds = {{
    {"local_poses", "float32", sizeof(Pose), Table::kInstances, offsetof(DeviceInstance, on_body)},
    {"scales", "float32", sizeof(glm::vec3), Table::kInstances, offsetof(DeviceInstance, scale)},
    {"sizes", "float32", sizeof(glm::vec3), Table::kInstances, offsetof(DeviceInstance, size)},
    {"colors", "float32", sizeof(glm::vec3), Table::kInstances, offsetof(DeviceInstance, color)},
    {"visible", "uint8", 1, Table::kInstances, std::nullopt},
    {"meshes", "int32", sizeof(int32_t), Table::kInstances, offsetof(DeviceInstance, mesh)},
    {"materials", "int32", sizeof(int32_t), Table::kInstances, offsetof(DeviceInstance, material)},
    {"material_parameters", "float32", sizeof(MaterialParameters), Table::kMaterials, 0},
    {"lights", "float32", sizeof(LightParameters), Table::kLights, 0},
}};

// Gives every world of a new buffer the values that the scene's slots were filled with.
absl::Status FillWorldBuffer(const Scene& scene, const WorldBufferKind& kind,
                             const Scene::WorldBuffer& buffer, runtime::CommandList& list);

// The same, in each buffer that the scene has, for just the slots that Scene::TakeFilled gives. It
// needs RowCopyVariants.
absl::Status FillNewColumns(Scene& scene, Programs& programs, runtime::SlabPool& pool,
                            runtime::CommandList& list);

}  // namespace kiln::render
