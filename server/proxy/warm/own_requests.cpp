#include "proxy/warm/own_requests.hpp"

#include "policy/request/forwarding.hpp"
#include "policy/request/key.hpp"

namespace herdless::proxy {
namespace {

using Visitor = cache::RecentVisitors::Profile;

// A site counts as internal after this many fetches from private networks. Fewer may be only the operator's
// tests before it opens to the public.
constexpr int fetches_of_an_internal_site = 32;

Visitor widest_audience(Worker& worker, const http::Url& url) {
  const cache::RecentVisitors& recent = worker.storage.store.visitors();
  const std::string key = policy::fragment_key_of(url);
  std::optional<Visitor> usual = recent.usual(key, worker.now());
  if (!usual)
    return {std::string(worker.site->has_only_local_visitors ? policy::loopback_placeholder
                                                             : policy::placeholder_for_anyone),
            ""};
  const bool is_internal =
      worker.site->has_only_local_visitors ||
      (usual->score >= fetches_of_an_internal_site && !recent.has_any_from_internet(key, worker.now()));
  if (!is_internal) usual->network.clear();
  return *usual;
}

http::RequestHead request_as(const Visitor& visitor, const http::Url& url) {
  http::RequestHead head{"GET", url.target, 11, {}};
  head.fields.add("Host", url.authority);
  head.fields.add("User-Agent", "herdless/" HERDLESS_VERSION);
  // This is Chrome's. A page may be keyed by Accept, and no browser would get a copy fetched with `*/*`.
  head.fields.add("Accept",
                  "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,"
                  "*/*;q=0.8,application/signed-exchange;v=b3;q=0.7");
  const std::string_view address = visitor.network.empty() ? policy::internet_placeholder : visitor.network;
  policy::apply_forwarding(head.fields, {address, url.scheme == "https", false});
  for (const http::Field field : http::Fields::from_wire(visitor.lines))
    head.fields.add(field.name, field.value);
  return head;
}

// Whether the copy is for this request's network and unknown headers, whatever else it varies on.
bool is_for_sender_of(const policy::Request& request, const cache::Answer& copy) {
  namespace audience = policy::audience;
  const std::string values = policy::variant_values(request, copy.vary);
  const std::array names{audience::network, audience::headers, audience::secrets, audience::address};
  return std::ranges::all_of(names, [&](std::string_view name) {
    return audience::value_in(copy.vary, values, name) == audience::value_in(copy.vary, copy.values, name);
  });
}

}  // namespace

net::Peer own_peer(const http::Url& url) {
  return {{}, "127.0.0.1", url.scheme == "https"};
}

http::RequestHead own_request(Worker& worker, const http::Url& url) {
  return request_as(widest_audience(worker, url), url);
}

std::optional<http::RequestHead> request_for_copy(Worker& worker, const http::Url& url,
                                                  const cache::Answer& copy, bool on_demand) {
  const auto senders =
      worker.storage.store.visitors().with_headers_of(policy::fragment_key_of(url), copy, worker.now());
  if (!senders || copy.is_for_one_password() || copy.is_for_one_address()) return std::nullopt;
  if (!on_demand && !senders->lines.empty() && !senders->is_from_several_clients) return std::nullopt;
  Visitor visitor = widest_audience(worker, url);
  // A copy that does not vary on headers may still come from an origin that requires the CDN's secret header.
  if (policy::vary_lists(copy.vary, policy::audience::headers) ||
      policy::vary_lists(copy.vary, policy::audience::secrets))
    visitor.lines = senders->lines;
  http::RequestHead head = request_as(visitor, url);
  policy::replay_variant(copy.variant(), head.fields);
  return head;
}

std::optional<http::RequestHead> request_for_usual_visitor(Worker& worker, const http::Url& url,
                                                           const std::vector<cache::EntryPtr>& copies) {
  const auto usual = worker.storage.store.visitors().usual(policy::fragment_key_of(url), worker.now());
  if (!usual) return std::nullopt;
  http::RequestHead head = request_as(*usual, url);
  const policy::Request request = policy::classify(head, {.scheme = url.scheme}, worker.site->routes);
  const auto serves_them = [&](const cache::EntryPtr& each) {
    return is_for_sender_of(request, each->answer());
  };
  return std::ranges::any_of(copies, serves_them) ? std::nullopt : std::optional(head);
}

}  // namespace herdless::proxy
