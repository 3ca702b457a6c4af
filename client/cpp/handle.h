#pragma once

#include <cstdint>
#include <memory>
#include <utility>

namespace kiln {

class Connection;

// Owns one of a session's handles, and releases it.
class Handle {
 public:
  Handle(std::shared_ptr<Connection> connection, uint64_t value)
      : connection_(std::move(connection)), value_(value) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  const std::shared_ptr<Connection>& connection() const { return connection_; }
  uint64_t value() const { return value_; }

 private:
  std::shared_ptr<Connection> connection_;
  uint64_t value_;
};

using SharedHandle = std::shared_ptr<const Handle>;

}  // namespace kiln
