#include "config/settings/route_types.hpp"

#include <boost/algorithm/string/join.hpp>
#include <filesystem>

#include "config/config.hpp"
#include "http/url/url.hpp"

namespace herdless::config {
namespace {

constexpr size_t largest_error_page = size_t{1} << 20U;
constexpr size_t most_header_rules = 100;

// Expands `*.{css,js}` to the list that the user should write.
std::string as_a_list(std::string_view pattern) {
  const std::string_view start = http::take_until(pattern, '{');
  std::string_view choices = http::take_until(pattern, '}');
  if (choices.find(',') == std::string_view::npos) return escaped(concat(start, '*', pattern));
  std::string list;
  while (!choices.empty())
    append(list, list.empty() ? "[" : ", ", escaped(concat(start, http::take_until(choices, ','), pattern)));
  return list + ']';
}

// `example` is a regular expression and the pattern for it.
void refuse_other_syntax(const Value& value, std::string_view pattern, std::string_view example) {
  if (pattern.starts_with('^') || pattern.starts_with('~') || pattern.ends_with('$') ||
      pattern.find_first_of("|\\") != std::string_view::npos || pattern.ends_with("_.*"))
    value.fail(concat("is a pattern, not a regular expression; for ", example));
  if (pattern.find('{') != std::string_view::npos)
    value.fail("only `*` is special in a pattern; write " + as_a_list(pattern));
}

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

std::shared_ptr<const policy::ErrorPage> read_error_page(const Value& value) {
  const std::string file = value.text("a file");
  const std::string extension = http::lowercase(std::filesystem::path(file).extension().string());
  const std::string_view type = extension == ".json"  ? "application/json"
                                : extension == ".txt" ? "text/plain; charset=utf-8"
                                                      : "text/html; charset=utf-8";
  std::string body = value.attempt([&] { return read_whole_file(file, largest_error_page); });
  return std::make_shared<const policy::ErrorPage>(policy::ErrorPage{file, type, std::move(body)});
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

std::string read_name(const Value& value) {
  std::string name = value.text("a name");
  if (name.starts_with('!'))
    value.fail("a list has no exceptions; to ignore all parameters but some, write `query: {keep: [page]}`");
  refuse_other_syntax(value, name, R"(^(a_.*|b)$ write ["a_*", b])");
  if (name.empty() || name.find_first_of(" ,;=&") != std::string::npos)
    value.fail_expecting("one name; write several as [a, b]");
  return name;
}

std::string read_key_header(const Value& value) {
  static constexpr auto in_the_key_or_left_out = std::to_array<std::string_view>(
      {"Host", "Accept-Encoding", "Range", "If-*", "Cache-Control", "Pragma"});
  std::string name = read_name(value);
  if (!http::is_token(name) || name.find('*') != std::string::npos)
    value.fail_expecting("the whole name of a header");
  if (policy::lists_header(in_the_key_or_left_out, name))
    value.fail("herdless looks after this header itself");
  return name;
}

std::string read_path(const Value& value) {
  const std::string written = value.text("a path such as /news/*");
  if (written.starts_with('!')) value.fail("a pattern has no exceptions; give them an earlier route");
  refuse_other_syntax(value, written, R"(^/(api|rpc)/.*$ write ["/api/*", "/rpc/*"])");
  if (!written.starts_with('/') && !written.starts_with('*'))
    value.fail_expecting("a path that starts with / or *");
  if (written.find('?') != std::string::npos)
    value.fail("a route matches the path without its query; see query.bypass");
  if (written.find(" #") != std::string::npos) value.fail("its quote is not closed before the comment");
  if (http::contains_any(written, {",/", ", /", ",*", ", *", " /"}))
    value.fail_expecting(R"(one path; write several as ["/a", "/b"])");
  std::string path;
  for (std::string_view rest = written;;) {
    const bool has_wildcard = rest.find('*') != std::string_view::npos;
    for (const char c : http::percent_decode(http::take_until(rest, '*'))) {
      if (static_cast<unsigned char>(c) < ' ') value.fail("holds a line break or another control character");
      path.push_back(c == '*' ? policy::literal_star : c);
    }
    if (!has_wildcard) return path;
    path.push_back('*');
  }
}

std::string read_host(const Value& value) {
  std::string host = http::lowercase(value.text("a host name"));
  refuse_other_syntax(value, host, R"(^(www\.)?example\.com$ write [example.com, www.example.com])");
  if (host.starts_with('.')) value.fail(concat("write [", host.substr(1), ", \"*", host, "\"]"));
  if (host.empty() || host.find_first_of("/ ,!") != std::string::npos)
    value.fail_expecting(R"(a host such as example.com or "*.example.com"; write several as [a, b])");
  return host;
}

policy::Names read_list(const Value& list, ReadItem read_item) {
  policy::Names all;
  for (const Value& item : list.items()) all.push_back(read_item(item));
  return all;
}

policy::Names union_of(policy::Names names, const policy::Names& more) {
  for (const std::string& name : more) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

std::string bracketed(const policy::Names& list) {
  return concat('[', boost::join(list, ", "), ']');
}

std::string in_canonical_order(policy::Names list) {
  std::ranges::sort(list);
  std::string out = "[";
  for (const std::string& name : list) append(out, name, ',');
  return out;
}

Type more_of(const Type& list) {
  return {.read = list.add, .show = [] { return std::nullopt; }, .is_list = true};
}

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
  const auto spelled = [](const policy::Redirect& to) {
    return concat(to.scheme, to.scheme.empty() ? "" : "://", to.authority, to.path);
  };
  return scalar(
      [&field](const Value& v) { field = v.is_off() ? std::nullopt : std::optional(read_redirect(v)); },
      shown(field, spelled));
}

Type error_page_file(std::shared_ptr<const policy::ErrorPage>& field) {
  return scalar([&field](const Value& v) { field = v.is_off() ? nullptr : read_error_page(v); },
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
          .show = choice(field, {"false", "true", "always"}).show,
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
