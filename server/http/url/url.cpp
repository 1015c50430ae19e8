#include "http/url/url.hpp"

#include <algorithm>
#include <boost/url.hpp>

#include "http/text/text.hpp"
#include "http/url/path.hpp"

namespace herdless::http {

namespace {

namespace urls = boost::urls;

// Browsers send characters that RFC 3986 does not allow, and a key must keep their exact bytes. So we escape
// all of those for Boost.URL, including `%`. Decoding a part once then restores it.
std::string in_strict_form(std::string_view text) {
  static constexpr auto kept = urls::unreserved_chars + urls::grammar::lut_chars(":/?@!$&'()*+,;=");
  const size_t slashes = text.find('/');
  const bool has_authority =
      slashes != std::string_view::npos && text.substr(slashes).starts_with("//") &&
      (slashes == 0 || (text.find_first_of(":?") == slashes - 1 && text[slashes - 1] == ':'));
  const size_t path = has_authority ? std::min(text.find_first_of("/?", slashes + 2), text.size()) : 0;
  return concat(text.substr(0, path), urls::encode(text.substr(path), kept));
}

std::optional<Url> as_request_url(const urls::url_view_base& parsed) {
  // Boost.URL's decode() trusts a size that Boost 1.81 leaves wrong when it removes dot segments.
  Url url{lowercase(parsed.scheme()), std::string(parsed.encoded_authority()),
          percent_decode(std::string_view(parsed.encoded_target()))};
  if ((url.scheme != "http" && url.scheme != "https") || !is_valid_authority(url.authority))
    return std::nullopt;
  if (!url.target.starts_with('/')) url.target.insert(0, "/");
  return url;
}

}  // namespace

std::optional<Url> parse_url(std::string_view text) {
  text = before(text, '#');
  if (std::any_of(text.begin(), text.end(), is_space_or_control)) return std::nullopt;
  const std::string strict = in_strict_form(text);
  const auto parsed = urls::parse_uri(strict);
  return parsed ? as_request_url(*parsed) : std::nullopt;
}

std::optional<Url> resolve(const Url& base, std::string_view reference) {
  const std::string strict_base = in_strict_form(base.text());
  const std::string strict_reference = in_strict_form(before(reference, '#'));
  const auto from = urls::parse_uri(strict_base);
  const auto to = urls::parse_uri_reference(strict_reference);
  urls::url resolved;
  auto url = from && to && urls::resolve(*from, *to, resolved) ? as_request_url(resolved) : std::nullopt;
  if (!url) return url;
  // Boost 1.81 keeps the `..` segments that climb above the root.
  const std::string_view path = path_of(url->target);
  url->target.replace(0, path.size(), without_dot_segments(path));
  return url;
}

std::vector<std::pair<std::string, std::string>> parameters_of(std::string_view target) {
  std::vector<std::pair<std::string, std::string>> all;
  const std::string strict = in_strict_form(concat('?', query_of(target)));
  for (const auto& parameter : urls::url_view(strict).encoded_params())
    all.emplace_back(percent_decode(parameter.key.decode()), percent_decode(parameter.value.decode()));
  return all;
}

std::string_view host_of(std::string_view authority) {
  return authority.starts_with('[') ? authority.substr(0, authority.find(']') + 1) : before(authority, ':');
}

std::string_view port_of(std::string_view authority) {
  return authority.substr(std::min(host_of(authority).size() + 1, authority.size()));
}

bool is_valid_authority(std::string_view authority) {
  const std::string_view host = host_of(authority);
  if (host.empty() || host.size() > 255) return false;
  if (authority.size() > host.size()) {
    const std::string_view port = port_of(authority);
    if (authority[host.size()] != ':' || port.size() > 5) return false;
    if (!port.empty() && parse_decimal(port).value_or(65536) > 65535) return false;
  }
  const auto is_of_ipv6 = [](char c) { return hex_value(c) >= 0 || c == ':' || c == '.'; };
  if (host.starts_with('['))
    return host.size() > 2 && std::ranges::all_of(host.substr(1, host.size() - 2), is_of_ipv6);
  return std::ranges::all_of(host, urls::unreserved_chars);
}

std::string_view path_of(std::string_view target) {
  return before(target, '?');
}

std::string_view query_of(std::string_view target) {
  take_until(target, '?');
  return target;
}

std::string escape_as_a_browser_would(std::string_view text) {
  // This encodes one character at a time, since urls::encode() cannot be told to keep `%`.
  std::string out;
  for (const char& c : text)
    urls::grammar::vchars(c) ? append(out, c) : append(out, urls::encode({&c, 1}, urls::unreserved_chars));
  return out;
}

}  // namespace herdless::http
