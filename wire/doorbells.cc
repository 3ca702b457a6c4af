#include "wire/doorbells.h"

#include <cstring>
#include <string>
#include <utility>

namespace kiln {

DoorbellMemory* DoorbellMemory::In(const Mapping& mapping) {
  if (mapping.size_bytes() != sizeof(DoorbellMemory)) return nullptr;
  return reinterpret_cast<DoorbellMemory*>(mapping.data());
}

void DoorbellMemory::PostFailure(const absl::Status& failure) {
  if (failures == 0) {
    failure_code = std::to_underlying(failure.code());
    failure_message[failure.message().copy(failure_message.data(), failure_message.size() - 1)] = 0;
  }
  ++failures;
}

absl::Status DoorbellMemory::TakeFailure() {
  if (failures == 0) return absl::OkStatus();
  const absl::Status first(
      static_cast<absl::StatusCode>(failure_code),
      {failure_message.data(), strnlen(failure_message.data(), failure_message.size())});
  const uint32_t others = failures.exchange(0) - 1;
  const std::string more = others != 0 ? Format(", and {} more after it", others) : "";
  return InContext(Format("an enqueued launch failed{}", more), first);
}

}  // namespace kiln
