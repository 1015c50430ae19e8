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
       "The networks from which [apps may purge](purging.md). Without the section `purge`, such requests go "
       "to the origin."},
      {"token", text(purge.token, read_token), unset("${PURGE_TOKEN}"),
       "Lets a purge in from anywhere, as `X-Purge-Token`"},
      {"soft", flag(purge.soft), "false", "`true` serves the pages that apps purge while they refresh"},
  };
  return section(keys, "allow").then([&purge](const Value& v) {
    if (!purge.is_on && v.is_mapping() && !v.member("allow") && purge.token.empty())
      v.fail("needs `allow` or `token`, such as `purge: {allow: [127.0.0.1]}`");
    purge.is_on = true;
  });
}

Type Table::listeners() {
  const Keys files{
      {"cert", text(identity_.cert), required("cert.pem"), "A PEM file with the certificate and its chain"},
      {"key", text(identity_.key), required("key.pem"), "A PEM file with its key, unencrypted"},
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
       required("127.0.0.1:8443"), "The long form of an item"},
      {"tls", certificates, unset("{cert: cert.pem, key: key.pem}"),
       "Makes it TLS 1.2 and 1.3. With a list, a client gets the first that matches its SNI name, or else "
       "the very first. Changed files are picked up by themselves."},
      {"http2", flag(listen_.http2), unset("true", "`true` with `tls`"),
       "Offers HTTP/2 beside HTTP/1.1: by ALPN with TLS, and by prior knowledge without"},
      {"proxy_protocol", flag(listen_.proxy_protocol), "false",
       "`true` takes only connections from `trusted_proxies` that begin with a PROXY header, version 1 or 2"},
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
      {"max_target", size(limits.max_target, 16, most), "16KiB", "Of a request: 414"},
      {"max_request_head", size(limits.max_request_head, 256, most), "64KiB", "From a client: 431"},
      {"max_response_head", size(limits.max_response_head, 256, most), "256KiB", "From the origin: 502"},
      {"max_fields", count(limits.max_fields, 4, 10'000), "500",
       "In one head: 431, or 502 if it is the origin's"},
      {"max_chunk_line", size(limits.max_chunk_line, 16, most), "4KiB",
       "In a body: 400, or 502 if it is the origin's"},
      {"max_trailers", size(limits.max_trailers, 16, most), "16KiB",
       "After a body: 431, or 502 if it is the origin's"},
      {"max_request_body", size(limits.max_request_body, 0), "64GiB", "Of an upload: 413"},
      {"max_variants", count(draft_.cache.max_variants, 1, 1000), "64",
       "For one URL: the oldest copy goes, and further fetches are not shared. Copies for one value of an "
       "unknown header, one password or one address go first, and those not yet reused may be a quarter."},
      {"max_waiters", count(draft_.cache.max_waiters, 1, 10'000'000), "50000",
       "For one flight: a stale copy, or 503"},
      {"max_connections", count(limits.max_connections, 1, 10'000'000), "100000", "From clients: 503"},
      {"max_streams", count(limits.max_streams, 1, 10'000), "256",
       "On one HTTP/2 connection at once: the client is told, and further ones are refused"},
      {"head_timeout", duration(limits.head_timeout, 1ms), "10s",
       "To send a head: 408. A connection that sends nothing is closed."},
      {"body_timeout", duration(limits.body_timeout, 1ms), "60s", "Silence in an upload: 408"},
      {"send_timeout", duration(limits.send_timeout, 1ms), "60s", "Reading nothing of a reply: closed"},
      {"idle_timeout", duration(limits.idle_timeout, 1ms), "75s",
       "Between requests: closed, without a log line"},
      {"stream_timeout", duration(limits.stream_timeout, 1ms), "1h",
       "Silence in an event stream or WebSocket: closed"},
      {"max_esi_depth", count(limits.max_esi_depth, 1, 20), "5",
       "Of fragments within fragments: the include fails"},
      {"max_esi_includes", count(limits.max_esi_includes, 1, 10'000), "1000",
       "In one page, at all depths together: the include fails"},
      {"max_esi_bytes", size(limits.max_esi_bytes, kib, kib * kib * kib), "16MiB",
       "Of one page with its fragments: the include fails, or 502"},
      {"drain_delay", duration(limits.drain_delay), "0s",
       "How long it goes on serving after SIGTERM, while `/readyz` says 503"},
      {"drain_timeout", duration(limits.drain_timeout), "30s", "At shutdown: closed"},
  });
}

Type Table::admin_section() {
  AdminSettings& admin = draft_.admin;
  const Keys keys{
      {"listen", scalar([&admin](const Value& v) {
         admin.listen = v.is_off() ? std::nullopt : std::optional(read_address(v));
       }),
       "127.0.0.1:9901",
       "An address, or `off`. If this is not written and the port is taken, herdless warns and runs without "
       "it."},
      {"token", text(admin.token, read_token), unset("${HERDLESS_TOKEN}"),
       "Required unless the address is loopback"},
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
      {"access", scalar(read_target), "stdout", "`off`, `stdout` or a file"},
      {"format", choice(draft_.log.format, {"json", "combined"}), "json", "Of each line"},
  });
}

}  // namespace herdless::config
