// Who may call the daemon.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <sys/types.h>

#include "base/status.h"
#include "server/front/config/options.h"

namespace kiln::front {

// Whoever calls on a Unix socket.
struct LocalUser {
  uid_t id = 0;
  // Its number, if it has no name.
  std::string name;

  // See Caller::identity.
  std::string Identity() const;

  auto operator<=>(const LocalUser&) const = default;
};

enum class Role : uint8_t { kClient, kOperator };

// The daemon's secrets, and its rules for them. Thread-safe.
class Access {
 public:
  // In PEM.
  struct Tls {
    std::string certificate;
    std::string key;
    // If there is one, every client needs a certificate that it has signed.
    std::string client_ca;
  };

  // Reads the files. Fails if an address to `listen` on would be open to more than was meant.
  static absl::StatusOr<Access> Create(const AccessOptions& options,
                                       std::span<const std::string> listen);

  // Whose members may use the Unix sockets.
  std::optional<gid_t> group() const { return group_; }
  const std::optional<Tls>& tls() const { return tls_; }

  // Judges a call that the socket's permissions or TLS have let through. `user` made it on a Unix
  // socket, and is absent over TCP. `authorization` is its header of that name.
  absl::Status Admit(Role role, std::optional<uid_t> user, std::string_view authorization) const;
  // The Caller::identity of whoever was admitted over TCP. `certificate` may be empty.
  std::string IdentityOf(std::string_view authorization, std::string_view certificate) const;

 private:
  absl::Status CheckAddress(const std::string& address) const;

  bool insecure_ = false;
  std::optional<gid_t> group_;
  std::string token_;
  std::string operator_token_;
  std::optional<Tls> tls_;
};

// Names the flag whose file is wrong. gRPC would notice only as it takes its ports, which for a
// standby is after the old daemon has given them up.
absl::Status CheckTls(const Access::Tls& tls);

}  // namespace kiln::front
