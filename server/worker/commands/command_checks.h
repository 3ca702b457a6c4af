// From commands on the wire to steps.

#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "kiln/v1/command.pb.h"
#include "server/worker/commands/steps.h"
#include "server/worker/objects/object_table.h"

namespace kiln::worker {

// What checks each kind of command.
using CommandTable = std::map<v1::Command::KindCase,
                              absl::StatusOr<Action> (*)(const v1::Command&, const Resolver&)>;

// Those on buffers, textures, kernels, events and graphs.
CommandTable CoreCommands();

absl::StatusOr<std::vector<Step>> CheckCommands(
    const google::protobuf::RepeatedPtrField<v1::Command>& commands, const CommandTable& table,
    const Resolver& objects);

// A buffer with a byte for each of `count` things; null for a handle of 0.
absl::StatusOr<runtime::SharedBuffer> CheckMask(uint64_t handle, uint64_t count,
                                                std::string_view what, const Resolver& objects);

// What a buffer holds that is copied to or from such texels.
const Dtype& DtypeOfChannel(backends::ChannelType type);

}  // namespace kiln::worker
