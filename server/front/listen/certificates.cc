#include "server/front/listen/certificates.h"

#include <memory>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

namespace kiln::front {
namespace {

// Null if `pem` holds none.
template <typename Object>
auto ReadPem(const std::string& pem, Object* (*read)(BIO*, Object**, pem_password_cb*, void*),
             void (*release)(Object*)) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new_mem_buf(pem.c_str(), -1), BIO_free);
  std::string no_password;  // Without one, OpenSSL would ask at the terminal.
  return std::unique_ptr<Object, decltype(release)>(
      read(text.get(), nullptr, nullptr, no_password.data()), release);
}

struct FreeCertificates {
  void operator()(STACK_OF(X509) * all) const { sk_X509_pop_free(all, X509_free); }
};

std::unique_ptr<STACK_OF(X509), FreeCertificates> ReadCertificates(const std::string& pem) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new_mem_buf(pem.c_str(), -1), BIO_free);
  std::unique_ptr<STACK_OF(X509), FreeCertificates> all(sk_X509_new_null());
  while (X509* next = PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr))
    sk_X509_push(all.get(), next);
  ERR_clear_error();  // Reading ends with one, which gRPC would find on this thread.
  return all;
}

}  // namespace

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

bool IsSignedBy(const std::string& authorities, const std::string& chain) {
  const auto trusted = ReadCertificates(authorities);
  const auto shown = ReadCertificates(chain);
  const std::unique_ptr<X509_STORE_CTX, decltype(&X509_STORE_CTX_free)> check(X509_STORE_CTX_new(),
                                                                              X509_STORE_CTX_free);
  if (sk_X509_num(shown.get()) < 1 ||
      X509_STORE_CTX_init(check.get(), nullptr, sk_X509_value(shown.get(), 0), shown.get()) != 1) {
    return false;
  }
  X509_STORE_CTX_set0_trusted_stack(check.get(), trusted.get());
  X509_STORE_CTX_set_flags(check.get(), X509_V_FLAG_NO_CHECK_TIME);
  return X509_verify_cert(check.get()) == 1;
}

}  // namespace kiln::front
