#include "proxy/warm/own_requests.hpp"

#include "policy/forwarding.hpp"
#include "policy/key.hpp"

namespace herdless::proxy {
namespace {

using Visitor = cache::RecentVisitors::Profile;

// Fewer fetches from inside may be only the operator's tries, before the public is let in.
constexpr int fetches_of_an_inside_site = 32;

Visitor usual_visitor(Worker& worker, const http::Url& url) {
  const std::string_view guess =
      worker.site->has_only_local_visitors ? policy::loopback_placeholder : policy::placeholder_for_anyone;
  return worker.storage.store.visitors()
      .usual(policy::fragment_key_of(url), worker.now())
      .value_or(Visitor{std::string(guess), ""});
}

http::RequestHead request_as(const Visitor& visitor, const http::Url& url) {
  http::RequestHead head{"GET", url.target, 11, {}};
  head.fields.add("Host", url.authority);
  head.fields.add("User-Agent", "herdless/" HERDLESS_VERSION);
  head.fields.add("Accept", "*/*");
  const std::string_view address = visitor.network.empty() ? policy::internet_placeholder : visitor.network;
  policy::apply_forwarding(head.fields, {address, url.scheme == "https", false});
  for (const http::Field field : http::Fields::from_wire(visitor.lines))
    head.fields.add(field.name, field.value);
  return head;
}

// Whatever else the copy varies on, it is for this request's network and unknown headers.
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
  return request_as(usual_visitor(worker, url), url);
}

std::optional<http::RequestHead> request_for_copy(Worker& worker, const http::Url& url,
                                                  const cache::Answer& copy, bool on_demand) {
  const auto senders =
      worker.storage.store.visitors().with_headers_of(policy::fragment_key_of(url), copy, worker.now());
  if (!senders || copy.is_for_one_password() || copy.is_for_one_address()) return std::nullopt;
  if (!on_demand && !senders->lines.empty() && !senders->is_from_several_clients) return std::nullopt;
  Visitor visitor = usual_visitor(worker, url);
  // A copy that does not go by headers may still come from an origin that demands the CDN's secret.
  if (policy::vary_lists(copy.vary, policy::audience::headers) ||
      policy::vary_lists(copy.vary, policy::audience::secrets))
    visitor.lines = senders->lines;
  // One that is for every network must not be made for an inside one.
  if (!worker.site->has_only_local_visitors && visitor.fetches < fetches_of_an_inside_site)
    visitor.network = policy::placeholder_for_anyone;
  http::RequestHead head = request_as(visitor, url);
  policy::replay_variant(copy.variant(), head.fields);
  return head;
}

std::vector<http::RequestHead> requests_for_missing_copies(Worker& worker, const http::Url& url,
                                                           const std::vector<cache::EntryPtr>& copies) {
  const Visitor usual = usual_visitor(worker, url);
  std::vector<http::RequestHead> heads;
  const bool may_have_other_visitors =
      !worker.site->has_only_local_visitors && usual.fetches > 0 && usual.fetches < fetches_of_an_inside_site;
  if (copies.empty() && !usual.network.empty() && may_have_other_visitors)
    heads.push_back(request_as({"", usual.lines}, url));
  http::RequestHead head = request_as(usual, url);
  const policy::Request request = policy::classify(head, {.scheme = url.scheme}, worker.site->routes);
  // With no visitor seen, there is no reason to add to the copies that there are.
  const bool is_served = std::ranges::any_of(copies, [&](const cache::EntryPtr& each) {
    return usual.fetches == 0 ? each->answer().is_plain() : is_for_sender_of(request, each->answer());
  });
  if (!is_served) heads.push_back(std::move(head));
  return heads;
}

}  // namespace herdless::proxy
