#include "client/cpp/camera.h"

#include <absl/strings/str_join.h>

#include "base/text.h"
#include "client/cpp/connection.h"
#include "client/cpp/frame_claim.h"

namespace kiln {

absl::StatusOr<Output> Frame::Find(std::string_view name) const {
  KILN_RETURN_IF_ERROR(claim_->CheckCurrent());
  std::vector<std::string_view> names;
  for (const Output& output : claim_->sensor().outputs) {
    if (output.name == name) return output;
    names.push_back(output.name);
  }
  return NotFound("the frame has no output {}; its sensor draws: {}", Quoted(name),
                  absl::StrJoin(names, ", "));
}

absl::StatusOr<Stream> Frame::stream() const {
  KILN_RETURN_IF_ERROR(claim_->CheckCurrent());
  const std::scoped_lock lock(claim_->sensor().mutex);
  return claim_->sensor().stream;
}

absl::StatusOr<View> Frame::Export(std::string_view name) const {
  KILN_ASSIGN_OR_RETURN(const Output output, Find(name));
  return output.buffer.Export();
}

absl::StatusOr<Completion> Frame::Wait() const {
  KILN_ASSIGN_OR_RETURN(const Ticket ticket, claim_->ticket());
  return ticket.Wait();
}

absl::StatusOr<bool> Frame::Done() const {
  KILN_ASSIGN_OR_RETURN(const Ticket ticket, claim_->ticket());
  return ticket.Done();
}

Camera::Camera(SharedHandle handle, std::vector<Output> outputs, Intrinsics intrinsics)
    : state_(std::make_shared<SensorState>(std::move(handle), std::move(outputs))),
      intrinsics_(intrinsics) {}

uint64_t Camera::handle() const { return state_->handle->value(); }

const std::vector<Output>& Camera::outputs() const { return state_->outputs; }

absl::StatusOr<Frame> Camera::Render(const SubmitOptions& options) const {
  v1::Command command;
  command.mutable_render()->set_sensor(handle());
  auto claim = std::make_shared<const FrameClaim>(state_);
  KILN_RETURN_IF_ERROR(state_->handle->connection()
                           ->Submit(std::move(command), options, {.claims = {claim}})
                           .status());
  return Frame(std::move(claim));
}

}  // namespace kiln
