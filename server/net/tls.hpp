#pragma once

#include <memory>
#include <string>
#include <vector>

#include "net/certificate.hpp"

namespace herdless::net {

using TlsSession = std::unique_ptr<ssl_st, void (*)(ssl_st*)>;

// The settings of a client or a server for TLS 1.2 and 1.3. It is thread-safe.
class TlsContext {
 public:
  TlsContext();

  // Verifies servers against this file, or with none against the system's authorities. Throws if the file
  // cannot be used.
  static std::shared_ptr<const TlsContext> for_client(const std::string& ca_file, bool verify = true,
                                                      const Certificate* own = nullptr);

  // A client gets a certificate for the name that it asks for, or else the first. Of several for one name,
  // it gets the first whose type of key it can use. With none at all, every handshake fails.
  static std::shared_ptr<const TlsContext> for_server(std::vector<CertificatePtr> certificates,
                                                      bool offers_http2);

  bool has_certificate() const { return !certificates_.empty(); }
  // The session waits for a client. The context must outlive the handshake.
  TlsSession new_session() const;

  // `host` is the name or address that the server must prove.
  TlsSession client_session(const std::string& host) const;

 private:
  std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)> context_;
  std::vector<CertificatePtr> certificates_;
};

// Returns why the last call on this thread, or the session's verification, failed.
std::string tls_error(const ssl_st* session = nullptr);

}  // namespace herdless::net
