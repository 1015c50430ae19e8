#pragma once

#include <openssl/types.h>

#include <chrono>
#include <memory>
#include <string>

struct stack_st_X509;

namespace herdless::net {

// The paths of a certificate and its key.
struct Identity {
  std::string cert;  // a PEM file with the chain
  std::string key;

  bool operator==(const Identity&) const = default;
};

// A chain with its key. Thread-safe.
class Certificate {
 public:
  // The contents of the two files. Throws if one cannot be read.
  struct Texts {
    static Texts of(const Identity& files);
    bool operator==(const Texts&) const = default;

    std::string cert;
    std::string key;
  };

  // Throws unless both are whole, and belong together.
  Certificate(const Identity& files, Texts texts);

  const Texts& texts() const { return texts_; }
  std::chrono::sys_seconds expires_at() const;
  bool is_for(const char* host) const;
  bool has_subject_of(const Certificate& other) const;

  // A context or session holds one certificate for each type of key. These never replace one that is there.
  bool offer_in(SSL_CTX* context) const;
  bool offer_in(SSL* session) const;

 private:
  Texts texts_;
  std::unique_ptr<X509, void (*)(X509*)> leaf_;
  std::unique_ptr<stack_st_X509, void (*)(stack_st_X509*)> issuers_;
  std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key_;
};

using CertificatePtr = std::shared_ptr<const Certificate>;

}  // namespace herdless::net
