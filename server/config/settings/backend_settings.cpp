// The settings of where pages come from: the origin, memory, the disk and the fleet.

#include "config/settings/table.hpp"
#include "config/settings/types.hpp"

namespace herdless::config {
namespace {

origin::Endpoint read_endpoint(const Value& value) {
  constexpr std::string_view expected =
      "a URL such as http://127.0.0.1:3000, https://app.example or unix:/run/app.sock";
  if (const std::string text = value.text(expected); text.starts_with("unix:")) {
    const std::string path = text.substr(text.starts_with("unix:///") ? 7 : 5);
    if (!path.starts_with('/') || !net::Address::of_unix_socket(path))
      value.fail_expecting("an absolute path of at most 107 bytes");
    return {"unix:" + path, path, 0};
  }
  if (value.text(expected).find('@') != std::string::npos)
    value.fail("a user or password cannot be part of the URL");
  const http::Url url = value.parsed(http::parse_url, expected);

  if (url.target != "/")
    value.fail("the URL cannot have a path or a query: requests reach the origin unchanged");
  const uint64_t port =
      http::parse_decimal(http::port_of(url.authority)).value_or(url.scheme == "https" ? 443 : 80);
  if (port == 0) value.fail_expecting("a port from 1 to 65535");
  return {concat(url.scheme, "://", url.authority), std::string(http::host_of(url.authority)),
          static_cast<uint16_t>(port)};
}

std::vector<origin::Endpoint> read_replicas(const Value& value) {
  std::vector<origin::Endpoint> replicas;
  for (const Value& item : value.items(256)) {
    replicas.push_back(read_endpoint(item));
    if (std::count(replicas.begin(), replicas.end(), replicas.back()) > 1) item.fail("is listed twice");
  }
  if (replicas.empty()) value.fail("needs at least one URL");
  // Sorting lets routes that list the replicas in another order share one queue.
  std::sort(replicas.begin(), replicas.end(), [](const auto& a, const auto& b) { return a.url < b.url; });
  return replicas;
}

fleet::Server read_redis_url(const Value& value) {
  const auto server = fleet::parse_server_url(value.text("a URL"));
  // The message leaves out the value, which may hold a password.
  if (!server)
    value.fail(
        "expected a URL such as redis://127.0.0.1:6379, rediss://user:password@host:6380/2, "
        "redis+sentinel://host1:26379,host2:26379/mymaster or redis+cluster://host1:6379,host2:6379");
  return *server;
}

std::string read_key_prefix(const Value& value) {
  std::string prefix = value.text();
  if (prefix.find_first_of("{}") != std::string::npos) value.fail_expecting("text without braces");
  return prefix;
}

std::string read_ca_file(const Value& value) {
  std::string path = value.text("a file");
  value.attempt([&] { net::TlsContext::for_client(path); });
  return path;
}

std::string read_host_name(const Value& value) {
  constexpr std::string_view expected = "a host without a scheme or a port, such as app.example.com";
  std::string name = value.text(expected);
  if (!http::is_valid_authority(name) || http::host_of(name) != name) value.fail_expecting(expected);
  return name;
}

}  // namespace

Type Table::origin_section() {
  const auto show_first = [this] {
    return origin_.replicas.empty() ? std::nullopt : std::optional(origin_.replicas.front().url);
  };
  Type replicas = scalar([this](const Value& v) { origin_.replicas = read_replicas(v); }, show_first);
  replicas.is_list = true;
  const Keys keys{
      {"url", replicas, required("http://127.0.0.1:3000"),
       "The app's address, as `http://host:port`, `https://host:port` or `unix:/path`. With a list, herdless "
       "balances requests among those servers. It looks up a host name every 5 s, and starts even if the "
       "name does not resolve yet."},
      {"max_concurrency", count(origin_.max_concurrency, 1, 1'000'000, "auto"), "64",
       "The maximum number of [simultaneous requests to the origin](how-it-works.md#many-pages-at-once). "
       "Further requests wait in a queue. The limit covers all of the origin's servers, all routes and all "
       "workers together. With `auto`, herdless finds a limit by experiment."},
      {"max_queue", count(origin_.max_queue, 0, 10'000'000), "10000",
       "The maximum number of requests that wait in the origin's queue. When the queue is full, herdless "
       "drops a request of the client with the longest backlog. That request gets a stale copy, or 503 if "
       "there is none."},
      {"connect_timeout", duration(origin_.connect_timeout, 1ms), "2s",
       "How long herdless tries to connect to the origin. The time covers all addresses of the host name "
       "together. After that the fetch fails with 504."},
      {"response_timeout", duration(origin_.response_timeout, 1ms), "60s",
       "How long herdless waits for the origin's response headers, and then for each further part of the "
       "body. After that the fetch fails with 504, or is cut off if the response has begun. If the whole "
       "body takes longer than this, herdless passes it on but does not store it."},
      {"idle_timeout", duration(origin_.idle_timeout), "4s",
       "How long herdless keeps an unused connection to the origin open. With `0`, it reuses no connections. "
       "Keep this below the app's own keep-alive timeout, which is 5 s in Node and Apache."},
      {"reuse", choice(origin_.reuse, {"safe", "always"}), "safe",
       "Which requests may [reuse a connection](limits.md#framing) to the origin. With `safe`, only GET and "
       "HEAD requests without a body do. With `always`, writes and uploads do too."},
      {"ca_file", text(origin_.ca_file, read_ca_file), unset("ca.pem", "the system's"),
       "A PEM file of the certificate authorities with which herdless verifies an `https://` origin. They "
       "may be intermediate authorities."},
      {"tls_name", text(origin_.tls_name, read_host_name), unset("app.example.com", "the host in `url`"),
       "The host name that an `https://` origin's certificate must have. herdless also sends it as the SNI "
       "name."},
      {"verify", flag(origin_.verify), "true",
       "With `false`, herdless accepts any certificate from an `https://` origin."},
  };
  return section(keys, "url");
}

Type Table::cache_section() {
  const Keys keys{
      {"max_memory", size(draft_.cache.max_memory, 64 * kib), "256MiB",
       "How much memory the cache may use. When it is full, herdless evicts pages. The size includes keys, "
       "headers, indexes, recent purges and bodies in transit. The whole process [needs somewhat "
       "more](limits.md)."},
      {"max_object", size(draft_.cache.max_object, 1), "16MiB",
       "The maximum size of a response body that herdless stores in memory. It passes a larger body on "
       "without storing it, or [stores it in slices](disk.md#large-files) if there is a disk cache. You can "
       "set up to `max_memory`. If you set nothing, the default is capped at half of `max_memory`."},
      {"disk", disk_section(), unset("/var/cache/herdless", "off"),
       "A [disk cache](disk.md), which holds more pages than memory does and keeps them through a restart."},
      {"snapshot",
       scalar([this](const Value& v) { draft_.disk.snapshot = read_file_name(v, "a file, or off"); }), "off",
       "A file in which herdless [saves the cached pages for the next start](disk.md#only-for-restarts), or "
       "`off`. You do not need it if you have a disk cache."},
      {"snapshot_interval", duration(draft_.disk.interval, 10ms), "30s",
       "How often herdless updates the snapshot. With a disk cache, a page that changes more often than this "
       "is written only at this interval."},
  };
  return section(keys).then([this](const Value& v) {
    cache::Settings& cache = draft_.cache;
    if (const auto written = v.member("max_object")) {
      size(cache.max_object, 1, cache.max_memory).read(*written);
    } else {
      cache.max_object = std::min(cache.max_object, cache.max_memory / 2);
    }
    const auto disk = v.member("disk");
    if (disk && !draft_.disk.path.empty() && draft_.disk.max_size < cache.max_memory)
      draft_.warnings.push_back(
          disk->describe("is smaller than max_memory, so it adds little, and a restart loses pages"));
  });
}

Type Table::disk_section() {
  const auto read_folder_name = [](const Value& v) { return read_file_name(v, "a folder, or off"); };
  const Keys keys{
      {"path", text(draft_.disk.path, read_folder_name), unset("/var/cache/herdless", "required"),
       "The folder of the disk cache. herdless creates it if its parent folder exists."},
      {"max_size", size(draft_.disk.max_size, kib * kib, 2 * kib * kib * kib * kib), "10GiB",
       "The maximum size of all the disk cache's files together. When the cache is full, herdless evicts "
       "pages."},
  };
  return section(keys, "path").then([](const Value& v) {
    if (v.is_mapping() && !v.member("path")) v.fail("needs a value for `path`");
  });
}

Type Table::fleet_section() {
  fleet::Settings& fleet = draft_.fleet;
  const Keys keys{
      {"url",
       scalar([&fleet](const Value& v) { fleet.server = read_redis_url(v); },
              shown(fleet.server, &fleet::Server::url)),
       required("redis://127.0.0.1:6379"),
       "The Redis server through which [the nodes share their cache](fleet.md). Write "
       "`redis://[[user]:password@]host[:port][/database]`, `redis+sentinel://host,host/master` or "
       "`redis+cluster://host,host`. For TLS, write `rediss` in place of `redis`."},
      {"max_concurrency", count(fleet.max_concurrency, 1, 1'000'000, "off"), "off",
       "The maximum number of [simultaneous requests to each origin](fleet.md#one-limit-for-the-origin) from "
       "all nodes together. Further requests wait in each node's queue."},
      {"prefix", text(fleet.prefix, read_key_prefix), "\"herdless:\"",
       "The text that starts the name of every Redis key and channel. Give each fleet its own prefix if "
       "several use one Redis server."},
      {"timeout", duration(fleet.timeout, 1ms), "100ms",
       "How long a node waits for a reply from Redis. It allows 50 ms more for each megabyte. After that the "
       "node works alone until Redis answers again."},
      {"lease", duration(fleet.lease, 100ms), "3s",
       "How long a node's lock on a page lasts if that node dies while it fetches the page. After that "
       "another node takes over. A live node renews its lock three times in this period."},
      {"ca_file", text(fleet.ca_file, read_ca_file), unset("ca.pem", "the system's"),
       "A PEM file of the certificate authorities with which herdless verifies a `rediss://` server."},
      {"tls_name", text(fleet.tls_name, read_host_name), unset("cache.example.com", "each server's host"),
       "The host name that every `rediss://` server's certificate must have. Set it if the sentinels or the "
       "cluster announce IP addresses, but the certificate has a host name."},
      {"cert", text(fleet.identity.cert), unset("cert.pem"),
       "The PEM file with the client certificate that herdless presents to a `rediss://` server. Redis asks "
       "for one unless it has `tls-auth-clients no`."},
      {"key", text(fleet.identity.key), unset("key.pem"),
       "The PEM file with the private key of `fleet.cert`."},
  };
  return section(keys, "url").then([&fleet](const Value& v) {
    if (fleet.identity.cert.empty() != fleet.identity.key.empty())
      v.fail("needs both `cert` and `key`, or neither");
    if (!fleet.identity.cert.empty()) load_certificate(v, fleet.identity);
  });
}

}  // namespace herdless::config
