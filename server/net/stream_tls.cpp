#include <openssl/err.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include "net/stream.hpp"

// The half of Stream that speaks TLS.
namespace herdless::net {
namespace {

constexpr size_t tls_record_size = 16384;
constexpr size_t records_per_read = 4;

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

// OpenSSL reads and writes through this, so that the stream knows when its socket is drained.
struct Stream::TlsTransport {
  static BIO* over(Stream& stream) {
    static const BIO_METHOD* const method = [] {
      BIO_METHOD* made = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "stream");
      BIO_meth_set_read(made, read);
      BIO_meth_set_write(made, write);
      BIO_meth_set_ctrl(made,
                        [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
      return made;
    }();
    BIO* transport = BIO_new(method);
    if (transport == nullptr) throw std::bad_alloc();
    BIO_set_data(transport, &stream);
    BIO_set_init(transport, 1);
    return transport;
  }

  static int read(BIO* transport, char* into, int room) {
    const Read got =
        static_cast<Stream*>(BIO_get_data(transport))->receive({into, static_cast<size_t>(room)});
    BIO_clear_retry_flags(transport);
    if (got.fault == Fault::again) BIO_set_retry_read(transport);
    return got.fault == Fault::none ? static_cast<int>(got.size) : -1;
  }

  static int write(BIO* transport, const char* data, int size) {
    const auto& stream = *static_cast<const Stream*>(BIO_get_data(transport));
    const ssize_t sent = send(stream.descriptor(), data, static_cast<size_t>(size),
                              MSG_NOSIGNAL | MSG_DONTWAIT | (stream.more_records_follow_ ? MSG_MORE : 0));
    BIO_clear_retry_flags(transport);
    if (sent < 0 && (errno == EAGAIN || errno == EINTR)) BIO_set_retry_write(transport);
    return static_cast<int>(sent);
  }
};

Task<std::string> Stream::start_tls(TlsSession session, Time deadline) {
  tls_ = std::move(session);
  BIO* transport = TlsTransport::over(*this);
  SSL_set_bio(tls_.get(), transport, transport);
  for (int result = SSL_do_handshake(tls_.get()); result != 1; result = SSL_do_handshake(tls_.get())) {
    const int error = SSL_get_error(tls_.get(), result);
    if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) co_return tls_error(tls_.get());
    Wait ready = error == SSL_ERROR_WANT_READ ? readable(deadline) : writable(deadline);
    const Wake wake = co_await ready;
    if (wake != Wake::ready) co_return "no handshake in time";
  }
  holds_input_ = SSL_has_pending(tls_.get()) == 1;
  co_return "";
}

bool Stream::has_received_tls() const {
  return BIO_number_read(SSL_get_rbio(tls_.get())) > 0;
}

bool Stream::has_agreed_on_http2() const {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(tls_.get(), &name, &size);
  return std::string_view(reinterpret_cast<const char*>(name), size) == "h2";
}

Stream::Read Stream::try_read_tls(std::span<char> into) {
  size_t size = 0;
  const int result = SSL_read_ex(tls_.get(), into.data(), into.size(), &size);
  // After a failure, what it holds is only part of a record.
  holds_input_ = result == 1 && SSL_has_pending(tls_.get()) == 1;
  if (result == 1) return {size};
  const Fault fault = tls_fault(tls_.get(), result);
  return {0, has_met_end_ && accepts_bare_close_ ? Fault::closed : fault};
}

Fault Stream::try_write_tls(Outgoing& data) {
  std::array<char, records_per_read * tls_record_size> buffer;
  // It gathers only one record at first, since a socket that was full may take no more.
  size_t room = tls_record_size;
  for (std::string_view plain; data.size() > 0;) {
    if (plain.empty() && data.before.size() >= std::min(data.size(), tls_record_size)) {
      plain = data.before.substr(0, tls_record_size);
    } else if (plain.empty()) {
      plain = {buffer.data(), gather(data, std::span(buffer).first(std::exchange(room, buffer.size())))};
      if (plain.empty()) return Fault::reset;
    }
    const size_t size = std::min(plain.size(), tls_record_size);
    size_t sent = 0;
    more_records_follow_ = size < data.size();
    const int result = SSL_write_ex(tls_.get(), plain.data(), size, &sent);
    more_records_follow_ = false;
    if (result != 1) return tls_fault(tls_.get(), result);
    plain.remove_prefix(sent);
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
