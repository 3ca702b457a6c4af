// Catch2 assertions on absl::Status and absl::StatusOr.

#pragma once

#include <initializer_list>
#include <string_view>
#include <utility>

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <catch2/catch_test_macros.hpp>

namespace kiln::testing {

// Ends the test case unless `status` is OK.
inline void Ok(const absl::Status& status) {
  if (!status.ok()) FAIL(status.ToString());
}

// Returns the value, or ends the test case.
template <typename T>
T Ok(absl::StatusOr<T> result) {
  Ok(result.status());
  return *std::move(result);
}

// Checks that `status` has `code`, and that its message holds each of `facts`.
inline void CheckFails(const absl::Status& status, absl::StatusCode code,
                       std::initializer_list<std::string_view> facts = {}) {
  INFO(status.ToString());
  CHECK(status.code() == code);
  for (const std::string_view fact : facts) {
    CAPTURE(fact);
    CHECK(status.message().contains(fact));
  }
}

template <typename T>
void CheckFails(const absl::StatusOr<T>& result, absl::StatusCode code,
                std::initializer_list<std::string_view> facts = {}) {
  CheckFails(result.status(), code, facts);
}

}  // namespace kiln::testing
