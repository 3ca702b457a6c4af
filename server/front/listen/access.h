// Who may call the daemon.

#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <sys/types.h>

#include "base/status.h"
#include "server/front/config/options.h"
#include "server/front/supervise/caller.h"

namespace kiln::front {

// Whoever calls on a Unix socket.
struct LocalUser {
  uid_t id = 0;
  // Its number, if it has no name.
  std::string name;

  TenantId Tenant() const;

  auto operator<=>(const LocalUser&) const = default;
};

enum class Role : uint8_t { kClient, kOperator };

// What the gRPC call of a caller over TCP shows of it.
struct RemoteCaller {
  std::string peer;
  // Of its certificate.
  std::string common_name;
  Credential credential;
};

// The daemon's secrets, and its rules for them. Thread-safe.
class Access {
 public:
  // In PEM.
  struct Tls {
    std::string certificate;
    std::string key;
    // If there is one, every client needs a certificate that it has signed.
    std::string client_ca;

    bool operator==(const Tls&) const = default;
  };

  // Reads the files. Fails if an address to `listen` on would be open to more than was meant.
  // `owner` is the daemon's own user, whose tenant also has the callers that no name tells apart.
  static absl::StatusOr<std::unique_ptr<Access>> Create(const AccessOptions& options,
                                                        std::span<const std::string> listen,
                                                        const LocalUser& owner = {});
  // Reads the tokens and certificates again, from the files that `options` now name. If that fails,
  // nothing changes.
  absl::Status Reload(const AccessOptions& options);

  // Whose members may use the Unix sockets.
  std::optional<gid_t> group() const { return group_; }
  std::optional<Tls> tls() const { return secrets()->tls; }
  const TenantId& home() const { return home_; }
  bool admits_several_tenants() const { return admits_several_tenants_; }

  // Judges a call that the socket's permissions or TLS have let through. `user` made it on a Unix
  // socket, and is absent over TCP. `token` is what it offers.
  absl::Status Admit(Role role, std::optional<uid_t> user, std::string_view token) const;
  // These are for whoever was admitted.
  Caller CallerOf(const LocalUser& user, std::string_view token = "") const;
  Caller CallerOf(RemoteCaller remote) const;
  // Whether it would be admitted now, as the same tenant. TLS checks a certificate only once for a
  // connection, so this checks that too.
  bool StillAdmits(const Caller& caller) const;

 private:
  struct Token {
    // Empty for the one that has none.
    std::string name;
    std::string secret;
  };

  struct Secrets {
    static absl::StatusOr<Secrets> Read(const AccessOptions& options);

    // Null if it is none of `tokens`.
    const Token* Find(std::string_view offered) const;
    bool has_named_token() const;
    bool has_client_ca() const { return tls && !tls->client_ca.empty(); }

    std::vector<Token> tokens;
    std::string operator_token;
    std::optional<Tls> tls;
  };

  Access() = default;

  std::shared_ptr<const Secrets> secrets() const;
  absl::Status Adopt(Secrets secrets);
  absl::Status CheckAddress(const Secrets& secrets, const std::string& address) const;

  bool admits_several_tenants_ = false;
  bool insecure_ = false;
  std::optional<gid_t> group_;
  std::vector<std::string> listen_;
  TenantId home_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Secrets> secrets_;
};

}  // namespace kiln::front
