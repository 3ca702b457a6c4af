#include "client/cpp/sensor.h"

#include <algorithm>

#include <absl/strings/str_join.h>

#include "base/text.h"
#include "client/cpp/frame_claim.h"
#include "client/cpp/scene_messages.h"

namespace kiln {
namespace {

const Array* FindArray(const std::vector<Array>& arrays, std::string_view name) {
  const auto found = std::ranges::find(arrays, name, &Array::name);
  return found != arrays.end() ? &*found : nullptr;
}

std::vector<Array> AdoptArrays(const Handle& sensor,
                               const google::protobuf::RepeatedPtrField<v1::Array>& arrays) {
  std::vector<Array> adopted;
  adopted.reserve(arrays.size());
  for (const v1::Array& array : arrays) adopted.push_back(AdoptArray(sensor.connection(), array));
  return adopted;
}

}  // namespace

absl::StatusOr<Array> Frame::Find(std::string_view name) const {
  KILN_RETURN_IF_ERROR(claim_->CheckCurrent());
  const SensorState& sensor = claim_->sensor();
  if (const Array* output = FindArray(sensor.outputs, name)) return *output;
  if (const Array* fact = FindArray(sensor.facts, name)) return *fact;
  const auto append_name = [](std::string* text, const Array& array) { text->append(array.name); };
  return NotFound("the frame has no output {}; its sensor draws: {}", Quoted(name),
                  absl::StrJoin(sensor.outputs, ", ", append_name));
}

absl::StatusOr<Stream> Frame::stream() const {
  KILN_RETURN_IF_ERROR(claim_->CheckCurrent());
  const std::scoped_lock lock(claim_->sensor().mutex);
  return claim_->sensor().stream;
}

absl::StatusOr<View> Frame::Export(std::string_view name) const {
  KILN_ASSIGN_OR_RETURN(const Array array, Find(name));
  return array.buffer.Export();
}

absl::StatusOr<Completion> Frame::Wait() const {
  KILN_ASSIGN_OR_RETURN(const Ticket ticket, claim_->ticket());
  return ticket.Wait();
}

absl::StatusOr<bool> Frame::Done() const {
  KILN_ASSIGN_OR_RETURN(const Ticket ticket, claim_->ticket());
  return ticket.Done();
}

Sensor::Sensor(const SharedHandle& handle, const v1::SensorArrays& arrays)
    : state_(std::make_shared<SensorState>(handle, AdoptArrays(*handle, arrays.outputs()),
                                           AdoptArrays(*handle, arrays.facts()),
                                           AdoptArrays(*handle, arrays.settings()))) {}

uint64_t Sensor::handle() const { return state_->handle->value(); }

const std::vector<Array>& Sensor::outputs() const { return state_->outputs; }

const std::vector<Array>& Sensor::facts() const { return state_->facts; }

const std::vector<Array>& Sensor::settings() const { return state_->settings; }

const Buffer* Sensor::FindSetting(std::string_view name) const {
  const Array* setting = FindArray(state_->settings, name);
  return setting != nullptr ? &setting->buffer : nullptr;
}

absl::StatusOr<Frame> Sensor::Render(const SubmitOptions& options) const {
  return Submit(nullptr, options);
}

absl::StatusOr<Frame> Sensor::RenderWorlds(const Buffer& mask, const SubmitOptions& options) const {
  return Submit(&mask, options);
}

absl::StatusOr<Frame> Sensor::RenderWorlds(std::span<const uint32_t> worlds,
                                           const SubmitOptions& options) const {
  Connection& connection = *state_->handle->connection();
  KILN_RETURN_IF_ERROR(connection.CheckNotCapturing("a render of listed worlds, unlike a mask,"));
  std::vector<std::byte> bytes(mounts().size_bytes() / sizeof(Pose));
  for (const uint32_t world : worlds) {
    if (world >= bytes.size()) {
      return OutOfRange("the sensor has no world {}; its last is {}", world, bytes.size() - 1);
    }
    bytes[world] = std::byte{1};
  }
  KILN_ASSIGN_OR_RETURN(const Buffer mask,
                        Buffer::Holding(connection, bytes, "worlds", options.stream));
  return Submit(&mask, options);
}

absl::StatusOr<Frame> Sensor::Submit(const Buffer* mask, const SubmitOptions& options) const {
  Connection& connection = *state_->handle->connection();
  auto claim = std::make_shared<const FrameClaim>(state_);
  Effects effects = {.claims = {claim}};
  v1::Command command;
  command.mutable_render()->set_sensor(handle());
  if (mask != nullptr) {
    command.mutable_render()->set_mask(mask->handle());
    connection.NoteUse(effects, mask->handle(), {.reads = true});
  }
  KILN_RETURN_IF_ERROR(connection.Submit(std::move(command), options, effects).status());
  return Frame(std::move(claim));
}

}  // namespace kiln
