#include "proxy/purge/dialects.hpp"

#include "cache/purge/pattern.hpp"
#include "net/address.hpp"
#include "policy/request/key.hpp"
#include "policy/sharing/header_names.hpp"
#include "proxy/purge/tag_pattern.hpp"

namespace herdless::proxy {
namespace {

using Scope = cache::Purge::Scope;

constexpr std::string_view anything = ".*";
constexpr std::array<std::string_view, 4> tag_list_fields{"xkey", "xkey-purge", "Surrogate-Key",
                                                          "xkey-softpurge"};
constexpr std::array<std::string_view, 6> tag_pattern_fields{
    "X-Cache-Tags-Pattern", "X-Magento-Tags-Pattern", "ApiPlatform-Ban-Regex", "X-Cache-Tags",
    "Cache-Tags",           "Purge-Cache-Tags"};

constexpr std::string_view only_wildcards = "only a path with a wildcard at its end is understood";

bool is_field_of_a_purge(std::string_view name, std::string_view method) {
  return http::is_one_of(name, tag_list_fields) || http::is_one_of(name, tag_pattern_fields) ||
         http::iequals(name, "X-Purge-Method") ||
         (method == "BAN" && (http::iequals(name, "X-Url") || http::iequals(name, "X-Content-Type")));
}

// A tag for which several fields ask is purged once for each, which does no harm.
struct TagsAsked {
  bool has_field = false;
  bool is_any = false;
  std::vector<std::string> tags;
  std::string mistake;
};

TagsAsked tags_asked(const http::Fields& request) {
  TagsAsked asked;
  for (const http::Field field : request) {
    const bool is_list = http::is_one_of(field.name, tag_list_fields);
    if (!is_list && !http::is_one_of(field.name, tag_pattern_fields)) continue;
    asked.has_field = true;
    if (is_list) {
      add_tags_in_list(field.value, asked.tags);
    } else if (field.value == anything) {
      asked.is_any = true;
    } else if (!add_tags_in_pattern(field.value, asked.tags)) {
      asked.mistake = concat(field.name, " is not a list of tags");
    }
  }
  if (asked.has_field && !asked.is_any && asked.tags.empty() && asked.mistake.empty())
    asked.mistake = "its tag header is empty";
  return asked;
}

// FOSHttpCache's ban. It sends `.*` for what does not matter.
struct Ban {
  explicit Ban(const http::RequestHead& request) {
    if (request.method != "BAN") return;
    for (const auto& [name, condition] : {std::pair{"X-Host", &conditions.host},
                                          {"X-Url", &conditions.target},
                                          {"X-Content-Type", &conditions.content_type}}) {
      const std::string_view value = request.fields.value(name);
      has_field |= !value.empty();
      if (value != anything) *condition = value;
      narrows |= !condition->empty();
    }
  }

  bool has_field = false;
  bool narrows = false;
  cache::Pattern::Conditions conditions;
};

std::string order_by_fields(const TagsAsked& asked, Ban ban, Orders& orders) {
  const bool has_tags = !asked.tags.empty() && !asked.is_any;
  if (ban.narrows) {
    std::string tags;
    for (const std::string& tag : asked.tags) append(tags, tags.empty() ? "" : " ", tag);
    if (has_tags) ban.conditions.tags = tags;
    orders.add(Scope::pattern, ban.conditions.text());
    const std::string mistake = cache::Pattern::mistake_in(ban.conditions);
    return mistake.empty() ? "" : "its regular expression cannot be used: " + mistake;
  }
  if (!has_tags) return orders.add(Scope::all, ""), "";
  for (const std::string& tag : asked.tags) orders.add(Scope::tag, tag);
  return "";
}

// A host such as `127.0.0.1` or `varnish` is how the app reaches us, and does not name the site.
bool names_the_proxy(std::string_view authority) {
  const std::string_view host = http::host_of(authority);
  return host.find('.') == std::string_view::npos || net::Address::parse(host, 0);
}

// Returns an expression that matches this start of a target, however it is spelled.
std::string expression_for(std::string_view start) {
  return cache::Pattern::starting_with(policy::target_in(policy::normal_form(concat("http://a", start))));
}

std::string order_by_start(std::string_view authority, std::string_view start, Orders& orders) {
  if (start.find_first_of("*^$|\\[]{}()") != std::string_view::npos) return std::string(only_wildcards);
  if (!names_the_proxy(authority)) {
    orders.add_prefix(authority, start);
  } else if (start == "/") {
    orders.add(Scope::all, "");
  } else {
    orders.add(Scope::pattern, cache::Pattern::Conditions{.target = expression_for(start)}.text());
  }
  return "";
}

void order_on_every_host(std::string_view target, Orders& orders) {
  std::string expression;
  for (const std::string& spelling : orders.targets_in_keys(target))
    append(expression, expression.empty() ? "" : "|", expression_for(spelling), '$');
  orders.add(Scope::pattern, cache::Pattern::Conditions{.target = expression}.text());
}

// Brackets alone do not make an expression, since Next.js has files such as `[slug].js`.
bool looks_like_expression(std::string_view target) {
  const std::string_view path = http::path_of(target);
  const auto has = [&](std::string_view text) { return path.find(text) != std::string_view::npos; };
  return target.find('\\') != std::string_view::npos || path.find_first_of("*^|") != std::string_view::npos ||
         path.ends_with('$') || path.ends_with('(') || has(".+") || has("]+") || has(")+") || has("]{");
}

// An unknown header may say what to purge. On `/` any header may, since apps send their tags and patterns
// there. A header that is named like a secret only authenticates the app.
std::string_view unknown_order(const http::RequestHead& request, bool has_known_order) {
  const bool names_no_page = !has_known_order && (request.target == "/" || request.target == "/.*");
  for (const http::Field field : request.fields) {
    if (policy::is_harmless_header(field.name) || is_field_of_a_purge(field.name, request.method)) continue;
    if (names_no_page && !policy::is_like_secret(field.name)) return field.name;
    const std::string name = concat('-', http::lowercase(field.name));
    for (const std::string_view word : {"-tag", "-ban", "-regex", "-pattern", "-url", "-group", "-pool"}) {
      if (name.find(word) != std::string::npos && !policy::is_like_secret(name)) return field.name;
    }
  }
  return {};
}

std::string order_by_target(const http::RequestHead& request, bool had_absolute_target, Orders& orders) {
  const std::string_view target = request.target;
  const std::string_view authority = request.fields.value("Host");
  const bool is_ban = request.method == "BAN";
  const bool is_regex = http::iequals(request.fields.value("X-Purge-Method"), "regex");
  if (is_ban && (target == "/.*" || target == "/")) return orders.add(Scope::all, ""), "";
  // A wiki sends absolute targets, and may have a page whose name looks like a pattern.
  const bool may_be_pattern = !had_absolute_target || is_ban || is_regex;
  if (may_be_pattern && target.ends_with('*')) {
    const size_t wildcard = target.ends_with(anything) ? anything.size() : 1;
    return order_by_start(authority, target.substr(0, target.size() - wildcard), orders);
  }
  if (is_regex || (may_be_pattern && looks_like_expression(target))) return std::string(only_wildcards);
  if (is_ban || request.method == "PURGEKEYS")
    return "it has neither a wildcard nor a header with tags that herdless knows";
  if (names_the_proxy(authority) && !had_absolute_target) {
    order_on_every_host(target, orders);
  } else {
    orders.add_url(authority, target);
  }
  return "";
}

}  // namespace

bool is_purge_method(std::string_view method) {
  return method == "PURGE" || method == "BAN" || method == "URIBAN" || method == "PURGEKEYS";
}

std::string read_purge(const http::RequestHead& request, bool had_absolute_target, Orders& orders) {
  const TagsAsked asked = tags_asked(request.fields);
  if (!asked.mistake.empty()) return asked.mistake;
  if (request.fields.has("xkey-softpurge") && !request.fields.has("xkey-purge")) orders.soften();
  const Ban ban(request);
  if (const std::string_view name = unknown_order(request, asked.has_field || ban.has_field); !name.empty())
    return concat("herdless does not know what ", name, " asks of ", request.method);
  if (asked.has_field || ban.has_field) return order_by_fields(asked, ban, orders);

  const std::string way = http::lowercase(request.fields.value("X-Purge-Method"));
  if (way == "tags") return "it has no header with tags that herdless knows";
  if (!way.empty() && way != "regex" && way != "exact" && way != "default")
    return "its X-Purge-Method is unknown";
  return order_by_target(request, had_absolute_target, orders);
}

}  // namespace herdless::proxy
