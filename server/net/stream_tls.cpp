#include <openssl/err.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include "net/stream.hpp"

// The half of Stream that speaks TLS.
namespace herdless::net {
namespace {

constexpr size_t tls_record_size = 16384;

Fault tls_fault(const SSL* session, int result) {
  const int error = SSL_get_error(session, result);
  if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) return Fault::again;
  ERR_clear_error();
  // An end without close_notify could be anyone's doing, so it is no clean close (RFC 9112 section 9.8).
  return error == SSL_ERROR_ZERO_RETURN ? Fault::closed : Fault::reset;
}

// A write that has to be repeated gathers the same bytes again, as OpenSSL requires.
size_t gather(const Outgoing& data, std::span<char> record) {
  size_t size = data.before.copy(record.data(), record.size());
  const size_t of_body = std::min(data.body.size, record.size() - size);
  if (!data.body.in_file()) {
    std::copy_n(data.body.data, of_body, record.data() + size);
  } else if (pread(data.body.file, record.data() + size, of_body,
                   static_cast<off_t>(data.body.file_offset)) != static_cast<ssize_t>(of_body)) {
    return 0;
  }
  size += of_body;
  return size + data.after.copy(record.data() + size, record.size() - size);
}

}  // namespace

Task<std::string> Stream::start_tls(TlsSession session, Time deadline) {
  tls_ = std::move(session);
  for (int result = SSL_do_handshake(tls_.get()); result != 1; result = SSL_do_handshake(tls_.get())) {
    const int error = SSL_get_error(tls_.get(), result);
    if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) co_return tls_error(tls_.get());
    Wait ready =
        error == SSL_ERROR_WANT_READ ? descriptor_.readable(deadline) : descriptor_.writable(deadline);
    const Wake wake = co_await ready;
    if (wake != Wake::ready) co_return "no handshake in time";
  }
  co_return "";
}

bool Stream::has_decrypted_bytes() const {
  return SSL_pending(tls_.get()) > 0;
}

Stream::Read Stream::try_read_tls(std::span<char> into) {
  size_t size = 0;
  const int result = SSL_read_ex(tls_.get(), into.data(), into.size(), &size);
  return result == 1 ? Read{size} : Read{0, tls_fault(tls_.get(), result)};
}

Fault Stream::try_write_tls(Outgoing& data) {
  std::array<char, tls_record_size> record;
  while (data.size() > 0) {
    const size_t size = gather(data, record);
    if (size == 0) return Fault::reset;
    size_t sent = 0;
    const int result = SSL_write_ex(tls_.get(), record.data(), size, &sent);
    if (result != 1) return tls_fault(tls_.get(), result);
    data.remove_prefix(sent);
  }
  return Fault::none;
}

void Stream::end_tls() {
  if (!tls_) return;
  SSL_shutdown(tls_.get());
  ERR_clear_error();
}

}  // namespace herdless::net
