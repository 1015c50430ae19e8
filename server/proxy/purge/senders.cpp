#include "proxy/purge/senders.hpp"

#include <openssl/crypto.h>

#include "observe/log.hpp"
#include "policy/request/forwarding.hpp"

namespace herdless::proxy {
namespace {

bool has_token(const http::Fields& request, const std::string& token) {
  const std::string_view given = request.value("X-Purge-Token");
  return !token.empty() && given.size() == token.size() &&
         CRYPTO_memcmp(given.data(), token.data(), token.size()) == 0;
}

bool was_relayed(const http::Fields& request) {
  for (const http::Field field : request) {
    // In a ban, X-Host is a pattern.
    if (policy::is_forwarding_header(field.name) && !http::iequals(field.name, "X-Host")) return true;
  }
  return request.has("Via");
}

bool is_from_browser(const http::Fields& request) {
  return request.value("User-Agent").starts_with("Mozilla/");
}

bool is_public_host(std::string_view authority) {
  const std::string_view host = policy::bare_address(authority);
  if (host.empty() || http::is_digit(host.back()) || host.find(':') != std::string_view::npos)
    return net::Address::parse(host, 0) && policy::placeholder_for(host) == policy::internet_placeholder;
  return host.find('.') != std::string_view::npos && !host.ends_with(".localhost");
}

// A bit for each item of purge.allow that has the address. The last bit stands for all further items.
uint64_t items_allowing(const Site& site, const net::Address& address) {
  uint64_t bits = 0;
  for (size_t i = 0; i < site.purge.allow.size(); ++i)
    bits |= site.purge.allow[i].contains(address) ? uint64_t{1} << std::min<size_t>(i, 63) : 0;
  return bits;
}

}  // namespace

PurgeRight right_to_purge(const Site& site, const net::Peer& peer, const http::Fields& request) {
  if (has_token(request, site.purge.token)) return {};
  std::optional<net::Address> sender = peer.address;
  const bool is_relayed = was_relayed(request);
  if (is_relayed) {
    if (!site.trusted_proxies.contains(*sender))
      return {"it came through a proxy that is not in trusted_proxies"};
    http::Fields forwarded = request;
    policy::apply_forwarding(forwarded, {peer.host, peer.secure, true});
    sender = site.trusted_proxies.relayed_client(forwarded);
    if (!sender) return {"it came through a proxy that did not name the client"};
  }
  if (const uint64_t items = items_allowing(site, *sender); items != 0)
    return {"",
            !is_relayed && (items & ~site.purge_senders_with_browsers.load(std::memory_order_relaxed)) == 0};
  return {request.has("X-Purge-Token") ? "its X-Purge-Token is not purge.token"
                                       : "its sender is not in purge.allow"};
}

void detect_proxy_without_headers(const Site& site, const net::Peer& peer, const http::Fields& request) {
  if (site.purge.allow.empty() || request.has("X-Forwarded-For") || !is_from_browser(request) ||
      !is_public_host(request.value("Host")))
    return;
  const uint64_t items = items_allowing(site, peer.address);
  if ((items & ~site.purge_senders_with_browsers.load(std::memory_order_relaxed)) == 0 ||
      was_relayed(request))
    return;
  site.purge_senders_with_browsers |= items;
  observe::log_warning(
      "purge.allow",
      concat("browsers arrive from ", peer.host, ", which is in purge.allow, with no forwarding header, so ",
             "purges from there are now soft; have the proxy there add X-Forwarded-For, list it in "
             "trusted_proxies and reload, or send X-Purge-Token"));
}

bool is_refresh_order(const Site& site, const net::Peer& peer, const http::RequestHead& request) {
  const http::Fields& fields = request.fields;
  if (!site.purge.is_on || !request.is_get() || !fields.has_token("Cache-Control", "no-cache") ||
      is_from_browser(fields))
    return false;
  const PurgeRight right = right_to_purge(site, peer, fields);
  return right.objection.empty() && !right.may_be_a_stranger;
}

}  // namespace herdless::proxy
