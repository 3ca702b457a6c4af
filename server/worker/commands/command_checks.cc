#include "server/worker/commands/command_checks.h"

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include <absl/numeric/int128.h>

#include "base/text.h"
#include "server/runtime/rows.h"
#include "server/runtime/texture.h"
#include "server/worker/commands/stored_graph.h"
#include "server/worker/objects/workspace.h"
#include "wire/arguments.h"

namespace kiln::worker {
namespace {

using runtime::Accesses;
using runtime::Buffer;
using runtime::BufferSpan;
using runtime::CommandList;
using runtime::Recordable;
using runtime::Texture;

absl::StatusOr<Action> CheckCopy(const v1::Command& command, const Resolver& objects) {
  const v1::Command::Copy& copy = command.copy();
  KILN_ASSIGN_OR_RETURN(auto source, objects.Find<const Buffer>(copy.source()));
  KILN_ASSIGN_OR_RETURN(auto destination, objects.Find<const Buffer>(copy.destination()));
  KILN_RETURN_IF_ERROR(CheckSameNumbers(source->type(), destination->type()));
  const auto size = copy.has_size_bytes() ? std::optional(copy.size_bytes()) : std::nullopt;
  KILN_ASSIGN_OR_RETURN(BufferSpan from,
                        BufferSpan::Of(std::move(source), copy.source_offset(), size, "copy"));
  KILN_ASSIGN_OR_RETURN(
      BufferSpan to,
      BufferSpan::Of(std::move(destination), copy.destination_offset(), from.size_bytes(), "copy"));
  return CopyStep{std::move(from), std::move(to)};
}

absl::StatusOr<Action> CheckFill(const v1::Command& command, const Resolver& objects) {
  const v1::Command::Fill& fill = command.fill();
  KILN_ASSIGN_OR_RETURN(auto buffer, objects.Find<const Buffer>(fill.buffer()));
  const auto size = fill.has_size_bytes() ? std::optional(fill.size_bytes()) : std::nullopt;
  KILN_ASSIGN_OR_RETURN(BufferSpan span,
                        BufferSpan::Of(std::move(buffer), fill.offset(), size, "fill"));
  return FillStep{std::move(span), fill.pattern()};
}

std::optional<uint32_t> LayerOf(const v1::Command::TextureCopy& copy) {
  return copy.has_layer() ? std::optional(copy.layer()) : std::nullopt;
}

// The copy from the buffer to the texture.
absl::StatusOr<CopyStep> CheckTextureCopy(const v1::Command::TextureCopy& copy,
                                          const Texture& texture, const Resolver& objects) {
  KILN_ASSIGN_OR_RETURN(auto buffer, objects.Find<const Buffer>(copy.buffer()));
  KILN_RETURN_IF_ERROR(buffer->CheckHolds(DtypeOfChannel(texture.image().type)));
  KILN_ASSIGN_OR_RETURN(BufferSpan texels, texture.TexelsOf(copy.level(), LayerOf(copy)));
  absl::StatusOr<BufferSpan> bytes =
      BufferSpan::Of(std::move(buffer), copy.offset(), texels.size_bytes(), "copy");
  if (bytes.ok()) return CopyStep{*std::move(bytes), std::move(texels)};
  return InContext(Format("level {} of {}", copy.level(), texture.name()), bytes.status());
}

absl::StatusOr<Action> CheckCopyToTexture(const v1::Command& command, const Resolver& objects) {
  const v1::Command::TextureCopy& copy = command.copy_to_texture();
  KILN_ASSIGN_OR_RETURN(const auto texture, objects.Find<Texture>(copy.texture()));
  KILN_RETURN_IF_ERROR(texture->CheckWritable());
  KILN_ASSIGN_OR_RETURN(const CopyStep step, CheckTextureCopy(copy, *texture, objects));
  return Recordable{
      [step, texture, level = copy.level(), layer = LayerOf(copy)](CommandList& list) {
        KILN_RETURN_IF_ERROR(list.Copy(step.source, step.destination));
        return texture->AfterWrite(level, layer, list);
      },
      [source = step.source.buffer(), texture](Accesses& accesses) {
        accesses.reads.insert(source.get());
        accesses.AddWriteOf(*texture);
      }};
}

absl::StatusOr<Action> CheckCopyFromTexture(const v1::Command& command, const Resolver& objects) {
  const v1::Command::TextureCopy& copy = command.copy_from_texture();
  KILN_ASSIGN_OR_RETURN(const auto texture, objects.Find<Texture>(copy.texture()));
  KILN_ASSIGN_OR_RETURN(const CopyStep reverse, CheckTextureCopy(copy, *texture, objects));
  return CopyStep{.source = reverse.destination, .destination = reverse.source};
}

absl::StatusOr<Action> CheckGenerateMips(const v1::Command& command, const Resolver& objects) {
  KILN_ASSIGN_OR_RETURN(auto texture, objects.Find<Texture>(command.generate_mips().texture()));
  KILN_RETURN_IF_ERROR(texture->CheckWritable());
  return Recordable{std::bind_front(&Texture::GenerateMips, texture),
                    [texture](Accesses& accesses) { accesses.AddWriteOf(*texture); }};
}

absl::StatusOr<std::array<uint64_t, 3>> CheckThreads(const v1::Command::Dispatch& dispatch,
                                                     const runtime::Kernel& kernel) {
  if (dispatch.threads().empty() || dispatch.threads_size() > 3) {
    return InvalidArgument("{}: threads takes 1 to 3 sizes, not {}", kernel.name,
                           dispatch.threads_size());
  }
  std::array<uint64_t, 3> threads = {1, 1, 1};
  std::ranges::copy(dispatch.threads(), threads.begin());
  return threads;
}

absl::StatusOr<runtime::Dispatch> Bind(std::shared_ptr<const runtime::Kernel> kernel,
                                       std::array<uint64_t, 3> threads,
                                       const v1::Command::Dispatch& dispatch,
                                       const Resolver& objects) {
  std::string packed_here;
  if (!dispatch.has_packed_args()) {
    const auto type_of = [&](BufferHandle handle) {
      const auto buffer = objects.Find<const Buffer>(std::to_underlying(handle));
      return buffer.ok() ? (*buffer)->type() : nullptr;  // Binding refuses it, by its argument.
    };
    KILN_ASSIGN_OR_RETURN(const Arguments arguments, ArgumentsFromProto(dispatch.args(), type_of));
    KILN_ASSIGN_OR_RETURN(packed_here, PackArguments(kernel->signature, arguments));
  }
  return runtime::Dispatch::Create(
      std::move(kernel), threads, dispatch.has_packed_args() ? dispatch.packed_args() : packed_here,
      [&](BufferHandle handle) { return objects.Find<const Buffer>(std::to_underlying(handle)); },
      [&](TextureHandle handle) { return objects.Find<Texture>(std::to_underlying(handle)); });
}

absl::StatusOr<Action> CheckDispatch(const v1::Command& command, const Resolver& objects) {
  const v1::Command::Dispatch& dispatch = command.dispatch();
  KILN_ASSIGN_OR_RETURN(auto kernel, objects.Find<const runtime::Kernel>(dispatch.kernel()));
  KILN_ASSIGN_OR_RETURN(const auto threads, CheckThreads(dispatch, *kernel));
  return Bind(std::move(kernel), threads, dispatch, objects);
}

// A driver changes a node's arguments, but adds and removes none.
absl::StatusOr<runtime::Dispatch> CheckChange(const v1::Command::Dispatch& change,
                                              const runtime::Dispatch& original,
                                              const Resolver& objects) {
  std::array<uint64_t, 3> threads = {};
  for (size_t axis = 0; axis < threads.size(); ++axis) {
    threads[axis] = uint64_t{original.launch.groups[axis]} * original.launch.group_size[axis];
  }
  if (!change.threads().empty()) {
    KILN_ASSIGN_OR_RETURN(threads, CheckThreads(change, *original.kernel));
  }
  if (std::ranges::contains(threads, 0) || std::ranges::contains(original.launch.groups, 0)) {
    return InvalidArgument("a dispatch cannot change to or from 0 threads");
  }
  KILN_ASSIGN_OR_RETURN(runtime::Dispatch changed, Bind(original.kernel, threads, change, objects));
  if (TextureWritesOf(changed) != TextureWritesOf(original)) {
    return InvalidArgument("the textures that {} writes cannot change", original.kernel->name);
  }
  return changed;
}

absl::StatusOr<Action> CheckLaunch(const v1::Command& command, const Resolver& objects) {
  const v1::Command::LaunchGraph& launch = command.launch_graph();
  KILN_ASSIGN_OR_RETURN(const SharedObject object, objects.FindObject<StoredGraph>(launch.graph()));
  LaunchStep step = {.graph = object->As<StoredGraph>()};
  const Resolver with_uses = objects.With(object->uses);
  for (const v1::Command::LaunchGraph::Change& change : launch.changes()) {
    KILN_ASSIGN_OR_RETURN(const auto found, step.graph->FindDispatch(change.step()));
    auto changed = CheckChange(change.dispatch(), *found.dispatch, with_uses);
    if (!changed.ok()) return InContext(ObjectName("step", change.step()), changed.status());
    if (!step.changes.try_emplace(found.node, *std::move(changed)).second) {
      return InvalidArgument("{} is changed twice", ObjectName("step", change.step()));
    }
  }
  return step;
}

// From the first of some rows to the end of the last.
absl::StatusOr<BufferSpan> CheckRows(runtime::SharedBuffer buffer, uint64_t offset, uint64_t rows,
                                     uint64_t pitch_bytes, uint64_t row_bytes) {
  const absl::uint128 size_bytes =
      rows == 0 ? 0 : (absl::uint128(rows - 1) * pitch_bytes) + row_bytes;
  return BufferSpan::Of(std::move(buffer), offset,
                        absl::Uint128Low64(std::min<absl::uint128>(size_bytes, UINT64_MAX)),
                        "copy");
}

absl::StatusOr<Action> CheckCopyRows(const v1::Command& command, const Resolver& objects) {
  const v1::Command::CopyRows& copy = command.copy_rows();
  KILN_ASSIGN_OR_RETURN(auto source, objects.Find<const Buffer>(copy.source()));
  KILN_ASSIGN_OR_RETURN(auto destination, objects.Find<const Buffer>(copy.destination()));
  KILN_RETURN_IF_ERROR(CheckSameNumbers(source->type(), destination->type()));
  if (source == destination)
    return InvalidArgument("rows cannot be copied within {}", source->name());
  const uint64_t pitch_bytes = copy.pitch_bytes() != 0 ? copy.pitch_bytes() : copy.row_bytes();
  if (pitch_bytes < copy.row_bytes()) {
    return InvalidArgument("rows of {} bytes cannot start {} apart", copy.row_bytes(), pitch_bytes);
  }
  KILN_ASSIGN_OR_RETURN(auto mask, CheckMask(copy.mask(), copy.rows(), "rows", objects));
  runtime::SharedBuffer indices;
  uint64_t source_rows = copy.rows();
  if (copy.has_indices()) {
    KILN_ASSIGN_OR_RETURN(indices, objects.Find<const Buffer>(copy.indices()));
    KILN_RETURN_IF_ERROR(indices->CheckHolds(DtypeOf<uint32_t>()));
    if (indices == destination) {
      return InvalidArgument("{} cannot hold the indices of its own rows", indices->name());
    }
    source_rows = indices->size_bytes() / sizeof(uint32_t);
    if (indices->size_bytes() % sizeof(uint32_t) != 0 || source_rows > UINT32_MAX) {
      return InvalidArgument("{} has {} bytes, but must hold at most {} indices of 4 bytes each",
                             indices->name(), indices->size_bytes(), UINT32_MAX);
    }
  }
  KILN_ASSIGN_OR_RETURN(BufferSpan from,
                        CheckRows(std::move(source), copy.source_offset(), source_rows,
                                  copy.row_bytes(), copy.row_bytes()));
  KILN_ASSIGN_OR_RETURN(BufferSpan to, CheckRows(std::move(destination), copy.destination_offset(),
                                                 copy.rows(), pitch_bytes, copy.row_bytes()));
  runtime::RowCopy rows = {.source = std::move(from),
                           .destination = std::move(to),
                           .row_bytes = copy.row_bytes(),
                           .source_pitch_bytes = copy.row_bytes(),
                           .destination_pitch_bytes = pitch_bytes,
                           .source_rows = static_cast<uint32_t>(source_rows),
                           .destination_rows = copy.rows(),
                           .mask = std::move(mask),
                           .indices = std::move(indices),
                           .scratch = &objects.workspace().pool()};
  runtime::KernelList kernels = rows.Kernels();
  const auto add_accesses = [source = rows.source.buffer().get(),
                             selection = (rows.mask != nullptr ? rows.mask : rows.indices).get(),
                             destination = rows.destination.buffer().get()](Accesses& accesses) {
    accesses.reads.insert({source, selection != nullptr ? selection : source});
    accesses.writes.insert(destination);
  };
  return Recordable{std::bind_front(&runtime::RowCopy::Record, std::move(rows),
                                    std::cref(objects.workspace().kernels())),
                    add_accesses, std::move(kernels)};
}

absl::StatusOr<Action> CheckSignal(const v1::Command& command, const Resolver& objects) {
  KILN_ASSIGN_OR_RETURN(auto event, objects.Find<runtime::Event>(command.record_event().event()));
  return SignalStep{std::move(event)};
}

absl::StatusOr<Action> CheckWait(const v1::Command& command, const Resolver& objects) {
  KILN_ASSIGN_OR_RETURN(auto event, objects.Find<runtime::Event>(command.wait_event().event()));
  return WaitStep{std::move(event)};
}

absl::StatusOr<Action> CheckAction(const v1::Command& command, const CommandTable& table,
                                   const Resolver& objects) {
  const auto check = table.find(command.kind_case());
  if (check != table.end()) return check->second(command, objects);
  return InvalidArgument("a command is empty, or of a kind that this daemon does not know");
}

}  // namespace

const Dtype& DtypeOfChannel(backends::ChannelType type) {
  if (type == backends::ChannelType::kFloat) return DtypeOf<float>();
  if (type == backends::ChannelType::kHalf) return DtypeOf<_Float16>();
  return backends::ChannelBytes(type) == 1 ? DtypeOf<uint8_t>() : DtypeOf<uint32_t>();
}

CommandTable CoreCommands() {
  using enum v1::Command::KindCase;
  return {{kCopy, CheckCopy},
          {kFill, CheckFill},
          {kCopyRows, CheckCopyRows},
          {kCopyToTexture, CheckCopyToTexture},
          {kCopyFromTexture, CheckCopyFromTexture},
          {kGenerateMips, CheckGenerateMips},
          {kDispatch, CheckDispatch},
          {kLaunchGraph, CheckLaunch},
          {kRecordEvent, CheckSignal},
          {kWaitEvent, CheckWait}};
}

absl::StatusOr<std::vector<Step>> CheckCommands(
    const google::protobuf::RepeatedPtrField<v1::Command>& commands, const CommandTable& table,
    const Resolver& objects) {
  if (std::cmp_greater(commands.size(), kMaxCommands)) {
    return ResourceExhausted("{} commands exceed the limit of {}", commands.size(), kMaxCommands);
  }
  std::vector<Step> steps;
  steps.reserve(commands.size());
  for (const v1::Command& command : commands) {
    KILN_RETURN_IF_ERROR(CheckLabel(command.label()));
    absl::StatusOr<Action> action = CheckAction(command, table, objects);
    if (action.ok()) {
      steps.emplace_back(*std::move(action), command.label(), command.branch());
    } else if (!command.label().empty()) {
      return InContext(ObjectName("step", command.label()), action.status());
    } else {
      return commands.size() == 1
                 ? action.status()
                 : InContext(Format("commands[{}]", steps.size()), action.status());
    }
  }
  return steps;
}

absl::StatusOr<runtime::SharedBuffer> CheckMask(uint64_t handle, uint64_t count,
                                                std::string_view what, const Resolver& objects) {
  if (handle == 0) return nullptr;
  KILN_ASSIGN_OR_RETURN(auto mask, objects.Find<const Buffer>(handle));
  if (mask->size_bytes() == count) return mask;
  return InvalidArgument("{} has {} bytes, but a mask needs one for each of {} {}", mask->name(),
                         mask->size_bytes(), count, what);
}

}  // namespace kiln::worker
