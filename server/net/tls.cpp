#include "net/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <stdexcept>
#include <system_error>

#include "net/address.hpp"

namespace herdless::net {

std::string tls_error(const SSL* session) {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (session != nullptr && SSL_get_verify_result(session) != X509_V_OK) {
    return X509_verify_cert_error_string(SSL_get_verify_result(session));
  }
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "the connection ended";
}

TlsContext::Context TlsContext::new_context() {
  Context context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  if (!context) throw std::runtime_error(tls_error());
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                      SSL_MODE_RELEASE_BUFFERS);
  return context;
}

std::shared_ptr<const TlsContext> TlsContext::for_client(const std::string& ca_file) {
  auto tls = std::make_shared<TlsContext>();
  SSL_CTX* context = tls->context_.get();
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  const int loaded = ca_file.empty() ? SSL_CTX_set_default_verify_paths(context)
                                     : SSL_CTX_load_verify_file(context, ca_file.c_str());
  if (loaded != 1) throw std::runtime_error("cannot use " + ca_file + ": " + tls_error());
  return tls;
}

TlsSession TlsContext::new_session(int socket) const {
  TlsSession session(SSL_new(context_.get()), SSL_free);
  if (!session || SSL_set_fd(session.get(), socket) != 1) throw std::runtime_error(tls_error());
  return session;
}

TlsSession TlsContext::client_session(int socket, const std::string& host) const {
  TlsSession session = new_session(socket);
  SSL_set_connect_state(session.get());
  const auto address = Address::parse(host, 0);
  const bool named =
      address ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session.get()), address->host().c_str()) == 1
              : SSL_set1_host(session.get(), host.c_str()) == 1 &&
                    SSL_set_tlsext_host_name(session.get(), host.c_str()) == 1;
  if (!named) throw std::runtime_error(tls_error());
  return session;
}

}  // namespace herdless::net
