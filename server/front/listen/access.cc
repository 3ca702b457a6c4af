#include "server/front/listen/access.h"

#include <algorithm>
#include <fstream>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <grp.h>
#include <unistd.h>

#include "base/crypto.h"
#include "base/text.h"
#include "server/front/listen/certificates.h"
#include "wire/address.h"

namespace kiln::front {
namespace {

constexpr size_t kLeastTokenBytes = 16;
constexpr size_t kMostTokenNameBytes = 64;

// Empty only if `path` is.
absl::StatusOr<std::string> ReadNamedFile(std::string_view flag, const std::string& path) {
  if (path.empty()) return "";
  std::ifstream file(path);
  if (!file) return SystemError("{}: cannot read {}", flag, Quoted(path));
  std::string text;
  std::getline(file, text, '\0');
  if (text.empty()) return InvalidArgument("{}: {} holds nothing", flag, Quoted(path));
  return text;
}

bool IsToken(std::string_view word) {
  return word.size() >= kLeastTokenBytes && std::ranges::all_of(word, absl::ascii_isgraph);
}

bool IsTokenName(std::string_view word) {
  return word.size() <= kMostTokenNameBytes && std::ranges::all_of(word, [](char letter) {
           return absl::ascii_isalnum(letter) || letter == '-' || letter == '_' || letter == '.';
         });
}

absl::Status NoToken(std::string_view flag, const std::string& path, std::string_view more = "") {
  return InvalidArgument(
      "{}: {} must hold one word of at least {} ASCII characters, such as `openssl rand -hex 32` "
      "prints{}",
      flag, Quoted(path), kLeastTokenBytes, more);
}

absl::StatusOr<gid_t> FindGroup(const std::string& name) {
  if (const group* found = getgrnam(name.c_str())) return found->gr_gid;
  if (gid_t number = 0; absl::SimpleAtoi(name, &number)) return number;
  return NotFound("--group: there is no group {}", Quoted(name));
}

}  // namespace

TenantId LocalUser::Tenant() const { return {Format("user-{}", id), "user:" + name}; }

absl::StatusOr<Access::Secrets> Access::Secrets::Read(const AccessOptions& options) {
  Secrets secrets;
  KILN_ASSIGN_OR_RETURN(const std::string tokens,
                        ReadNamedFile("--token-file", options.token_file));
  for (int number = 0; const std::string_view line : absl::StrSplit(tokens, '\n')) {
    ++number;
    const std::vector<std::string> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    // A token may start with the sign too.
    if (words.empty() || words.front() == "#") continue;
    const Token token = {words.size() > 1 ? words.front() : "", words.back()};
    // The line itself must not reach the log.
    if (words.size() > 2 || !IsTokenName(token.name) || !IsToken(token.secret) ||
        secrets.Find(token.secret) != nullptr) {
      return NoToken("--token-file", options.token_file,
                     Format("; or a different one on each line, after a name of letters, digits "
                            "and -_. (see line {})",
                            number));
    }
    secrets.tokens.push_back(token);
  }
  if (!tokens.empty() && secrets.tokens.empty()) return NoToken("--token-file", options.token_file);

  KILN_ASSIGN_OR_RETURN(secrets.operator_token,
                        ReadNamedFile("--operator-token-file", options.operator_token_file));
  absl::StripAsciiWhitespace(&secrets.operator_token);
  if (!options.operator_token_file.empty() && !IsToken(secrets.operator_token)) {
    return NoToken("--operator-token-file", options.operator_token_file);
  }
  if (secrets.Find(secrets.operator_token) != nullptr) {
    return InvalidArgument(
        "--token-file and --operator-token-file hold the same token, which would make a client an "
        "operator");
  }

  if (options.tls_certificate_file.empty() != options.tls_key_file.empty() ||
      (options.tls_certificate_file.empty() && !options.tls_client_ca_file.empty())) {
    return InvalidArgument(
        "--tls-certificate and --tls-key need each other, and --tls-client-ca needs both");
  }
  if (!options.tls_certificate_file.empty()) {
    Tls& tls = secrets.tls.emplace();
    KILN_ASSIGN_OR_RETURN(tls.certificate,
                          ReadNamedFile("--tls-certificate", options.tls_certificate_file));
    KILN_ASSIGN_OR_RETURN(tls.key, ReadNamedFile("--tls-key", options.tls_key_file));
    KILN_ASSIGN_OR_RETURN(tls.client_ca,
                          ReadNamedFile("--tls-client-ca", options.tls_client_ca_file));
  }
  return secrets;
}

const Access::Token* Access::Secrets::Find(std::string_view offered) const {
  const auto found = std::ranges::find_if(
      tokens, [&](const Token& each) { return IsSecret(offered, each.secret); });
  return found != tokens.end() ? &*found : nullptr;
}

absl::StatusOr<std::unique_ptr<Access>> Access::Create(const AccessOptions& options,
                                                       std::span<const std::string> listen,
                                                       const LocalUser& owner) {
  std::unique_ptr<Access> access(new Access());
  access->insecure_ = options.insecure;
  access->listen_.assign_range(listen);
  access->home_ = owner.Tenant();
  if (!options.group.empty()) {
    KILN_ASSIGN_OR_RETURN(access->group_, FindGroup(options.group));
  }
  KILN_ASSIGN_OR_RETURN(Secrets secrets, Secrets::Read(options));
  access->admits_several_tenants_ =
      access->group_ || secrets.has_client_ca() || secrets.has_named_token();
  KILN_RETURN_IF_ERROR(access->Adopt(std::move(secrets)));
  return access;
}

absl::Status Access::Reload(const AccessOptions& options) {
  KILN_ASSIGN_OR_RETURN(Secrets next, Secrets::Read(options));
  const std::shared_ptr<const Secrets> last = secrets();
  if (next.tls.has_value() != last->tls.has_value() ||
      next.has_client_ca() != last->has_client_ca()) {
    return FailedPrecondition(
        "only a new daemon can turn --tls-certificate or --tls-client-ca on or off");
  }
  // The one worker of such a daemon may be unconfined.
  if (next.has_named_token() && !admits_several_tenants_) {
    return FailedPrecondition(
        "this daemon started with one tenant, so only a new one can take named tokens");
  }
  if (next.tls) KILN_RETURN_IF_ERROR(CheckTls(*next.tls));
  return Adopt(std::move(next));
}

absl::Status Access::Adopt(Secrets secrets) {
  for (const std::string& address : listen_) KILN_RETURN_IF_ERROR(CheckAddress(secrets, address));
  const std::scoped_lock lock(mutex_);
  secrets_ = std::make_shared<const Secrets>(std::move(secrets));
  return absl::OkStatus();
}

std::shared_ptr<const Access::Secrets> Access::secrets() const {
  const std::scoped_lock lock(mutex_);
  return secrets_;
}

bool Access::Secrets::has_named_token() const {
  return std::ranges::any_of(tokens, [](const Token& token) { return !token.name.empty(); });
}

absl::Status Access::CheckAddress(const Secrets& secrets, const std::string& address) const {
  if (insecure_ || UnixSocketPath(address)) return absl::OkStatus();
  if (secrets.tokens.empty() && !secrets.has_client_ca()) {
    return InvalidArgument(
        "listening on {} needs --token-file or --tls-client-ca, or else --insecure: whoever can "
        "call it can run code as this user",
        Quoted(address));
  }
  if (!secrets.tls && !IsLoopback(address)) {
    return InvalidArgument(
        "listening on {} needs --tls-certificate and --tls-key, or else --insecure: the token "
        "would cross the network in the clear",
        Quoted(address));
  }
  return absl::OkStatus();
}

absl::Status Access::Admit(Role role, std::optional<uid_t> user, std::string_view token) const {
  const std::shared_ptr<const Secrets> now = secrets();
  // These two could kill the daemon anyway.
  if (user == geteuid() || user == uid_t{0}) return absl::OkStatus();
  if (IsSecret(token, now->operator_token)) return absl::OkStatus();
  if (!user && !now->tokens.empty() && now->Find(token) == nullptr) {
    return absl::UnauthenticatedError(
        token.empty() ? "this daemon needs a token: set KILN_TOKEN, or send the header "
                        "'authorization: Bearer TOKEN'"
                      : "that is not this daemon's token");
  }
  const bool open_to_all = !user && insecure_ && now->tokens.empty() && now->operator_token.empty();
  if (role == Role::kClient || open_to_all) return absl::OkStatus();
  return absl::PermissionDeniedError(
      "this call is for the daemon's own user on a Unix socket, and for whoever has the token in "
      "its --operator-token-file");
}

Caller Access::CallerOf(const LocalUser& user, std::string_view token) const {
  TenantId tenant = user.Tenant();
  if (tenant.key == home_.key) tenant = home_;
  return {.user = user.name,
          .identity = tenant.key,
          .tenant = tenant,
          .is_operator = Admit(Role::kOperator, user.id, token).ok()};
}

Caller Access::CallerOf(RemoteCaller remote) const {
  const auto& [offered, certificates] = remote.credential;
  const std::shared_ptr<const Secrets> now = secrets();
  Caller caller = {.user = absl::CEscape(remote.common_name),
                   .peer = std::move(remote.peer),
                   .tenant = home_,
                   .is_operator = Admit(Role::kOperator, std::nullopt, offered).ok()};
  if (const Token* token = now->Find(offered); token != nullptr && !token->name.empty()) {
    caller.tenant = {"token-" + token->name, "token:" + token->name};
  } else if (!certificates.empty()) {
    constexpr size_t kDigits = 32;
    const std::string digest =
        Sha256(caller.user.empty() ? certificates : caller.user).substr(0, kDigits);
    caller.tenant = {"certificate-" + digest,
                     "certificate:" + (caller.user.empty() ? digest : caller.user)};
  }
  caller.identity = Format("{} {}", IsSecret(offered, now->operator_token) ? "operator" : "client",
                           Sha256(certificates));
  caller.credential = std::move(remote.credential);
  return caller;
}

bool Access::StillAdmits(const Caller& caller) const {
  if (caller.peer.empty()) return true;
  const auto& [token, certificates] = caller.credential;
  const std::shared_ptr<const Secrets> now = secrets();
  const Token* found = now->Find(token);
  const std::string_view name = found != nullptr ? std::string_view(found->name) : "";
  const bool is_same_tenant = name.empty() ? !caller.tenant.key.starts_with("token-")
                                           : caller.tenant.key == Format("token-{}", name);
  return is_same_tenant && Admit(Role::kClient, std::nullopt, token).ok() &&
         (!now->has_client_ca() || IsSignedBy(now->tls->client_ca, certificates));
}

}  // namespace kiln::front
