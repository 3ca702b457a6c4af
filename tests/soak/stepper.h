#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "client/cpp/kiln.h"

namespace kiln::soak {

// A controller's small step: it uploads a number, runs a kernel, and checks what it downloads.
class Stepper {
 public:
  static absl::StatusOr<Stepper> Create(const ConnectOptions& options) {
    KILN_ASSIGN_OR_RETURN(Session session, Connect(options));
    KILN_ASSIGN_OR_RETURN(Kernel kernel, session.Compile(R"(
      [shader("compute")] [numthreads(1, 1, 1)]
      void twice(RWStructuredBuffer<uint> value) { value[0] *= 2; })"));
    KILN_ASSIGN_OR_RETURN(Buffer value, session.CreateBuffer(4));
    Stepper stepper(std::move(session), std::move(kernel), std::move(value));
    KILN_RETURN_IF_ERROR(stepper.Step());
    return stepper;
  }

  absl::Status Step() {
    KILN_RETURN_IF_ERROR(value_.Write(std::vector{++steps_}));
    KILN_RETURN_IF_ERROR(session_.Dispatch(kernel_, {1}, {{"value", value_}}).status());
    KILN_ASSIGN_OR_RETURN(const auto result, value_.Read<uint32_t>());
    if (result.front() == 2 * steps_) return absl::OkStatus();
    return Internal("step {} gave {}", steps_, result.front());
  }

 private:
  Stepper(Session session, Kernel kernel, Buffer value)
      : session_(std::move(session)), kernel_(std::move(kernel)), value_(std::move(value)) {}

  Session session_;
  Kernel kernel_;
  Buffer value_;
  uint32_t steps_ = 0;
};

}  // namespace kiln::soak
