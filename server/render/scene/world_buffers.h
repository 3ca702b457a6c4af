// The buffers through which what a scene holds differs between worlds.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "server/render/layout.h"
#include "server/render/scene/scene.h"
#include "server/runtime/builtin_kernels.h"
#include "server/runtime/command_list.h"

namespace kiln::render {

// See kiln.v1.GetWorldBufferRequest.
struct WorldBufferKind {
  std::string_view name;
  std::string_view dtype;
  uint32_t column_bytes = 0;
  // Without one, it is of poses: those of bodies, or sparse ones.
  std::optional<Table> table;
  // Where a column's first value is in the table's slot. Without this, a byte starts as 1, and a
  // word as kAsAdded.
  std::optional<size_t> offset;
};

inline constexpr std::array<WorldBufferKind, 12> kWorldBufferKinds = {{
    {"local_poses", "float32", sizeof(Pose), Table::kInstances, offsetof(DeviceInstance, on_body)},
    {"scales", "float32", sizeof(glm::vec3), Table::kInstances, offsetof(DeviceInstance, scale)},
    {"sizes", "float32", sizeof(glm::vec3), Table::kInstances, offsetof(DeviceInstance, size)},
    {"colors", "float32", sizeof(glm::vec3), Table::kInstances, offsetof(DeviceInstance, color)},
    {"visible", "uint8", 1, Table::kInstances, std::nullopt},
    {"meshes", "int32", sizeof(int32_t), Table::kInstances, offsetof(DeviceInstance, mesh)},
    {"materials", "int32", sizeof(int32_t), Table::kInstances, offsetof(DeviceInstance, material)},
    {"material_parameters", "float32", sizeof(MaterialParameters), Table::kMaterials, 0},
    {"lights", "float32", sizeof(LightParameters), Table::kLights, 0},
    {"classic_surfaces", "float32", sizeof(ClassicSurface), Table::kInstances, std::nullopt},
    {"sparse_poses", "float32", sizeof(SparsePose)},
    {"poses", "float32", sizeof(Pose)},
}};

absl::StatusOr<WorldBufferKind> FindWorldBufferKind(std::string_view name);

// How many columns a buffer of this kind would have if it were made now, at its full width.
uint32_t CapacityOf(const Scene& scene, const WorldBufferKind& kind);

// How many columns' values the host works out in a fraction of a millisecond.
inline constexpr uint32_t kColumnsAtOnce = 2048;

// Gives these columns of the first world the values that their slots were filled with, or kAsAdded
// where a slot is free. It returns what it wrote.
absl::StatusOr<runtime::BufferSpan> StartFirstWorld(const Scene& scene, const WorldBufferKind& kind,
                                                    const runtime::SharedBuffer& buffer,
                                                    IndexSet::Run columns,
                                                    runtime::CommandList& list);

// Copies each world's row to the start of its row in `wider`. It needs RowCopy::PlainKernels.
absl::Status CopyColumns(const runtime::SharedBuffer& narrower, const runtime::SharedBuffer& wider,
                         uint32_t worlds, const runtime::BuiltinKernels& kernels,
                         runtime::CommandList& list);

// Starts these columns of the table's buffers afresh, in every world. It needs the same.
absl::Status RestartColumns(const Scene& scene, Table table, IndexSet::Run columns,
                            const runtime::BuiltinKernels& kernels, runtime::CommandList& list);

}  // namespace kiln::render
