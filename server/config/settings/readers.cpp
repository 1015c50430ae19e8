#include "config/settings/readers.hpp"

#include <algorithm>

#include <filesystem>
#include "config/settings/units.hpp"
#include "http/url/url.hpp"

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

// A switch that is on names no file.
std::string read_file_name(const Value& value, std::string_view expected) {
  if (value.is("") || value.is_on()) value.fail_expecting(expected);
  return value.text(expected);
}

}  // namespace

net::Address read_address(const Value& value) {
  return value.parsed(parse_listen_address,
                      "an address such as 127.0.0.1:8080, 0.0.0.0:80 or \"[::1]:8080\" in quotes");
}

net::Network read_network(const Value& value) {
  return value.parsed(net::Network::parse, "an address or a network such as 10.0.0.0/8");
}

std::vector<origin::Endpoint> read_replicas(const Value& value) {
  std::vector<origin::Endpoint> replicas;
  for (const Value& item : value.items(256)) {
    replicas.push_back(read_endpoint(item));
    if (std::count(replicas.begin(), replicas.end(), replicas.back()) > 1) item.fail("is listed twice");
  }
  if (replicas.empty()) value.fail("needs at least one URL");
  // So that routes which list them in another order still share one queue.
  std::sort(replicas.begin(), replicas.end(), [](const auto& a, const auto& b) { return a.url < b.url; });
  return replicas;
}

fleet::Server read_redis_url(const Value& value) {
  const auto server = fleet::parse_server_url(value.text("a URL"));
  // Without the value, which may hold a password.
  if (!server)
    value.fail(
        "expected a URL such as redis://127.0.0.1:6379, rediss://user:password@host:6380/2, "
        "redis+sentinel://host1:26379,host2:26379/mymaster or redis+cluster://host1:6379,host2:6379");
  return *server;
}

http::Url read_public_url(const Value& value) {
  const auto parse = [](const std::string& text) {
    return http::parse_url(http::escape_as_a_browser_would(text));
  };
  return value.parsed(parse, "the full public URL, such as http://example.com/");
}

std::string read_key_prefix(const Value& value) {
  std::string prefix = value.text();
  if (prefix.find_first_of("{}") != std::string::npos) value.fail_expecting("text without braces");
  return prefix;
}

std::string read_token(const Value& value) {
  std::string token = value.text("a token");
  if (token.empty()) value.fail("is empty");
  return token;
}

std::string read_folder_name(const Value& value) {
  return value.is_off() ? "" : read_file_name(value, "a folder, or off");
}

std::string read_snapshot_path(const Value& value) {
  return value.is_off() ? "" : read_file_name(value, "a file, or off");
}

std::string read_log_target(const Value& value) {
  return value.is_off()       ? "off"
         : value.is("stdout") ? "stdout"
                              : read_file_name(value, "off, stdout or a file");
}

std::string read_ca_file(const Value& value) {
  std::string path = value.text("a file");
  try {
    net::TlsContext::for_client(path);
  } catch (const std::runtime_error& error) {
    value.fail(error.what());
  }
  return path;
}

std::string read_host_name(const Value& value) {
  constexpr std::string_view expected = "a host without a scheme or a port, such as app.example.com";
  std::string name = value.text(expected);
  if (!http::is_valid_authority(name) || http::host_of(name) != name) value.fail_expecting(expected);
  return name;
}

net::CertificatePtr load_certificate(const Value& item, const net::Identity& files, bool may_be_awaited) {
  try {
    if (may_be_awaited && !std::filesystem::exists(files.cert)) return nullptr;
    return std::make_shared<net::Certificate>(files, net::Certificate::Texts::of(files));
  } catch (const std::runtime_error& error) {
    item.fail(error.what());
  }
}

}  // namespace herdless::config
