#include "net/tls.hpp"

#include <nghttp2/nghttp2.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <stdexcept>
#include <system_error>

#include "net/address.hpp"

namespace herdless::net {
namespace {

int choose_protocol(SSL*, const unsigned char** chosen, unsigned char* size, const unsigned char* offered,
                    unsigned offered_size, void*) {
  // It prefers h2, and then http/1.1.
  const int found =
      nghttp2_select_next_protocol(const_cast<unsigned char**>(chosen), size, offered, offered_size);
  return found >= 0 ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

int choose_certificates(SSL* session, void* certificates) {
  const auto& all = *static_cast<const std::vector<CertificatePtr>*>(certificates);
  const char* name = SSL_get_servername(session, TLSEXT_NAMETYPE_host_name);
  bool has_one = false;
  for (const CertificatePtr& each : all)
    has_one |= name != nullptr && each->is_for(name) && each->offer_in(session);
  for (const CertificatePtr& each : all) {
    if (!has_one && each->has_subject_of(*all.front())) each->offer_in(session);
  }
  ERR_clear_error();
  return 1;
}

}  // namespace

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

TlsContext::TlsContext() : context_(SSL_CTX_new(TLS_method()), SSL_CTX_free) {
  if (!context_) throw std::runtime_error(tls_error());
  SSL_CTX_set_min_proto_version(context_.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context_.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
  SSL_CTX_set_mode(context_.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                       SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_read_ahead(context_.get(), 1);  // otherwise a record takes two reads
}

std::shared_ptr<const TlsContext> TlsContext::for_client(const std::string& ca_file, bool verify,
                                                         const Certificate* own) {
  auto tls = std::make_shared<TlsContext>();
  SSL_CTX* context = tls->context_.get();
  SSL_CTX_set_verify(context, verify ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, nullptr);
  if (own != nullptr) own->offer_in(context);
  // An intermediate in the file is trusted as a root is.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
  const int loaded = ca_file.empty() ? SSL_CTX_set_default_verify_paths(context)
                                     : SSL_CTX_load_verify_file(context, ca_file.c_str());
  if (loaded != 1) throw std::runtime_error("cannot use " + ca_file + ": " + tls_error());
  return tls;
}

std::shared_ptr<const TlsContext> TlsContext::for_server(std::vector<CertificatePtr> certificates,
                                                         bool offers_http2) {
  auto tls = std::make_shared<TlsContext>();
  SSL_CTX* context = tls->context_.get();
  tls->certificates_ = std::move(certificates);
  if (SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20") != 1)
    throw std::runtime_error(tls_error());
  // Clients resume sessions with tickets, so we need not store any.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  // A browser opens one connection at a time, so a second ticket would be made for nothing.
  SSL_CTX_set_num_tickets(context, 1);
  if (tls->certificates_.size() == 1) {
    tls->certificates_.front()->offer_in(context);
  } else {
    SSL_CTX_set_cert_cb(context, choose_certificates, &tls->certificates_);
  }
  if (offers_http2) SSL_CTX_set_alpn_select_cb(context, choose_protocol, nullptr);
  return tls;
}

TlsSession TlsContext::new_session() const {
  TlsSession session(SSL_new(context_.get()), SSL_free);
  if (!session) throw std::runtime_error(tls_error());
  SSL_set_accept_state(session.get());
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
