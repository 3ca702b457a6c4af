#include "server/render/rows.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace kiln::render {

absl::Status RowCopy::Record(Programs& programs, runtime::CommandList& list) const {
  constexpr uint64_t kLanes = 32;
  constexpr uint64_t kUnitsPerThread = 16;
  constexpr uint64_t kMostThreadsPerRow = 1U << 18;
  if (row_bytes == 0 || source_rows == 0 || destination_rows == 0) return absl::OkStatus();
  const uint64_t bits = source.address() | destination.address() | row_bytes | source_pitch_bytes |
                        destination_pitch_bytes;
  const bool by_words = bits % 4 == 0;
  const uint64_t unit = by_words ? 4 : 1;
  KILN_ASSIGN_OR_RETURN(const auto kernels, programs.Find({RowCopyVariants()[by_words ? 1 : 0]}));
  const uint64_t stride = std::min(
      RoundUp(DivideRoundingUp(row_bytes / unit, kUnitsPerThread), kLanes), kMostThreadsPerRow);

  Binder bind(source.buffer());
  const Arguments arguments = {{"stride", stride},
                               {"source_rows", source_rows},
                               {"destination_rows", destination_rows},
                               {"row_size", row_bytes / unit},
                               {"source_pitch", source_pitch_bytes / unit},
                               {"destination_pitch", destination_pitch_bytes / unit},
                               {"mask", bind(mask)},
                               {"indices", bind(indices)},
                               {"source", bind(source)},
                               {"destination", bind(destination)}};
  KILN_ASSIGN_OR_RETURN(runtime::Dispatch dispatch,
                        bind.Bind(kernels.front(), {source_rows, stride, 1}, arguments));
  return list.Run(std::move(dispatch));
}

absl::Status FillWithRow(const runtime::SharedBuffer& buffer, std::span<const std::byte> row,
                         runtime::CommandList& list) {
  using runtime::BufferSpan;
  constexpr uint64_t kUploadBytes = 1U << 16;
  // It uploads a few, and then doubles them on the device.
  const uint64_t total = buffer->size_bytes();
  auto rows = std::make_shared<std::vector<std::byte>>();
  while (rows->size() < std::min(total, kUploadBytes)) rows->append_range(row);
  const uint64_t filled = rows->size();
  KILN_ASSIGN_OR_RETURN(const BufferSpan first, BufferSpan::Of(buffer, 0, filled, "write"));
  list.Upload(first, std::move(rows));
  return RepeatStart(buffer, filled, list);
}

absl::Status RepeatStart(const runtime::SharedBuffer& buffer, uint64_t size_bytes,
                         runtime::CommandList& list) {
  using runtime::BufferSpan;
  const uint64_t total = buffer->size_bytes();
  for (uint64_t filled = size_bytes; filled < total; filled *= 2) {
    const uint64_t size = std::min(filled, total - filled);
    KILN_ASSIGN_OR_RETURN(const BufferSpan from, BufferSpan::Of(buffer, 0, size, "copy"));
    KILN_ASSIGN_OR_RETURN(const BufferSpan to, BufferSpan::Of(buffer, filled, size, "copy"));
    KILN_RETURN_IF_ERROR(list.Copy(from, to));
  }
  return absl::OkStatus();
}

}  // namespace kiln::render
