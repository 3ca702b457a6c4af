// Parts that several of the renderer's requests and replies have.

#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/cpp/array.h"
#include "client/cpp/internal/connection.h"
#include "client/cpp/internal/frame_claim.h"
#include "client/cpp/sensor.h"
#include "client/cpp/shared_asset.h"
#include "kiln/v1/sensor.pb.h"
#include "proto/wire_limits.h"

namespace kiln {

// Takes over the buffer's handle.
inline Array AdoptArray(const std::shared_ptr<Connection>& connection, const v1::Array& array) {
  // A dtype that only a later release knows counts as bytes.
  SharedArrayType type =
      ArrayType::Create(array.dtype(), array.shape(), array.size_bytes()).value_or(nullptr);
  return {.name = array.name(),
          .buffer = Buffer(connection->Adopt(array.buffer()), array.size_bytes(), array.name())
                        .As(std::move(type)),
          .shape = {array.shape().begin(), array.shape().end()},
          .dtype = array.dtype()};
}

// Takes over `handle`, and those in a sensor's response.
std::shared_ptr<SensorState> AdoptSensor(const std::shared_ptr<Connection>& connection,
                                         uint64_t handle, const auto& response) {
  const auto adopt = [&](const auto& arrays) {
    std::vector<Array> adopted;
    for (const v1::Array& array : arrays) adopted.push_back(AdoptArray(connection, array));
    return adopted;
  };
  const v1::SensorArrays& arrays = response.arrays();
  return std::make_shared<SensorState>(
      connection, connection->Adopt(handle), adopt(arrays.outputs()), adopt(arrays.facts()),
      adopt(arrays.settings()),
      response.has_noise_seed() ? std::optional(response.noise_seed()) : std::nullopt);
}

// An empty key would make an asset that is not shared.
inline absl::StatusOr<std::string> CheckKey(AssetKey key) {
  if (key.empty()) return InvalidArgument("a key has from 1 to {} bytes, not 0", kMaxKeyBytes);
  return std::string(reinterpret_cast<const char*>(key.data()), key.size());
}

// Keeps the buffers from which the daemon copies a new object's arrays, until Call has made it.
class Uploads {
 public:
  // `label` has to outlive this.
  Uploads(Connection& connection, std::string_view label)
      : connection_(connection), label_(label) {}

  // The handle of a buffer that holds `data`. After a failure, which Call then returns, it is 0.
  uint64_t Add(const PlainRange auto& data) {
    if (!status_.ok()) return 0;
    auto buffer = Buffer::Holding(connection_, std::as_bytes(std::span(data)), label_);
    status_ = buffer.status();
    return buffer.ok() ? buffers_.emplace_back(*std::move(buffer)).handle() : 0;
  }
  uint64_t AddIfAny(const PlainRange auto& data) { return data.empty() ? 0 : Add(data); }

  absl::StatusOr<v1::Reply> Call(v1::Request request) {
    KILN_RETURN_IF_ERROR(status_);
    return connection_.Call(std::move(request));
  }

 private:
  Connection& connection_;
  std::string_view label_;
  std::vector<Buffer> buffers_;
  absl::Status status_;
};

}  // namespace kiln
