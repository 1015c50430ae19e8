#include "config/settings/route_types.hpp"

#include <filesystem>

#include "config/config.hpp"
#include "config/settings/types.hpp"
#include "http/text/text.hpp"
#include "http/url/url.hpp"

namespace herdless::config {
namespace {

constexpr size_t largest_error_page = size_t{1} << 20U;
constexpr size_t most_header_rules = 100;

policy::Redirect read_redirect(const Value& value) {
  constexpr std::string_view expected =
      "https://, a site such as https://example.com, or a page such as /new";
  const std::string text = http::escape_as_a_browser_would(value.text(expected));
  if (text.find_first_of("?#$*\\") != std::string::npos)
    value.fail("has no query, fragment or variable: the request's own path and query are kept");
  if (text == "https://" || text == "http://") return {std::string(http::before(text, ':')), {}, {}};
  if (text.starts_with('/') && !text.starts_with("//")) return {{}, {}, text};
  const std::optional<http::Url> url = http::parse_url(text);
  if (!url) value.fail_expecting(expected);
  return {url->scheme, url->authority, url->target == "/" ? "" : url->target};
}

policy::ErrorPage read_error_page(const Value& value) {
  const std::string file = value.text("a file");
  const std::string extension = http::lowercase(std::filesystem::path(file).extension().string());
  const std::string_view type = extension == ".json"  ? "application/json"
                                : extension == ".txt" ? "text/plain; charset=utf-8"
                                                      : "text/html; charset=utf-8";
  return {file, type, value.attempt([&] { return read_whole_file(file, largest_error_page); })};
}

// Refuses a header that herdless manages itself. `name` may end in a star.
void refuse_if_ours(const Value& value, const std::string& name, policy::Names ours) {
  if (!http::is_token(name)) value.fail("is not the name of a header");
  ours.insert(ours.begin(), {"Content-Length", "Transfer-Encoding", "Content-Encoding", "Content-Range",
                             "Connection", "Keep-Alive", "Upgrade", "TE", "Trailer", "Expect"});
  for (const std::string& each : ours) {
    if (policy::names_header(name, each)) value.fail(concat("herdless looks after ", each, " itself"));
  }
}

void update_dropped_names(policy::HeaderRules& rules) {
  policy::Names names = rules.remove;
  for (const auto& [lower, field] : rules.set) names.push_back(lower);
  rules.dropped = std::move(names);
}

std::string listed(const policy::HeaderRules& rules, bool with_values) {
  std::string out;
  for (const auto& [lower, field] : rules.set)
    append(out, out.empty() ? "" : ", ", field.first, ": ", with_values ? field.second : "...");
  return concat('{', out, '}');
}

}  // namespace

Type patterns(policy::Names& field, ReadItem read_item) {
  return names(field, read_item).then([&field](const Value& value) {
    if (field.empty()) value.fail("needs at least one pattern");
  });
}

Type credential_headers(policy::Route& route) {
  Type type = names(route.written_credential_headers).then([&route](const Value&) {
    route.credential_headers = union_of(route.credential_headers.names, route.written_credential_headers);
  });
  type.show = [&route] { return bracketed(route.credential_headers.names); };
  return type;
}

Type headers_to_bypass(policy::Route& route) {
  const auto add = [&route](const Value& list) {
    constexpr std::string_view expected = R"(a header's name, or "Name: pattern" in quotes)";
    for (const Value& item : list.items()) {
      const std::string text = item.text(expected);
      std::string_view value = text;
      policy::HeaderPattern pattern{std::string(http::take_until(value, ':'))};
      if (!http::is_token(pattern.name) || pattern.name.find('*') < pattern.name.size() - 1)
        item.fail_expecting(expected);
      if (!http::trim(value).empty()) pattern.value = http::lowercase(http::trim(value));
      route.bypasses_credentials |= pattern.name == "credentials";
      if (std::ranges::count(route.bypass_headers, pattern) > 0) continue;
      route.bypass_header_filter = route.bypass_header_filter | http::NameFilter(std::array{pattern.name});
      route.bypass_headers.push_back(std::move(pattern));
    }
  };
  const auto show = [&route] {
    policy::Names items;
    for (const auto& [name, value] : route.bypass_headers)
      items.push_back(value == "*" ? name : concat('"', name, ": ", value, '"'));
    return bracketed(items);
  };
  return Type{.read = add, .add = add, .show = show, .is_list = true}.before([&route] {
    route.bypass_headers.clear();
    route.bypasses_credentials = false;
  });
}

Type redirect_target(std::optional<policy::Redirect>& field) {
  return scalar(
      [&field](const Value& value) {
        field = value.is_off() ? std::nullopt : std::optional(read_redirect(value));
      },
      [&field]() -> std::optional<std::string> {
        if (!field) return std::nullopt;
        return concat(field->scheme, field->scheme.empty() ? "" : "://", field->authority, field->path);
      });
}

Type error_page_file(std::shared_ptr<const policy::ErrorPage>& field) {
  return scalar(
      [&field](const Value& value) {
        field = value.is_off() ? nullptr : std::make_shared<const policy::ErrorPage>(read_error_page(value));
      },
      [&field] { return field ? std::optional(field->file) : std::nullopt; });
}

Type esi_switch(policy::Esi& field) {
  using policy::Esi;
  const auto read = [&field](const Value& value) {
    if (!value.is_on() && !value.is_off() && !value.is("always"))
      value.fail_expecting("true, false or always");
    field = value.is_off() ? Esi::off : value.is_on() ? Esi::where_asked : Esi::always;
  };
  return {.read = read,
          .show =
              [&field] {
                return std::array{"false", "true", "always"}.at(static_cast<size_t>(field));
              },
          .json_types = {"boolean", "string"},
          .range = "`true`, `false`, `always`"};
}

Type headers_to_remove(policy::HeaderRules& rules, Side side) {
  Type type = names(rules.remove).then([&rules, side](const Value& value) {
    for (const std::string& name : rules.remove)
      refuse_if_ours(value, name, side == Side::request ? policy::Names{"Host"} : policy::Names());
    std::erase_if(rules.set,
                  [&](const auto& item) { return policy::lists_header(rules.remove, item.first); });
    update_dropped_names(rules);
  });
  type.add = [&rules, add = type.add](const Value& value) { add(value), update_dropped_names(rules); };
  return type;
}

Type headers_to_set(policy::HeaderRules& rules, Side side) {
  const auto read = [&rules, side](const Value& mapping) {
    for (const auto& [name, value] : mapping.members()) {
      if (name.find('*') != std::string::npos) value.fail("is not the name of a header");
      refuse_if_ours(value, name, {});
      if (side == Side::request)
        refuse_if_ours(value, name, {"Accept-Encoding", "Range", "If-None-Match", "If-Modified-Since"});
      const std::string text = value.text("a value; to drop a header, use `remove`");
      if (http::iequals(name, "Host") && !http::is_valid_authority(text)) value.fail_expecting("a host");
      rules.set[http::lowercase(name)] = {name, text};
    }
    if (rules.set.size() > most_header_rules)
      mapping.fail(concat("has more than ", most_header_rules, " headers"));
    update_dropped_names(rules);
  };
  // `explain` hides the values of request headers, since they may be secrets.
  return {.read = read,
          .show = [&rules, side] { return listed(rules, side == Side::response); },
          .canonical = [&rules] { return listed(rules, true); },
          .json_types = {"object"}};
}

}  // namespace herdless::config
