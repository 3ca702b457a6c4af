#include "client/cpp/transport/unavailable.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <initializer_list>
#include <optional>

#include <fcntl.h>
#include <grp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "base/unique_fd.h"
#include "wire/address.h"

namespace kiln {
namespace {

std::string GroupName(gid_t id) {
  group entry = {};
  group* found = nullptr;
  std::array<char, 16384> strings;
  getgrgid_r(id, &entry, strings.data(), strings.size(), &found);
  return found != nullptr ? Quoted(found->gr_name) : std::to_string(id);
}

// Nothing unless permissions keep this process from the socket.
std::optional<std::string> WhatBars(std::filesystem::path socket) {
  if (faccessat(AT_FDCWD, socket.c_str(), W_OK, AT_EACCESS) == 0 || errno != EACCES) return {};
  // The last part of the path that can be seen is the one that is closed.
  struct stat closed = {};
  while (stat(socket.c_str(), &closed) != 0 && socket.has_relative_path()) {
    socket = socket.parent_path();
  }
  if ((closed.st_mode & (S_ISDIR(closed.st_mode) ? S_IXGRP : S_IWGRP)) == 0) {
    return Format("{} is for user {} alone; kilnd admits others with --group",
                  Quoted(socket.native()), closed.st_uid);
  }
  return Format("{} is for the group {}, which this process is not in; join it, and log in again",
                Quoted(socket.native()), GroupName(closed.st_gid));
}

std::string NoDaemonAt(const std::string& address) {
  return Format("no kilnd serves {}", Quoted(address));
}

}  // namespace

absl::Status CheckNotAbsent(const std::string& address) {
  const std::optional<std::filesystem::path> path = UnixSocketPath(address);
  if (!path) return absl::OkStatus();
  const absl::StatusOr<sockaddr_un> target = SocketAddress(*path);
  const UniqueFd probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const bool absent =
      target.ok() &&
      connect(probe.get(), reinterpret_cast<const sockaddr*>(&*target), sizeof *target) != 0 &&
      (errno == ENOENT || errno == ECONNREFUSED);
  return absent ? absl::UnavailableError(NoDaemonAt(address)) : absl::OkStatus();
}

// gRPC gives every failure to connect one code, and tells them apart only in its words.
absl::Status ExplainUnavailable(const Route& route, std::string_view message) {
  const auto says = [&](std::initializer_list<std::string_view> phrases) {
    return std::ranges::any_of(phrases, [&](auto phrase) { return message.contains(phrase); });
  };
  const auto because = [&](std::string_view cause) {
    return Unavailable("{} ({})", cause, message);
  };
  const std::string address = Quoted(route.address);
  const std::optional<std::filesystem::path> socket = UnixSocketPath(route.address);

  if (says({"errors resolving", "DNS resolution", "address lookup"})) {
    return because(Format("the host of {} cannot be found", address));
  }
  // Either the daemon answered, or its connection broke.
  if (!says({"failed to connect"})) return Unavailable("kilnd at {}: {}", address, message);
  if (const auto bar = socket.and_then(WhatBars)) {
    return Unavailable("permission to use {} is denied: {}", address, *bar);
  }
  if (socket || says({"refused"})) return because(NoDaemonAt(route.address));
  if (says({"verification", "VERIFY_FAILED", "WRONG_VERSION"}) ||
      (route.has_tls && says({"andshake failed"}))) {
    return because(Format(
        "TLS with {} failed: its daemon must have a certificate for that host, signed by tls_ca "
        "($KILN_TLS_CA)",
        address));
  }
  if (!says({"closed", "reset", "nd of TCP stream", "Broken pipe"})) {
    return because(Format("{} cannot be reached", address));
  }
  return because(
      Format("{} took the connection and closed it: {}", address,
             !route.has_tls ? "a daemon with TLS needs tls_ca ($KILN_TLS_CA)"
             : route.has_certificate
                 ? "its daemon may have no TLS, or not accept this client's tls_certificate"
                 : "its daemon may have no TLS, or need tls_certificate and tls_key "
                   "($KILN_TLS_CERTIFICATE, $KILN_TLS_KEY)"));
}

}  // namespace kiln
