#include "policy/routing/header_rules.hpp"

#include "http/caching/negotiation.hpp"
#include "policy/request/forwarding.hpp"

namespace herdless::policy {
namespace {

constexpr auto freshness_fields = http::name_list({"Cache-Control", "Expires", "Pragma", "Age", "Date"});

template <typename Keep>
void append_directives(std::string& out, std::string_view head, std::string_view name, const Keep& keep) {
  while (!head.empty()) {
    http::Field field = http::take_field(head);
    while (http::iequals(field.name, name) && !field.value.empty()) {
      const std::string_view directive = http::take_item(field.value);
      if (keep(http::before(directive, '='))) append(out, directive, ", ");
    }
  }
}

// Browsers count a page's age from its Date too.
void append_browser_lifetime(std::string& out, std::string_view head, Duration lifetime, bool is_private,
                             http::Date today) {
  thread_local std::pair<http::Date, std::string> date;
  if (date.first != today) date = {today, http::format_date(today)};
  append(out, "Date: ", date.second, "\r\nCache-Control: ", is_private ? "private, " : "");
  append_directives(out, head, "Cache-Control", [&](std::string_view name) {
    return http::iequals(name, "no-transform") || (http::iequals(name, "public") && !is_private) ||
           (http::iequals(name, "immutable") && lifetime > 0s);
  });
  append(out, "max-age=", lifetime / 1s, "\r\n");
}

// Appends the origin's Cache-Control without the directives that are untrue of an expired or private copy.
void append_narrowed_control(std::string& out, std::string_view head, ServedCopy terms) {
  static constexpr auto of_a_lifetime =
      std::to_array<std::string_view>({"max-age", "s-maxage", "immutable", "stale-while-revalidate"});
  static constexpr auto of_sharing = std::to_array<std::string_view>({"public", "private", "s-maxage"});
  append(out, "Cache-Control: ");
  append_directives(out, head, "Cache-Control", [&](std::string_view name) {
    return !(terms.is_expired && http::is_one_of(name, of_a_lifetime)) &&
           !(terms.is_private && http::is_one_of(name, of_sharing));
  });
  append(out, terms.is_private ? "private" : "", terms.is_private && terms.is_expired ? ", " : "",
         terms.is_expired ? "max-age=0" : "", "\r\n");
}

// These outrank Cache-Control in a CDN, as CDN-Cache-Control and Netlify-CDN-Cache-Control do.
bool gives_outer_caches_a_lifetime(std::string_view name) {
  constexpr std::string_view ending = "-Cache-Control";
  return http::iequals(name.substr(name.size() - std::min(name.size(), ending.size())), ending) ||
         http::is_one_of(
             name, std::to_array<std::string_view>({"Surrogate-Control", "X-Accel-Expires", "Edge-Control"}));
}

// An outer cache may be the one that fills in the page's fragments.
void append_surrogate_content(std::string& out, std::string_view head) {
  std::string content;
  append_directives(content, head, "Surrogate-Control",
                    [](std::string_view name) { return http::iequals(name, "content"); });
  if (!content.empty()) append(out, "Surrogate-Control: ", content, "max-age=0\r\n");
}

}  // namespace

void remove_unwanted_fields(http::Fields& request, const Route& route) {
  static constexpr auto needed = std::to_array<std::string_view>({"Host", "Accept-Encoding", "Via"});
  const auto& dropped = route.request_rules.dropped;
  request.remove_among_if(dropped.filter, [&](http::Field field) {
    return lists_header(dropped, field.name) && !http::is_one_of(field.name, needed) &&
           !is_forwarding_header(field.name);
  });
}

void edit_for_origin(http::Fields& request, const Route& route) {
  if (route.esi != Esi::off) {
    request.set("Surrogate-Capability", R"(herdless="Surrogate/1.0 ESI/1.0")");
    // We must be able to read the page.
    request.set("Accept-Encoding", http::encoding_weights(request).gzip > 0 ? "gzip" : "identity");
  }
  request.remove_if([&](http::Field field) { return lists_header(route.request_rules.dropped, field.name); });
  for (const auto& [lower, field] : route.request_rules.set) request.add(field.first, field.second);
}

void edit_for_client(std::string& out, std::string_view head, int status, const Route& route,
                     ServedCopy terms, http::Date today) {
  const HeaderRules& rules = route.response_rules;
  const bool may_tell = !lists_header(rules.dropped, "Cache-Control");
  // An error may be over at any moment. Zero still applies, since it takes the origin's lifetime away.
  const bool tells_lifetime =
      may_tell && terms.is_shared && route.browser_ttl && (status < 400 || route.browser_ttl == 0s);
  const bool narrows = terms.is_expired || terms.is_private;
  out.clear();
  append(out, http::take_until(head, '\n'), '\n');
  if (tells_lifetime) {
    append_browser_lifetime(out, head, terms.is_expired ? 0s : *route.browser_ttl, terms.is_private, today);
  } else if (narrows && may_tell) {
    append_narrowed_control(out, head, terms);
  }
  if (narrows && !lists_header(rules.dropped, "Surrogate-Control")) append_surrogate_content(out, head);
  const auto is_replaced = [&](std::string_view name) {
    if (tells_lifetime && http::is_one_of(name, freshness_fields)) return true;
    return narrows && (http::iequals(name, "Cache-Control") || gives_outer_caches_a_lifetime(name) ||
                       (terms.is_expired && http::iequals(name, "Expires")));
  };
  // Each run of lines that stay is copied at once, since every hit on a route with rules comes here.
  for (std::string_view rest = head; !rest.empty();) {
    const char* const line = rest.data();
    const std::string_view name = http::before(http::take_until(rest, '\n'), ':');
    if (!lists_header(rules.dropped, name) && !is_replaced(name)) continue;
    out.append(head.data(), line);
    head = rest;
  }
  out.append(head);
  for (const auto& [lower, field] : rules.set) append(out, field.first, ": ", field.second, "\r\n");
}

}  // namespace herdless::policy
