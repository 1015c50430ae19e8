#include "policy/routing/redirect.hpp"

#include "policy/request/key.hpp"

namespace herdless::policy {

std::string redirect_location(const Route& route, std::string_view scheme, std::string_view authority,
                              std::string_view target) {
  if (!route.redirect || !target.starts_with('/')) return {};
  const Redirect& to = *route.redirect;
  const bool changes_scheme = !to.scheme.empty() && to.scheme != scheme;
  // A port does not carry over to another scheme.
  const std::string_view kept_authority = changes_scheme ? http::host_of(authority) : authority;
  const std::string_view path = http::path_of(target);
  // Both are reused, so that a hit allocates nothing.
  thread_local std::string here;
  thread_local std::string there;
  here.clear();
  there.clear();
  append_site(here, scheme, authority);
  append_site(there, changes_scheme ? to.scheme : scheme,
              to.authority.empty() ? kept_authority : to.authority);
  if (here == there && (to.path.empty() || to.path == path)) return {};
  return concat(there, to.path.empty() ? path : to.path, target.substr(path.size()));
}

}  // namespace herdless::policy
