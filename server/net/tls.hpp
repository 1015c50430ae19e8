#pragma once

#include <memory>
#include <string>

struct ssl_st;
struct ssl_ctx_st;

namespace herdless::net {

using TlsSession = std::unique_ptr<ssl_st, void (*)(ssl_st*)>;

// The settings that one side brings to its TLS 1.2 and 1.3 connections. Thread-safe.
class TlsContext {
 public:
  // Verifies servers against this file, or with none against the system's authorities. Throws if the file
  // cannot be used.
  static std::shared_ptr<const TlsContext> for_client(const std::string& ca_file);

  // `host` is the name or address that the server must prove.
  TlsSession client_session(int socket, const std::string& host) const;

 private:
  using Context = std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)>;
  static Context new_context();
  TlsSession new_session(int socket) const;

  Context context_ = new_context();
};

// Why the last call on this thread, or the session's verification, failed.
std::string tls_error(const ssl_st* session = nullptr);

}  // namespace herdless::net
