#include "proxy/purge/invalidation.hpp"

#include "http/caching/tags.hpp"
#include "policy/request/key.hpp"
#include "proxy/purge/orders.hpp"

namespace herdless::proxy {
namespace {

std::string site_of(const http::Url& url) {
  std::string site;
  policy::append_site(site, url.scheme, url.authority);
  return site;
}

void purge_after_write(Worker& worker, const Site& site, const policy::Request& request,
                       const http::Fields& answer) {
  // The write's route and the page's route each have an `on_write`, and the weaker one counts.
  const auto invalidate = [&](const http::Url& url) {
    const policy::Route& route = site.routes.find(url);
    const policy::OnWrite effect = std::max(route.on_write, request.route->on_write);
    if (!route.cache || effect == policy::OnWrite::ignore) return;
    for (std::string& key : policy::keys_of(url, site.routes))
      worker.storage.purger.purge({cache::Purge::Scope::url, std::move(key), effect == policy::OnWrite::soft},
                                  worker.now());
  };
  const http::Url requested = request.url();
  invalidate(requested);
  for (const std::string_view name : {"Location", "Content-Location"}) {
    const auto reference = answer.first(name);
    const auto url = reference ? http::resolve(requested, *reference) : std::nullopt;
    if (url && site_of(*url) == site_of(requested)) invalidate(*url);
  }
}

}  // namespace

void purge_as_told(Worker& worker, const Site& site, const policy::Request& request,
                   const http::ResponseHead& answer) {
  const std::string_view authority = request.head->fields.value("Host");
  Orders orders(site.routes, site.ports, site.purge.soft);
  if (!request.head->is_safe()) {
    if (answer.status < 400) purge_after_write(worker, site, request, answer.fields);
    for (const std::string& group : http::groups_in(answer.fields, "Cache-Group-Invalidation"))
      orders.add(cache::Purge::Scope::tag, concat(group, ' ', http::host_of(authority)));
  }
  answer.fields.for_each_item("X-Cache-Invalidate", [&](std::string_view item) {
    const auto url = http::resolve(request.url(), http::escape_as_a_browser_would(item));
    if (!url || !http::iequals(http::host_of(url->authority), http::host_of(authority))) return;
    const std::string_view target = url->target;
    target.ends_with('*') ? orders.add_prefix(url->authority, target.substr(0, target.size() - 1))
                          : orders.add_url(url->authority, target);
  });
  worker.storage.purger.purge_each(orders.take(), worker.now());
}

}  // namespace herdless::proxy
