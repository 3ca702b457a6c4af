#include "server/render/scene/world_buffers.h"

#include <algorithm>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <absl/strings/str_join.h>

#include "base/text.h"
#include "server/runtime/rows.h"

namespace kiln::render {
namespace {

using runtime::BufferSpan;

// What one world starts with in these columns.
std::vector<std::byte> FirstValues(const Scene& scene, const WorldBufferKind& kind,
                                   IndexSet::Run columns) {
  const size_t size_bytes = size_t{columns.end - columns.first} * kind.column_bytes;
  if (kind.column_bytes == 1) return std::vector(size_bytes, std::byte{1});
  std::vector<std::byte> row;
  row.reserve(size_bytes);
  const auto append = [&](const auto& slot) {
    row.append_range(std::as_bytes(std::span(&slot, 1)).subspan(*kind.offset, kind.column_bytes));
  };
  const auto append_default = [&](const auto& value) {
    row.append_range(std::as_bytes(std::span(&value, 1)));
  };
  const std::vector free_column(kind.column_bytes / sizeof kAsAdded, kAsAdded);
  for (uint32_t index = columns.first; index < columns.end; ++index) {
    if (kind.name == "poses") {
      append_default(Pose());
    } else if (kind.name == "sparse_poses") {
      append_default(SparsePose());
    } else if (!kind.offset || !scene.slots(*kind.table).IsInUse(index)) {
      row.append_range(std::as_bytes(std::span(free_column)));
    } else if (kind.table == Table::kInstances) {
      append(scene.InstanceAt(index));
    } else if (kind.table == Table::kMaterials) {
      append(scene.MaterialAt(index));
    } else {
      append(scene.LightAt(index));
    }
  }
  return row;
}

// A RowCopy of all rows, to those of `destination` that start at `offset`.
absl::Status CopyToRows(BufferSpan source, uint64_t source_pitch_bytes, uint64_t row_bytes,
                        const runtime::SharedBuffer& destination, uint64_t offset,
                        uint64_t pitch_bytes, uint32_t rows, const runtime::BuiltinKernels& kernels,
                        runtime::CommandList& list) {
  if (rows == 0) return absl::OkStatus();
  KILN_ASSIGN_OR_RETURN(
      BufferSpan target,
      BufferSpan::Of(destination, offset, ((rows - 1) * pitch_bytes) + row_bytes, "write"));
  const runtime::RowCopy copy = {.source = std::move(source),
                                 .destination = std::move(target),
                                 .row_bytes = row_bytes,
                                 .source_pitch_bytes = source_pitch_bytes,
                                 .destination_pitch_bytes = pitch_bytes,
                                 .source_rows = rows,
                                 .destination_rows = rows};
  return copy.Record(kernels, list);
}

}  // namespace

absl::StatusOr<WorldBufferKind> FindWorldBufferKind(std::string_view name) {
  const auto* kind = std::ranges::find(kWorldBufferKinds, name, &WorldBufferKind::name);
  if (kind != kWorldBufferKinds.end()) return *kind;
  const auto name_of = [](std::string* out, const auto& known) { *out += known.name; };
  return InvalidArgument("there is no per-world buffer {}; there are: {}", Quoted(name),
                         absl::StrJoin(kWorldBufferKinds, ", ", name_of));
}

uint32_t CapacityOf(const Scene& scene, const WorldBufferKind& kind) {
  if (kind.table) return scene.CapacityOf(*kind.table);
  return kind.name == "poses" ? scene.options().bodies : kSparsePoseColumns;
}

absl::StatusOr<BufferSpan> StartFirstWorld(const Scene& scene, const WorldBufferKind& kind,
                                           const runtime::SharedBuffer& buffer,
                                           IndexSet::Run columns, runtime::CommandList& list) {
  auto row = std::make_shared<std::vector<std::byte>>(FirstValues(scene, kind, columns));
  KILN_ASSIGN_OR_RETURN(
      BufferSpan span,
      BufferSpan::Of(buffer, uint64_t{columns.first} * kind.column_bytes, row->size(), "write"));
  list.Upload(span, std::move(row));
  return span;
}

absl::Status CopyColumns(const runtime::SharedBuffer& narrower, const runtime::SharedBuffer& wider,
                         uint32_t worlds, const runtime::BuiltinKernels& kernels,
                         runtime::CommandList& list) {
  const uint64_t row_bytes = narrower->size_bytes() / worlds;
  return CopyToRows(BufferSpan::All(narrower), row_bytes, row_bytes, wider, 0,
                    wider->size_bytes() / worlds, worlds, kernels, list);
}

absl::Status RestartColumns(const Scene& scene, Table table, IndexSet::Run columns,
                            const runtime::BuiltinKernels& kernels, runtime::CommandList& list) {
  for (const WorldBufferKind& kind : kWorldBufferKinds) {
    const auto found = scene.world_buffers().find(kind.name);
    if (kind.table != table || found == scene.world_buffers().end()) continue;
    const Scene::WorldBuffer& wide = found->second;
    if (columns.first >= wide.columns) continue;
    const IndexSet::Run held = {columns.first, std::min(columns.end, wide.columns)};
    KILN_ASSIGN_OR_RETURN(const BufferSpan first,
                          StartFirstWorld(scene, kind, wide.buffer, held, list));
    const uint64_t pitch_bytes = uint64_t{wide.columns} * kind.column_bytes;
    KILN_RETURN_IF_ERROR(CopyToRows(first, 0, first.size_bytes(), wide.buffer,
                                    first.range().offset() + pitch_bytes, pitch_bytes,
                                    scene.options().worlds - 1, kernels, list));
  }
  return absl::OkStatus();
}

}  // namespace kiln::render
