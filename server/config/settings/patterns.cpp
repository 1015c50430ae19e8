#include "config/settings/patterns.hpp"

#include "http/text/text.hpp"
#include "policy/routing/route.hpp"

namespace herdless::config {
namespace {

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
  for (const std::string_view gap : {",/", ", /", ",*", ", *", " /"}) {
    if (written.find(gap) != std::string::npos)
      value.fail_expecting(R"(one path; write several as ["/a", "/b"])");
  }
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

}  // namespace herdless::config
