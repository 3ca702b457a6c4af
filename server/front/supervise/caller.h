#pragma once

#include <cstdint>
#include <string>

namespace kiln::front {

// A Unix user, a certificate's name or a named token.
struct TenantId {
  // Tells it from all others, and can name a folder.
  std::string key;
  // As in v1::TenantLoad.
  std::string name;
};

// What a caller over TCP has shown. Either may be empty.
struct Credential {
  std::string token;
  // In PEM: its own, and any that lie between that and the authority's.
  std::string certificates;
};

// Whoever makes a call, as in v1::SessionSummary.
struct Caller {
  // Whether it may see what belongs to a tenant.
  bool Sees(const TenantId& owner) const { return is_operator || tenant.key == owner.key; }

  std::string user;
  uint32_t process = 0;
  // Empty on a Unix socket.
  std::string peer;
  // What the caller has proved to be. Sessions share assets only if this is the same.
  std::string identity;
  TenantId tenant;
  bool is_operator = false;
  Credential credential;
};

}  // namespace kiln::front
