#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <utility>

#include <unistd.h>

#include "backends/registry.h"
#include "base/text.h"
#include "client/cpp/internal/connection.h"
#include "client/cpp/session.h"
#include "client/cpp/transport/unavailable.h"
#include "wire/address.h"

namespace kiln {
namespace {

constexpr uint32_t kMaxStagingBuffers = 256;
constexpr uint64_t kLeastStagingBufferBytes = 4 << 10;

absl::Status Check(const StagingOptions& staging) {
  if (staging.buffers > kMaxStagingBuffers) {
    return InvalidArgument("{} staging buffers exceed the limit of {}", staging.buffers,
                           kMaxStagingBuffers);
  }
  if (staging.buffer_bytes < kLeastStagingBufferBytes) {
    return InvalidArgument("a staging buffer of {} bytes is under the least, {}",
                           staging.buffer_bytes, kLeastStagingBufferBytes);
  }
  return absl::OkStatus();
}

bool IsOnThisMachine(const std::string& address) {
  std::array<char, HOST_NAME_MAX + 1> own_name = {};
  gethostname(own_name.data(), own_name.size());
  return UnixSocketPath(address) || IsLoopback(address) ||
         address.substr(0, address.rfind(':')) == own_name.data();
}

absl::StatusOr<v1::OpenSessionRequest> RequestFor(const ConnectOptions& options,
                                                  const std::string& address) {
  KILN_RETURN_IF_ERROR(CheckText("the adapter's name", options.adapter));
  KILN_RETURN_IF_ERROR(CheckText("the session's name", options.name));
  v1::OpenSessionRequest request;
  request.set_adapter(options.adapter);
  request.set_name(options.name);
  request.set_isolated(options.isolated);
  request.set_priority(static_cast<v1::Priority>(options.priority));
  if (!IsOnThisMachine(address)) return request;
  // The daemon works out what these mean, so that no driver is loaded here.
  auto& environment = *request.mutable_client_devices()->mutable_environment();
  for (const char* name : backends::VisibilityVariables()) {
    const char* value = std::getenv(name);
    if (value == nullptr) continue;
    KILN_RETURN_IF_ERROR(CheckText(name, value));
    environment[name] = value;
  }
  return request;
}

}  // namespace

absl::StatusOr<Session> Connect(const ConnectOptions& options) {
  KILN_RETURN_IF_ERROR(Check(options.staging));
  KILN_ASSIGN_OR_RETURN(const std::string address, ResolveAddress(options.address));
  KILN_ASSIGN_OR_RETURN(const v1::OpenSessionRequest request, RequestFor(options, address));
  InterruptCheck check_interrupt =
      options.check_interrupt ? options.check_interrupt : absl::OkStatus;
  std::optional<OpenedTransport> opened;
  if (options.shared_memory) {
    KILN_ASSIGN_OR_RETURN(opened, OpenChannelTransport(address, request, check_interrupt));
    if (!opened) KILN_RETURN_IF_ERROR(CheckNotAbsent(address));
  }
  if (!opened) {
    KILN_ASSIGN_OR_RETURN(
        opened, OpenGrpcTransport(address, options.credentials, request, check_interrupt));
  }
  // A daemon from before there were tenants names none, and has ignored the wish.
  if (options.isolated && opened->session.tenant().empty()) {
    return Unimplemented("the daemon at {} is too old to isolate a session", address);
  }
  if (const std::string& warning = opened->session.warning(); !warning.empty()) {
    if (options.on_warning) {
      options.on_warning(warning);
    } else {
      std::fputs(Format("kiln: {}\n", Printable(warning)).c_str(), stderr);
    }
  }
  return Session(std::make_shared<Connection>(*std::move(opened), std::move(check_interrupt),
                                              options.staging, options.on_print));
}

}  // namespace kiln
