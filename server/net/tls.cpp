#include "net/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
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
  SSL_CTX_set_read_ahead(context.get(), 1);  // or a record takes two reads
  return context;
}

std::shared_ptr<const TlsContext> TlsContext::for_client(const std::string& ca_file, bool verify) {
  auto tls = std::make_shared<TlsContext>();
  SSL_CTX* context = tls->context_.get();
  SSL_CTX_set_verify(context, verify ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, nullptr);
  const int loaded = ca_file.empty() ? SSL_CTX_set_default_verify_paths(context)
                                     : SSL_CTX_load_verify_file(context, ca_file.c_str());
  if (loaded != 1) throw std::runtime_error("cannot use " + ca_file + ": " + tls_error());
  return tls;
}

std::shared_ptr<const TlsContext> TlsContext::for_server(const std::vector<Identity>& identities) {
  auto tls = std::make_shared<TlsContext>();
  for (const Identity& identity : identities) {
    SSL_CTX* context = &identity == &identities.front()
                           ? tls->context_.get()
                           : tls->alternatives_.emplace_back(new_context()).get();
    const auto require = [](int result, const std::string& what) {
      if (result != 1) throw std::runtime_error("cannot use " + what + ": " + tls_error());
    };
    // Without this, an encrypted key would wait for a passphrase on the terminal.
    SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
    require(SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20"), "the ciphers");
    require(SSL_CTX_use_certificate_chain_file(context, identity.cert.c_str()),
            "the certificate " + identity.cert);
    require(SSL_CTX_use_PrivateKey_file(context, identity.key.c_str(), SSL_FILETYPE_PEM),
            "the key " + identity.key);
    require(SSL_CTX_check_private_key(context), "the key " + identity.key + " with " + identity.cert);
    SSL_CTX_set_session_cache_mode(context,
                                   SSL_SESS_CACHE_OFF);  // tickets resume sessions, in no memory of ours
  }
  SSL_CTX_set_tlsext_servername_callback(tls->context_.get(), choose_certificate);
  SSL_CTX_set_tlsext_servername_arg(tls->context_.get(), tls.get());
  return tls;
}

int TlsContext::choose_certificate(SSL* session, int*, void* self) {
  const auto& tls = *static_cast<const TlsContext*>(self);
  const char* name = SSL_get_servername(session, TLSEXT_NAMETYPE_host_name);
  const auto matches = [&](const Context& context) {
    return X509_check_host(SSL_CTX_get0_certificate(context.get()), name, 0, 0, nullptr) == 1;
  };
  if (name != nullptr && !matches(tls.context_)) {
    const auto found = std::find_if(tls.alternatives_.begin(), tls.alternatives_.end(), matches);
    if (found != tls.alternatives_.end()) SSL_set_SSL_CTX(session, found->get());
  }
  return SSL_TLSEXT_ERR_OK;
}

TlsSession TlsContext::server_session() const {
  TlsSession session = new_session();
  SSL_set_accept_state(session.get());
  return session;
}

TlsSession TlsContext::new_session() const {
  TlsSession session(SSL_new(context_.get()), SSL_free);
  if (!session) throw std::runtime_error(tls_error());
  return session;
}

TlsSession TlsContext::client_session(const std::string& host) const {
  TlsSession session = new_session();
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
