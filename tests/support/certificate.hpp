#pragma once

#include "support/process.hpp"

namespace herdless::test {

// Self-signed, so its certificate file also serves as a CA file.
struct Certificate {
  // `names` is a subjectAltName, such as `DNS:a.test,IP:127.0.0.1`.
  explicit Certificate(const std::string& names) {
    Process openssl({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                     "-nodes", "-days", "2", "-subj", "/O=herdless tests", "-addext",
                     "subjectAltName=" + names, "-keyout", key, "-out", cert});
    if (openssl.wait() != 0) throw std::runtime_error(openssl.errors());
  }

  TempDir dir;
  std::string cert = dir.path("cert.pem");
  std::string key = dir.path("key.pem");
};

}  // namespace herdless::test
