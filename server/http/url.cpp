#include "http/url.hpp"

#include <algorithm>

#include "http/text.hpp"

namespace herdless::http {

std::optional<Url> parse_url(std::string_view text) {
  text = before(text, '#');
  if (std::any_of(text.begin(), text.end(), is_space_or_control)) return std::nullopt;
  Url url;
  url.scheme = lowercase(take_until(text, ':'));
  if ((url.scheme != "http" && url.scheme != "https") || !text.starts_with("//")) return std::nullopt;
  text.remove_prefix(2);
  url.authority = text.substr(0, text.find_first_of("/?"));
  if (!is_valid_authority(url.authority)) return std::nullopt;
  text.remove_prefix(url.authority.size());
  url.target = concat(text.starts_with('/') ? "" : "/", text);
  return url;
}

std::optional<Url> resolve(const Url& base, std::string_view reference) {
  reference = before(reference, '#');
  if (reference.starts_with("//")) return parse_url(concat(base.scheme, ':', reference));
  if (reference.find(':') < reference.find_first_of("/?")) return parse_url(reference);
  if (reference.empty()) return base;
  std::string_view kept = path_of(base.target);
  if (reference.starts_with('/')) {
    kept = "";
  } else if (!reference.starts_with('?')) {
    kept = kept.substr(0, kept.rfind('/') + 1);
  }
  return Url{base.scheme, base.authority, concat(kept, reference)};
}

std::string_view host_of(std::string_view authority) {
  return authority.starts_with('[') ? authority.substr(0, authority.find(']') + 1) : before(authority, ':');
}

std::string_view port_of(std::string_view authority) {
  return authority.substr(std::min(host_of(authority).size() + 1, authority.size()));
}

bool is_valid_authority(std::string_view authority) {
  std::string_view host = host_of(authority);
  if (host.empty() || host.size() > 255) return false;
  if (authority.size() > host.size()) {
    const std::string_view port = port_of(authority);
    if (authority[host.size()] != ':' || port.size() > 5) return false;
    if (!port.empty() && parse_decimal(port).value_or(65536) > 65535) return false;
  }
  if (host.starts_with('[')) {
    host = host.substr(1, host.size() - 2);
    return !host.empty() && std::all_of(host.begin(), host.end(),
                                        [](char c) { return hex_value(c) >= 0 || c == ':' || c == '.'; });
  }
  return std::all_of(host.begin(), host.end(), [](char c) {
    return is_alpha(c) || is_digit(c) || c == '.' || c == '-' || c == '_' || c == '~';
  });
}

std::string_view path_of(std::string_view target) {
  return before(target, '?');
}

std::string_view query_of(std::string_view target) {
  take_until(target, '?');
  return target;
}

std::string escape_as_a_browser_would(std::string_view text) {
  constexpr std::string_view hex = "0123456789ABCDEF";
  std::string out;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    byte <= ' ' || byte > '~' ? append(out, '%', hex[byte >> 4U], hex[byte & 15U]) : out.push_back(c);
  }
  return out;
}

}  // namespace herdless::http
