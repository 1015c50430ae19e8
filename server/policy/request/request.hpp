#pragma once

#include <memory>
#include <string>

#include "http/message/head.hpp"
#include "http/url/url.hpp"
#include "policy/outcome.hpp"
#include "policy/request/addresses.hpp"
#include "policy/routing/gateway.hpp"
#include "policy/routing/routes.hpp"

namespace herdless::policy {

// Works out who sent a request.
class ClientFinder {
 public:
  virtual ~ClientFinder() = default;
  virtual std::string client_of(const http::Fields& request) const = 0;
  // It allocates nothing, since a hit may ask.
  virtual ClientAddresses addresses_of(const http::Fields& request) const = 0;
};

// Hashes of a request's address and user agent, which are the usual reasons for an origin to refuse it.
struct Asker {
  size_t client = 0;
  size_t agent = 0;

  bool operator==(const Asker&) const = default;
};

// A request as the cache sees it. It refers to the head, which must outlive it.
struct Request {
  const http::RequestHead* head = nullptr;
  const Route* route = nullptr;
  const ClientFinder* clients = nullptr;  // null for a request that herdless makes itself
  // This keeps `route` and `clients` alive for a flight that outlasts the request.
  std::shared_ptr<const void> site;
  std::string_view scheme;
  std::string key;
  // The values that select a copy of the page regardless of Vary: key cookies, an unusual spelling of the
  // host, the kind of device, and trusted forwarding headers.
  std::string partition;
  std::string fields_as_sent;  // kept on a route with `esi`, since fragments have their own routes
  Cause bypass;                // set if the request bypasses the cache
  Cause credentials;           // set if it carries any
  bool has_ignored_parameters = false;
  bool has_ignored_cookies = false;  // or unlisted ones
  bool is_ranged = false;
  bool is_conditional = false;
  bool is_refresh = false;  // an app that may purge wants the page rendered again

  // Under `force` a shared fetch drops credentials, so that every request is anonymous.
  bool is_personal() const { return credentials && route->ttl_mode != TtlMode::force; }
  bool is_forced() const { return !bypass && route->ttl_mode == TtlMode::force; }
  // Whether its range is anything but the whole body.
  bool seeks() const;
  bool is_own() const { return clients == nullptr; }
  std::string client() const { return is_own() ? "herdless" : clients->client_of(head->fields); }
  ClientAddresses addresses() const;
  Asker asker() const;
  // Whether it brings parameters or cookies that a shared fetch drops.
  bool has_extras() const { return has_ignored_parameters || has_ignored_cookies; }
  http::Url url() const;
  Asked asked() const { return {head->method, scheme, head->fields.value("Host"), head->target}; }
  // The target of a shared fetch.
  std::string_view clean_target() const {
    return std::string_view(key).substr(std::min(key.find('/', scheme.size() + 3), key.size()));
  }
};

// Facts about a request that its fields no longer show.
struct Envelope {
  std::string_view scheme = "http";
  bool has_body = false;
  bool is_upgrade = false;
  const ClientFinder* clients = nullptr;
  bool is_fragment = false;  // its query may be signed, and stays as it is
};

// The head must have been through remove_hop_by_hop() and apply_forwarding(). This removes the fields that
// its route drops. The result reuses the buffers of `spent`.
Request classify(http::RequestHead& head, const Envelope& envelope, const Routes& routes,
                 Request&& spent = {});

// The partition that release 0.1.0 gave this request, and shared its pages under.
std::string former_partition(const Request& request);

enum class CookieRole {
  ignored,   // it is in cookies.ignore
  unlisted,  // it is on no list, and cookies.session says that it is no credential
  key,
  credential,
};
CookieRole role_of_cookie(std::string_view name, const Route& route);

}  // namespace herdless::policy
