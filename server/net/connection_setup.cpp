#include "net/connection_setup.hpp"

#include "net/proxy_protocol.hpp"
#include "observe/log.hpp"

namespace herdless::net {
namespace {

// Takes no byte of what follows the header.
Task<ProxyHeader> read_proxy_header(Stream& stream, Time deadline) {
  std::string seen;
  for (std::array<char, 512> block;;) {
    const Stream::Read peeked = stream.try_peek(block);
    if (peeked.fault == Fault::again) {
      const Wake wake = co_await stream.readable(deadline);
      if (wake != Wake::ready) co_return ProxyHeader{Fault::head_timeout};
      continue;
    }
    if (peeked.fault != Fault::none) co_return ProxyHeader{peeked.fault};
    const size_t taken = seen.size();
    ProxyHeader header = parse_proxy_header(seen.append(block.data(), peeked.size));
    stream.try_read({block.data(), header.fault == Fault::none ? header.size - taken : peeked.size});
    if (header.fault != Fault::again) co_return header;
  }
}

bool is_among(const std::vector<Network>& networks, const Peer& peer) {
  return std::ranges::any_of(networks, [&](const Network& each) { return each.contains(peer.address); });
}

// Returns whether the input begins with `text`, without consuming it, or nothing if the client has gone.
Task<std::optional<bool>> begins_with(std::string_view text, Stream& stream, Loop& loop, Time deadline) {
  for (std::array<char, 8> start; now() < deadline;) {
    const Stream::Read peeked = stream.try_peek(std::span(start).first(text.size()));
    const std::string_view seen(start.data(), peeked.size);
    if (seen == text || !text.starts_with(seen)) co_return seen == text;
    bool goes_on = false;
    if (peeked.fault == Fault::again) {
      const Wake wake = co_await stream.readable(deadline);
      goes_on = wake == Wake::ready;
    } else if (peeked.fault == Fault::none) {
      // The socket stays readable, and so cannot say when more comes.
      goes_on = co_await sleep_for(loop, 20ms);
    }
    if (!goes_on) break;
  }
  co_return std::nullopt;
}

}  // namespace

Task<ConnectionSetup::Protocol> ConnectionSetup::admit(Loop& loop, Stream& stream, Peer& peer,
                                                       Time deadline) const {
  if (balancers && !is_among(*balancers, peer)) {
    observe::log_warning("proxy_protocol",
                         concat("refused ", peer.host, " on a listener with proxy_protocol; ",
                                "if that is your load balancer, add it to trusted_proxies"));
    co_return Protocol::none;
  }
  std::optional<bool> has_header = balancers.has_value();
  if (!balancers && is_among(health_checkers, peer)) {
    constexpr std::string_view version_2("\r\n\r\n\0", 5);
    has_header = co_await begins_with("PROXY ", stream, loop, deadline);
    if (has_header == false) has_header = co_await begins_with(version_2, stream, loop, deadline);
  }
  if (!has_header) co_return Protocol::none;
  if (*has_header) {
    const ProxyHeader header = co_await read_proxy_header(stream, deadline);
    if (balancers && header.fault == Fault::malformed)
      observe::log_warning("proxy header",
                           concat(peer.host, " sent no PROXY header, which listen[].proxy_protocol demands"));
    if (header.fault != Fault::none) co_return Protocol::none;
    if (balancers && header.client) peer = {*header.client, header.client->host(), header.ended_tls};
  }
  if (tls) {
    peer.secure = true;
    Task<std::string> handshake = stream.start_tls(tls->new_session(), deadline);
    const std::string problem = co_await handshake;
    if (problem.empty()) co_return stream.has_agreed_on_http2() ? Protocol::http2 : Protocol::http1;
    // A load balancer's health check connects and sends nothing, which is not worth a warning.
    if (stream.has_received_tls())
      observe::log_warning("tls",
                           concat("no TLS with ", peer.host, ": ",
                                  tls->has_certificate() ? problem : "the certificate is still awaited"));
    co_return Protocol::none;
  }
  // No request of HTTP/1 has the method of HTTP/2's preface.
  std::optional<bool> has_preface = false;
  if (http2) has_preface = co_await begins_with("PRI ", stream, loop, deadline);
  co_return !has_preface ? Protocol::none : *has_preface ? Protocol::http2 : Protocol::http1;
}

}  // namespace herdless::net
