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
       "`http://host:port`, `https://host:port` or `unix:/path`, or a list of replicas. A name is looked up "
       "every 5 s, and need not resolve at start."},
      {"max_concurrency", count(origin_.max_concurrency, 1, 1'000'000, "auto"), "64",
       "[Requests at the origin at once](how-it-works.md#many-pages-at-once), over all replicas, routes and "
       "workers"},
      {"max_queue", count(origin_.max_queue, 0, 10'000'000), "10000",
       "Requests that may wait for a slot. Past it, the greediest get a stale copy or 503."},
      {"connect_timeout", duration(origin_.connect_timeout, 1ms), "2s",
       "For all of the name's addresses together"},
      {"response_timeout", duration(origin_.response_timeout, 1ms), "60s",
       "For the head, and for each silence in the body. A body still coming after this long is relayed and "
       "not stored."},
      {"idle_timeout", duration(origin_.idle_timeout), "4s",
       "How long an unused connection is kept; `0` keeps none. The default is under the 5 s after which Node "
       "and Apache close."},
      {"reuse", choice(origin_.reuse, {"safe", "always"}), "safe",
       "`always` also [reuses connections](limits.md#framing) for writes and their bodies"},
      {"ca_file", text(origin_.ca_file, read_ca_file), unset("ca.pem", "the system's"),
       "The authorities that an `https://` origin is checked against. They may be intermediates."},
      {"tls_name", text(origin_.tls_name, read_host_name), unset("app.example.com", "the host in `url`"),
       "The name that an `https://` origin is asked for by SNI, and must prove"},
      {"verify", flag(origin_.verify), "true", "`false` accepts any certificate"},
  };
  return section(keys, "url");
}

Type Table::cache_section() {
  const Keys keys{
      {"max_memory", size(draft_.cache.max_memory, 64 * kib), "256MiB",
       "Keys, heads, indexes, markers, the purge log, bodies being filled and evicted bodies still being "
       "sent"},
      {"max_object", size(draft_.cache.max_object, 1), "16MiB",
       "A larger body is relayed, or [kept in slices](disk.md#large-files) on disk. It may be up to "
       "`max_memory`, and the default is at most half of that."},
      {"disk", disk_section(), unset("/var/cache/herdless", "off"),
       "A [tier on disk](disk.md), for what memory cannot hold and for restarts"},
      {"snapshot",
       scalar([this](const Value& v) { draft_.disk.snapshot = read_file_name(v, "a file, or off"); }), "off",
       "A file that [keeps memory's pages across restarts](disk.md#only-for-restarts), where there is no "
       "`disk`"},
      {"snapshot_interval", duration(draft_.disk.interval, 10ms), "30s",
       "How often the snapshot is brought up to date, and the disk with pages that change more often than "
       "this"},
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
       "A folder, which is made if its parent exists"},
      {"max_size", size(draft_.disk.max_size, kib * kib, 2 * kib * kib * kib * kib), "10GiB",
       "Of all its files together"},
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
       "`redis://[[user]:password@]host[:port][/database]`, `redis+sentinel://host,host/master` or "
       "`redis+cluster://host,host`, with `rediss` for TLS. See [the fleet](fleet.md)."},
      {"max_concurrency", count(fleet.max_concurrency, 1, 1'000'000, "off"), "off",
       "[Requests at each origin at once](fleet.md#one-limit-for-the-origin), from all nodes together"},
      {"prefix", text(fleet.prefix, read_key_prefix), "\"herdless:\"",
       "Of every key and channel, so that sites can share a server"},
      {"timeout", duration(fleet.timeout, 1ms), "100ms",
       "For a reply, plus 50 ms for each megabyte. Past it the node goes on alone."},
      {"lease", duration(fleet.lease, 100ms), "3s",
       "The life of a lock on a page. Its holder renews it every third of that."},
      {"ca_file", text(fleet.ca_file, read_ca_file), unset("ca.pem", "the system's"),
       "The authorities that `rediss://` trusts"},
      {"tls_name", text(fleet.tls_name, read_host_name), unset("cache.example.com", "each server's host"),
       "The name that every `rediss://` server must prove, for a cluster that announces addresses but has a "
       "certificate for a name"},
      {"cert", text(fleet.identity.cert), unset("cert.pem"),
       "A PEM file with the certificate that `rediss://` shows, for a server with `tls-auth-clients`"},
      {"key", text(fleet.identity.key), unset("key.pem"), "A PEM file with its key"},
  };
  return section(keys, "url").then([&fleet](const Value& v) {
    if (fleet.identity.cert.empty() != fleet.identity.key.empty())
      v.fail("needs both `cert` and `key`, or neither");
    if (!fleet.identity.cert.empty()) load_certificate(v, fleet.identity);
  });
}

}  // namespace herdless::config
