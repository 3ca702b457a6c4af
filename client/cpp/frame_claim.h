// How the client knows which frame a sensor's buffers hold. Not for users.

#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "client/cpp/array.h"
#include "client/cpp/connection.h"
#include "client/cpp/stream.h"

namespace kiln {

struct SensorState {
  SharedHandle handle;
  std::vector<Array> outputs;
  std::vector<Array> facts;
  std::vector<Array> settings;

  // Guards the rest, and each claim's ticket.
  std::mutex mutex;
  // Only ever compared, and only with a claim that has been current since it was made.
  const FrameClaim* current = nullptr;
  Stream stream;
};

// One call of Render. It owns the sensor's buffers from when it is submitted, which for a captured
// call is at each launch, until another is.
class FrameClaim {
 public:
  explicit FrameClaim(std::shared_ptr<SensorState> sensor) : sensor_(std::move(sensor)) {}

  SensorState& sensor() const { return *sensor_; }

  void MakeCurrent(const Ticket& ticket, const Stream& stream) const {
    Stream previous = stream;  // It may release a handle, which must not happen under the lock.
    const std::scoped_lock lock(sensor_->mutex);
    sensor_->current = this;
    std::swap(sensor_->stream, previous);
    ticket_ = ticket;
  }

  absl::Status CheckCurrent() const {
    KILN_RETURN_IF_ERROR(ticket().status());
    const std::scoped_lock lock(sensor_->mutex);
    if (sensor_->current == this) return absl::OkStatus();
    return FailedPrecondition("the frame is stale: its sensor has rendered again since");
  }

  absl::StatusOr<Ticket> ticket() const {
    KILN_RETURN_IF_ERROR(sensor_->handle->connection()->link().CheckNotForked());
    const std::scoped_lock lock(sensor_->mutex);
    if (ticket_) return *ticket_;
    return FailedPrecondition("the frame was captured, and its graph has not been launched");
  }

 private:
  std::shared_ptr<SensorState> sensor_;
  mutable std::optional<Ticket> ticket_;
};

}  // namespace kiln
