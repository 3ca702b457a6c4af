#include "server/render/world_buffers.h"

#include <memory>
#include <ranges>
#include <span>
#include <utility>

#include "server/render/rows.h"

namespace kiln::render {
namespace {

// What one world starts with, in `count` columns from `first` on.
std::vector<std::byte> FirstValues(const Snapshot& snapshot, const WorldBufferKind& kind,
                                   uint32_t first, uint32_t count) {
  std::vector<std::byte> row;
  const auto append_from = [&]<typename Slot>(const std::vector<Slot>& table) {
    for (uint32_t index = first; index < first + count; ++index) {
      const Slot slot = index < table.size() ? table[index] : Slot();
      if (kind.offset) {
        row.append_range(std::as_bytes(std::span(&slot, 1)).subspan(*kind.offset, kind.column_bytes));
      } else {
        row.push_back(std::byte{1});
      }
    }
  };
  if (kind.table == Table::kInstances) append_from(snapshot.instances());
  if (kind.table == Table::kMaterials) append_from(snapshot.materials());
  if (kind.table == Table::kLights) append_from(snapshot.lights());
  return row;
}

}  // namespace

absl::Status FillWorldBuffer(Scene& scene, const WorldBufferKind& kind,
                             const Scene::WorldBuffer& buffer, runtime::CommandList& list) {
  return FillWithRow(buffer.buffer, FirstValues(*scene.snapshot(), kind, 0, buffer.columns), list);
}

absl::Status FillNewColumns(Scene& scene, uint64_t version, Programs& programs,
                            runtime::SlabPool& pool, runtime::CommandList& list) {
  using runtime::BufferSpan;
  const uint32_t worlds = scene.options().worlds;
  const auto follows = [](uint32_t slot, uint32_t next) { return next == slot + 1; };
  for (const WorldBufferKind& kind : kWorldBufferKinds) {
    const auto found = scene.world_buffers().find(kind.name);
    if (found == scene.world_buffers().end()) continue;
    const auto& [buffer, columns] = found->second;
    const uint64_t pitch_bytes = uint64_t{columns} * kind.column_bytes;
    for (const auto run : scene.FilledAfter(kind.table, version) | std::views::chunk_by(follows)) {
      auto row = std::make_shared<std::vector<std::byte>>(
          FirstValues(*scene.snapshot(), kind, run.front(), run.size()));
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
