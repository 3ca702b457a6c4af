#include "server/front/listen/access.h"

#include <algorithm>
#include <fstream>
#include <memory>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <grp.h>
#include <openssl/pem.h>
#include <openssl/x509.h>
#include <unistd.h>

#include "base/crypto.h"
#include "base/text.h"
#include "wire/address.h"

namespace kiln::front {
namespace {

constexpr size_t kLeastTokenBytes = 16;

std::string_view TokenIn(std::string_view authorization) {
  return absl::StripPrefix(authorization, "Bearer ");
}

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

absl::StatusOr<std::string> ReadToken(std::string_view flag, const std::string& path) {
  KILN_ASSIGN_OR_RETURN(std::string token, ReadNamedFile(flag, path));
  absl::StripAsciiWhitespace(&token);
  if (!path.empty() &&
      (token.size() < kLeastTokenBytes || !std::ranges::all_of(token, absl::ascii_isgraph))) {
    return InvalidArgument(
        "{}: {} must hold one word of at least {} ASCII characters, such as `openssl rand -hex 32` "
        "prints",
        flag, Quoted(path), kLeastTokenBytes);
  }
  return token;
}

absl::StatusOr<gid_t> FindGroup(const std::string& name) {
  if (const group* found = getgrnam(name.c_str())) return found->gr_gid;
  if (gid_t number = 0; absl::SimpleAtoi(name, &number)) return number;
  return NotFound("--group: there is no group {}", Quoted(name));
}

// Null if `pem` holds none.
template <typename Object>
auto ReadPem(const std::string& pem, Object* (*read)(BIO*, Object**, pem_password_cb*, void*),
             void (*release)(Object*)) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new_mem_buf(pem.c_str(), -1), BIO_free);
  std::string no_password;  // Without one, OpenSSL would ask at the terminal.
  return std::unique_ptr<Object, decltype(release)>(
      read(text.get(), nullptr, nullptr, no_password.data()), release);
}

}  // namespace

std::string LocalUser::Identity() const { return Format("user {}", id); }

absl::Status CheckTls(const Access::Tls& tls) {
  const auto certificate = ReadPem(tls.certificate, PEM_read_bio_X509, X509_free);
  if (!certificate) return InvalidArgument("--tls-certificate holds no certificate in PEM");
  const auto key = ReadPem(tls.key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (!key) return InvalidArgument("--tls-key holds no key in PEM, or one that needs a password");
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    return InvalidArgument("--tls-key is not the key of --tls-certificate");
  }
  if (!tls.client_ca.empty() && !ReadPem(tls.client_ca, PEM_read_bio_X509, X509_free)) {
    return InvalidArgument("--tls-client-ca holds no certificate in PEM");
  }
  return absl::OkStatus();
}

absl::StatusOr<Access> Access::Create(const AccessOptions& options,
                                      std::span<const std::string> listen) {
  Access access;
  access.insecure_ = options.insecure;
  if (!options.group.empty()) {
    KILN_ASSIGN_OR_RETURN(access.group_, FindGroup(options.group));
  }
  KILN_ASSIGN_OR_RETURN(access.token_, ReadToken("--token-file", options.token_file));
  KILN_ASSIGN_OR_RETURN(access.operator_token_,
                        ReadToken("--operator-token-file", options.operator_token_file));
  if (!access.token_.empty() && access.token_ == access.operator_token_) {
    return InvalidArgument(
        "--token-file and --operator-token-file hold the same token, which would make every client "
        "an operator");
  }
  if (options.tls_certificate_file.empty() != options.tls_key_file.empty() ||
      (options.tls_certificate_file.empty() && !options.tls_client_ca_file.empty())) {
    return InvalidArgument(
        "--tls-certificate and --tls-key need each other, and --tls-client-ca needs both");
  }
  if (!options.tls_certificate_file.empty()) {
    Tls& tls = access.tls_.emplace();
    KILN_ASSIGN_OR_RETURN(tls.certificate,
                          ReadNamedFile("--tls-certificate", options.tls_certificate_file));
    KILN_ASSIGN_OR_RETURN(tls.key, ReadNamedFile("--tls-key", options.tls_key_file));
    KILN_ASSIGN_OR_RETURN(tls.client_ca,
                          ReadNamedFile("--tls-client-ca", options.tls_client_ca_file));
  }
  for (const std::string& address : listen) KILN_RETURN_IF_ERROR(access.CheckAddress(address));
  return access;
}

absl::Status Access::CheckAddress(const std::string& address) const {
  if (insecure_ || UnixSocketPath(address)) return absl::OkStatus();
  if (token_.empty() && (!tls_ || tls_->client_ca.empty())) {
    return InvalidArgument(
        "listening on {} needs --token-file or --tls-client-ca, or else --insecure: whoever can "
        "call it can run code as this user",
        Quoted(address));
  }
  if (!tls_ && !IsLoopback(address)) {
    return InvalidArgument(
        "listening on {} needs --tls-certificate and --tls-key, or else --insecure: the token "
        "would cross the network in the clear",
        Quoted(address));
  }
  return absl::OkStatus();
}

absl::Status Access::Admit(Role role, std::optional<uid_t> user,
                           std::string_view authorization) const {
  const std::string_view offered = TokenIn(authorization);
  // These two could kill the daemon anyway.
  if (user == geteuid() || user == uid_t{0}) return absl::OkStatus();
  if (IsSecret(offered, operator_token_)) return absl::OkStatus();
  if (!user && !token_.empty() && !IsSecret(offered, token_)) {
    return absl::UnauthenticatedError(
        offered.empty() ? "this daemon needs a token: set KILN_TOKEN, or send the header "
                          "'authorization: Bearer TOKEN'"
                        : "that is not this daemon's token");
  }
  const bool open_to_all = !user && insecure_ && token_.empty() && operator_token_.empty();
  if (role == Role::kClient || open_to_all) return absl::OkStatus();
  return absl::PermissionDeniedError(
      "this call is for the daemon's own user on a Unix socket, and for whoever has the token in "
      "its --operator-token-file");
}

std::string Access::IdentityOf(std::string_view authorization, std::string_view certificate) const {
  // Any other token is the clients' one, or else none was needed.
  const bool is_operator = IsSecret(TokenIn(authorization), operator_token_);
  return Format("{} {}", is_operator ? "operator" : "client", Sha256(certificate));
}

}  // namespace kiln::front
