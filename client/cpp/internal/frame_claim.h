// How the client knows which frame a sensor's buffers hold.

#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "client/cpp/array.h"
#include "client/cpp/internal/connection.h"
#include "client/cpp/internal/export_pool.h"
#include "client/cpp/stream.h"

namespace kiln {

// Null if there is none.
inline const Array* FindArray(const std::vector<Array>& arrays, std::string_view name) {
  const auto found = std::ranges::find(arrays, name, &Array::name);
  return found != arrays.end() ? &*found : nullptr;
}

// A frame's copy has one too, without a handle or settings.
struct SensorState {
  std::shared_ptr<Connection> connection;
  SharedHandle handle;
  std::vector<Array> outputs;
  std::vector<Array> facts;
  std::vector<Array> settings;
  std::optional<uint64_t> noise_seed;
  std::shared_ptr<ExportPool> exports = std::make_shared<ExportPool>();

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

  void NoteCaptured() const { is_captured_ = true; }
  bool is_captured() const { return is_captured_; }

  // These spare a request for each further output that is read.
  void NoteSucceeded(const Ticket& ticket) const { succeeded_ = ticket.number(); }
  bool HasSucceeded(const Ticket& ticket) const { return succeeded_ == ticket.number(); }

  absl::Status CheckCurrent() const {
    KILN_ASSIGN_OR_RETURN(const Ticket drawing, ticket());
    if (absl::Status loss =
            sensor_->connection->link().lost_tickets().CheckNotAmong(drawing.number());
        !loss.ok()) {
      return InContext("the frame was not finished", loss);
    }
    const std::scoped_lock lock(sensor_->mutex);
    if (sensor_->current == this) return absl::OkStatus();
    return FailedPrecondition(
        "the frame is stale: its sensor has rendered again since. frame.copy() keeps one");
  }

  absl::StatusOr<Ticket> ticket() const {
    KILN_RETURN_IF_ERROR(sensor_->connection->link().CheckNotForked());
    if (is_captured_) KILN_RETURN_IF_ERROR(sensor_->connection->AwaitEnqueued());
    const std::scoped_lock lock(sensor_->mutex);
    if (ticket_) return *ticket_;
    return FailedPrecondition("the frame was captured, and its graph has not been launched");
  }

 private:
  std::shared_ptr<SensorState> sensor_;
  mutable std::optional<Ticket> ticket_;
  mutable std::atomic<uint64_t> succeeded_ = 0;
  mutable std::atomic<bool> is_captured_ = false;
};

}  // namespace kiln
