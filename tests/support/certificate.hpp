#pragma once

#include "support/process.hpp"

namespace herdless::test {

// Self-signed unless it has an issuer. Its certificate file also serves as a CA file.
struct Certificate {
  // `names` is a subjectAltName, such as `DNS:a.test,IP:127.0.0.1`.
  explicit Certificate(const std::string& names, const Certificate* issuer = nullptr, bool is_rsa = false) {
    Lines command{"openssl", "req",
                  "-x509",   "-nodes",
                  "-days",   "2",
                  "-addext", "subjectAltName=" + names,
                  "-subj",   "/O=herdless tests " + names,
                  "-keyout", key,
                  "-out",    cert,
                  "-newkey", is_rsa ? "rsa:2048" : "ec"};
    if (!is_rsa) command.insert(command.end(), {"-pkeyopt", "ec_paramgen_curve:P-256"});
    if (issuer != nullptr) command.insert(command.end(), {"-CA", issuer->cert, "-CAkey", issuer->key});
    Process openssl(command);
    if (openssl.wait() != 0) throw std::runtime_error(openssl.errors());
  }

  TempDir dir;
  std::string cert = dir.path("cert.pem");
  std::string key = dir.path("key.pem");
};

}  // namespace herdless::test
