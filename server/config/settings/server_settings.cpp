// The settings of what herdless offers to clients and operators: listeners, purges, limits, the API and the
// log.

#include "config/settings/table.hpp"
#include "config/settings/types.hpp"

#include <filesystem>

namespace herdless::config {
namespace {

net::Address read_address(const Value& value) {
  return value.parsed(parse_listen_address,
                      "an address such as 127.0.0.1:8080, 0.0.0.0:80 or \"[::1]:8080\" in quotes");
}

std::string read_token(const Value& value) {
  std::string token = value.text("a token");
  if (token.empty()) value.fail("is empty");
  return token;
}

}  // namespace

Type Table::purge_section() {
  proxy::PurgeSettings& purge = draft_.purge;

  const Keys keys{
      {"allow", networks(purge.allow), unset("[127.0.0.1]"),
       "The addresses or networks from which [apps may purge](purging.md). Other senders get 403, unless "
       "they have the token. If neither your file nor its preset has a `purge` section, herdless forwards "
       "purge requests to the origin."},
      {"token", text(purge.token, read_token), unset("${PURGE_TOKEN}"),
       "A secret that lets an app purge from any address. The app sends it in the header `X-Purge-Token`."},
      {"soft", flag(purge.soft), "false",
       "With `true`, visitors still get a page that an app has purged, until herdless has refreshed it."},
  };
  return section(keys, "allow").then([&purge](const Value& v) {
    if (!purge.is_on && v.is_mapping() && !v.member("allow") && purge.token.empty())
      v.fail("needs `allow` or `token`, such as `purge: {allow: [127.0.0.1]}`");
    purge.is_on = true;
  });
}

Type Table::listeners() {
  const Keys files{
      {"cert", text(identity_.cert), required("cert.pem"),
       "The PEM file with the certificate and its chain."},
      {"key", text(identity_.key), required("key.pem"),
       "The PEM file with the certificate's private key, which must not be encrypted."},
  };
  const Type identity = section(files).then([this](const Value& v) {
    const auto is_missing = [this] { return !std::filesystem::exists(identity_.cert); };
    const bool is_awaited = !draft_.acme_challenges.empty() && v.attempt(is_missing);
    listen_.certificates.push_back(is_awaited ? nullptr : load_certificate(v, identity_));
    listen_.identities.push_back(std::exchange(identity_, {}));
  });
  const Type certificates = list_of(identity).then([this](const Value& v) {
    if (!listen_.has_tls()) v.fail("needs a certificate");
    listen_.http2 = true;
  });
  const Keys keys{
      {"address",
       scalar([this](const Value& v) { address_ = read_address(v); }, shown(address_, &net::Address::text)),
       required("127.0.0.1:8443"),
       "The address and port to listen on. Use this key when the listener has other settings too."},
      {"tls", certificates, unset("{cert: cert.pem, key: key.pem}"),
       "A certificate, or a list of them, with which this listener serves HTTPS (TLS 1.2 and 1.3). A client "
       "gets the first certificate that matches its SNI name, or the first in the list if none does. "
       "herdless reloads the files when they change."},
      {"http2", flag(listen_.http2), unset("true", "`true` with `tls`"),
       "With `true`, the listener accepts HTTP/2 as well as HTTP/1.1. With TLS, clients choose by ALPN. "
       "Without TLS, a client must start with HTTP/2 (prior knowledge)."},
      {"proxy_protocol", flag(listen_.proxy_protocol), "false",
       "With `true`, every connection must begin with a PROXY protocol header, version 1 or 2. It must also "
       "come from an address in `trusted_proxies`."},
  };
  const Type listener = section(keys, "address").then([this](const Value& v) {
    listen_.address = std::exchange(address_, {}).value();
    if (listen_.address.port() != 0 &&
        std::ranges::count(draft_.listen, listen_.address, &Listen::address) > 0)
      v.fail("is listed twice");
    if (listen_.proxy_protocol && draft_.trusted_proxies.empty())
      v.fail("has proxy_protocol, so trusted_proxies must name the load balancer");
    draft_.listen.push_back(std::exchange(listen_, {}));
  });
  return list_of(listener, 64).before([this] { draft_.listen.clear(); }).then([this](const Value& v) {
    if (draft_.listen.empty()) v.fail("needs at least one address");
  });
}

Type Table::limits_section() {
  net::Limits& limits = draft_.limits;
  constexpr size_t most = 16 * kib * kib;
  return section({
      {"max_target", size(limits.max_target, 16, most), "16KiB",
       "The maximum length of a request's path and query. A longer one gets 414."},
      {"max_request_head", size(limits.max_request_head, 256, most), "64KiB",
       "The maximum size of a request's first line and headers together. A larger request gets 431."},
      {"max_response_head", size(limits.max_response_head, 256, most), "256KiB",
       "The maximum size of the status line and headers of the origin's response. If they are larger, the "
       "client gets 502."},
      {"max_fields", count(limits.max_fields, 4, 10'000), "500",
       "The maximum number of headers in a request or response. A request with more gets 431. If the origin "
       "sends more, the client gets 502."},
      {"max_chunk_line", size(limits.max_chunk_line, 16, most), "4KiB",
       "The maximum length of the line that gives a chunk's size in a chunked body. A request with a longer "
       "one gets 400. If the origin sends one, the client gets 502."},
      {"max_trailers", size(limits.max_trailers, 16, most), "16KiB",
       "The maximum size of the trailers that follow a body. A request with larger trailers gets 431. If the "
       "origin sends them, the client gets 502."},
      {"max_request_body", size(limits.max_request_body, 0), "64GiB",
       "The maximum size of a request's body. A larger upload gets 413."},
      {"max_variants", count(draft_.cache.max_variants, 1, 1000), "64",
       "The maximum number of copies of one URL, such as one for each value of a `Vary` header. Beyond that, "
       "herdless evicts the oldest copy. While this many copies are being fetched, a request for a further "
       "copy bypasses the cache. Copies for one password, one IP address or one value of an unknown header "
       "are evicted first. Until they have had a hit, they may take only a quarter of the limit."},
      {"max_waiters", count(draft_.cache.max_waiters, 1, 10'000'000), "50000",
       "The maximum number of clients that wait for one shared fetch. Further clients get a stale copy, or "
       "503 if there is none."},
      {"max_connections", count(limits.max_connections, 1, 10'000'000), "100000",
       "The maximum number of open client connections. Further clients get 503."},
      {"max_streams", count(limits.max_streams, 1, 10'000), "256",
       "The maximum number of simultaneous requests on one HTTP/2 connection. herdless announces this limit "
       "to the client, and refuses further streams."},
      {"head_timeout", duration(limits.head_timeout, 1ms), "10s",
       "How long a client may take to send a request's first line and headers. A slower client gets 408. "
       "herdless closes a new connection that sends nothing for this long."},
      {"body_timeout", duration(limits.body_timeout, 1ms), "60s",
       "How long a client may pause while it sends a request's body. After that it gets 408."},
      {"send_timeout", duration(limits.send_timeout, 1ms), "60s",
       "How long a client may go without reading any of its response. After that herdless closes the "
       "connection."},
      {"idle_timeout", duration(limits.idle_timeout, 1ms), "75s",
       "How long a client's connection stays open between requests, like nginx's `keepalive_timeout`. After "
       "that herdless closes it, and logs nothing."},
      {"stream_timeout", duration(limits.stream_timeout, 1ms), "1h",
       "How long an event stream or a WebSocket may be silent. After that herdless closes it."},
      {"max_esi_depth", count(limits.max_esi_depth, 1, 20), "5",
       "How deeply ESI includes may be nested. A deeper include [fails](fragments.md)."},
      {"max_esi_includes", count(limits.max_esi_includes, 1, 10'000), "1000",
       "The maximum number of ESI includes in one page, counting nested ones. Further includes fail."},
      {"max_esi_bytes", size(limits.max_esi_bytes, kib, kib * kib * kib), "16MiB",
       "The maximum size of an ESI page together with its fragments. An include that would exceed it fails. "
       "If the page alone exceeds it, the client gets 502."},
      {"drain_delay", duration(limits.drain_delay), "0s",
       "How long herdless keeps accepting requests after SIGTERM. Meanwhile `/readyz` answers 503, so that a "
       "load balancer can stop sending traffic."},
      {"drain_timeout", duration(limits.drain_timeout), "30s",
       "How long herdless waits at shutdown for running requests to finish. After that it closes their "
       "connections."},
  });
}

Type Table::admin_section() {
  AdminSettings& admin = draft_.admin;
  const Keys keys{
      {"listen", scalar([&admin](const Value& v) {
         admin.listen = v.is_off() ? std::nullopt : std::optional(read_address(v));
       }),
       "127.0.0.1:9901",
       "The address of the admin API and the dashboard, or `off`. If you leave this key out and the default "
       "port is in use, herdless logs a warning and runs without them."},
      {"token", text(admin.token, read_token), unset("${HERDLESS_TOKEN}"),
       "The secret that callers of the admin API must send. It is required unless `admin.listen` is a "
       "loopback address."},
  };
  return section(keys).then([&admin](const Value& v) {
    const auto written = v.member("listen");
    admin.listen_is_default = !written;
    if (written && admin.listen && !admin.listen->ip().is_loopback() && admin.token.empty())
      written->fail("is not a loopback address, so admin.token must be set");
  });
}

Type Table::log_section() {
  const auto read_target = [this](const Value& v) {
    draft_.log.access = v.is_off()       ? "off"
                        : v.is("stdout") ? "stdout"
                                         : read_file_name(v, "off, stdout or a file");
  };
  return section({
      {"access", scalar(read_target), "stdout",
       "Where herdless writes the access log: `stdout`, a file, or `off` for no log."},
      {"format", choice(draft_.log.format, {"json", "combined"}), "json",
       "The format of the access log. `json` writes one JSON object on each line, and `combined` follows "
       "nginx's format of that name."},
  });
}

}  // namespace herdless::config
