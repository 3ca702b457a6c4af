#include "server/render/world_buffers.h"

#include <memory>
#include <ranges>
#include <span>
#include <utility>

#include "server/render/rows.h"

namespace kiln::render {
namespace {

// What one world starts with, in `count` columns from `first` on.
std::vector<std::byte> FirstValues(const Scene& scene, const WorldBufferKind& kind, uint32_t first,
                                   uint32_t count) {
  if (!kind.offset) return std::vector(count, std::byte{1});
  std::vector<std::byte> row;
  const auto append = [&](const auto& slot) {
    row.append_range(std::as_bytes(std::span(&slot, 1)).subspan(*kind.offset, kind.column_bytes));
  };
  for (uint32_t index = first; index < first + count; ++index) {
    if (kind.table == Table::kInstances) append(scene.InstanceAt(index));
    if (kind.table == Table::kMaterials) append(scene.MaterialAt(index));
    if (kind.table == Table::kLights) append(scene.LightAt(index));
  }
  return row;
}

}  // namespace

absl::Status FillWorldBuffer(const Scene& scene, const WorldBufferKind& kind,
                             const Scene::WorldBuffer& buffer, runtime::CommandList& list) {
  return FillWithRow(buffer.buffer, FirstValues(scene, kind, 0, buffer.columns), list);
}

absl::Status FillNewColumns(Scene& scene, Programs& programs, runtime::SlabPool& pool,
                            runtime::CommandList& list) {
  using runtime::BufferSpan;
  const uint32_t worlds = scene.options().worlds;
  const auto follows = [](uint32_t slot, uint32_t next) { return next == slot + 1; };
  const std::array filled = {scene.TakeFilled(Table::kInstances),
                             scene.TakeFilled(Table::kMaterials), scene.TakeFilled(Table::kLights)};
  for (const WorldBufferKind& kind : kWorldBufferKinds) {
    const auto found = scene.world_buffers().find(kind.name);
    if (found == scene.world_buffers().end()) continue;
    const auto& [buffer, columns] = found->second;
    const uint64_t pitch_bytes = uint64_t{columns} * kind.column_bytes;
    for (const auto run : filled[std::to_underlying(kind.table)] | std::views::chunk_by(follows)) {
      auto row = std::make_shared<std::vector<std::byte>>(
          FirstValues(scene, kind, run.front(), std::ranges::distance(run)));
      KILN_ASSIGN_OR_RETURN(auto scratch, runtime::Buffer::Create(pool, row->size(), "scratch"));
      KILN_ASSIGN_OR_RETURN(BufferSpan destination,
                            BufferSpan::Of(buffer, uint64_t{run.front()} * kind.column_bytes,
                                           ((worlds - 1) * pitch_bytes) + row->size(), "write"));
      const RowCopy copy = {.source = BufferSpan::All(std::move(scratch)),
                            .destination = std::move(destination),
                            .row_bytes = row->size(),
                            .destination_pitch_bytes = pitch_bytes,
                            .source_rows = worlds,
                            .destination_rows = worlds};
      list.Upload(copy.source, std::move(row));
      KILN_RETURN_IF_ERROR(copy.Record(programs, list));
    }
  }
  return absl::OkStatus();
}

}  // namespace kiln::render
