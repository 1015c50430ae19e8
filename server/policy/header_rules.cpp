#include "policy/header_rules.hpp"

#include "http/negotiation.hpp"
#include "policy/forwarding.hpp"

namespace herdless::policy {
namespace {

constexpr auto freshness_fields = http::name_list({"Cache-Control", "Expires", "Pragma", "Age", "Date"});

// Browsers count a page's age from its Date too.
void append_browser_lifetime(std::string& out, std::string_view head, Duration lifetime, http::Date today) {
  static constexpr auto kept = std::to_array<std::string_view>({"public", "immutable", "no-transform"});
  thread_local std::pair<http::Date, std::string> date;
  if (date.first != today) date = {today, http::format_date(today)};
  append(out, "Date: ", date.second, "\r\nCache-Control: ");
  while (!head.empty()) {
    http::Field field = http::take_field(head);
    while (http::iequals(field.name, "Cache-Control") && !field.value.empty()) {
      const std::string_view directive = http::take_item(field.value);
      if (http::is_one_of(directive, kept)) append(out, directive, ", ");
    }
  }
  append(out, "max-age=", lifetime / 1s, "\r\n");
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

void edit_for_client(std::string& out, std::string_view head, const Route& route,
                     std::optional<http::Date> shared_at) {
  const HeaderRules& rules = route.response_rules;
  const bool tells_lifetime = route.browser_ttl && shared_at && !lists_header(rules.dropped, "Cache-Control");
  out.clear();
  append(out, http::take_until(head, '\n'), '\n');
  if (tells_lifetime) append_browser_lifetime(out, head, *route.browser_ttl, *shared_at);
  while (!head.empty()) {
    const std::string_view line = http::take_until(head, '\n');
    const std::string_view name = http::before(line, ':');
    if (!lists_header(rules.dropped, name) && !(tells_lifetime && http::is_one_of(name, freshness_fields)))
      append(out, line, '\n');
  }
  for (const auto& [lower, field] : rules.set) append(out, field.first, ": ", field.second, "\r\n");
}

}  // namespace herdless::policy
