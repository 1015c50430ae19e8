#include "net/certificate.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <fstream>
#include <system_error>

#include "net/tls.hpp"

namespace herdless::net {
namespace {

using Bio = std::unique_ptr<BIO, void (*)(BIO*)>;

std::string read_pem_file(const std::string& path, const std::string& what) {
  constexpr size_t largest = size_t{256} << 10U;
  std::ifstream file(path, std::ios::binary);
  std::string text(largest, '\0');
  file.read(text.data(), largest);
  if (file.good()) throw std::runtime_error("cannot use " + what + path + ": it is larger than 256 KiB");
  if (!file.eof()) throw std::system_error(errno, std::generic_category(), "cannot use " + what + path);
  return text.substr(0, static_cast<size_t>(file.gcount()));
}

Bio bio_over(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free_all};
}

// Without this, an encrypted key would wait for a passphrase on the terminal.
int no_passphrase(char*, int, int, void*) {
  return 0;
}

}  // namespace

Certificate::Texts Certificate::Texts::of(const Identity& files) {
  return {read_pem_file(files.cert, "the certificate "), read_pem_file(files.key, "the key ")};
}

Certificate::Certificate(const Identity& files, Texts texts)
    : texts_(std::move(texts)),
      leaf_(nullptr, X509_free),
      issuers_(sk_X509_new_null(), [](STACK_OF(X509) * all) { sk_X509_pop_free(all, X509_free); }),
      key_(nullptr, EVP_PKEY_free) {
  const auto require = [](bool holds, const std::string& what) {
    if (!holds) throw std::runtime_error("cannot use " + what + ": " + tls_error());
  };
  const Bio chain = bio_over(texts_.cert);
  leaf_.reset(PEM_read_bio_X509_AUX(chain.get(), nullptr, no_passphrase, nullptr));
  require(leaf_ && issuers_, "the certificate " + files.cert);
  while (X509* issuer = PEM_read_bio_X509(chain.get(), nullptr, no_passphrase, nullptr))
    sk_X509_push(issuers_.get(), issuer);
  require(ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE, "the chain in " + files.cert);
  ERR_clear_error();
  key_.reset(PEM_read_bio_PrivateKey(bio_over(texts_.key).get(), nullptr, no_passphrase, nullptr));
  require(key_ != nullptr, "the key " + files.key);
  require(X509_check_private_key(leaf_.get(), key_.get()) == 1,
          "the key " + files.key + " with " + files.cert);
  // OpenSSL refuses a weak key or digest only when it is offered.
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> trial(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  require(trial && offer_in(trial.get()), "the certificate " + files.cert);
}

std::chrono::sys_seconds Certificate::expires_at() const {
  std::tm end{};
  ASN1_TIME_to_tm(X509_get0_notAfter(leaf_.get()), &end);
  return std::chrono::sys_seconds(std::chrono::seconds(timegm(&end)));
}

bool Certificate::is_for(const char* host) const {
  return X509_check_host(leaf_.get(), host, 0, 0, nullptr) == 1;
}

bool Certificate::has_subject_of(const Certificate& other) const {
  return X509_subject_name_cmp(leaf_.get(), other.leaf_.get()) == 0;
}

bool Certificate::offer_in(SSL_CTX* context) const {
  return SSL_CTX_use_cert_and_key(context, leaf_.get(), key_.get(), issuers_.get(), 0) == 1;
}

bool Certificate::offer_in(SSL* session) const {
  return SSL_use_cert_and_key(session, leaf_.get(), key_.get(), issuers_.get(), 0) == 1;
}

}  // namespace herdless::net
