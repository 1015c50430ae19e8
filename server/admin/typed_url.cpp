#include "admin/typed_url.hpp"

#include <idn2.h>

#include <algorithm>
#include <memory>

#include "http/text/text.hpp"

namespace herdless::admin {
namespace {

// A name that cannot be converted stays as it is, and the URL is then refused.
std::string host_in_ascii(const std::string& host) {
  char* converted = nullptr;
  const int result = idn2_to_ascii_8z(host.c_str(), &converted, IDN2_NONTRANSITIONAL);
  const std::unique_ptr<char, void (*)(void*)> owner(converted, idn2_free);
  return result == IDN2_OK ? converted : host;
}

}  // namespace

std::optional<http::Url> parse_typed_url(std::string_view text) {
  const size_t slashes = text.find("://");
  if (slashes == std::string_view::npos) return std::nullopt;
  const size_t start = slashes + 3;
  const std::string host(text.substr(start, text.find_first_of(":/?#", start) - start));
  const bool is_ascii = std::ranges::all_of(host, [](unsigned char c) { return c < 128; });
  return http::parse_url(http::escape_as_a_browser_would(concat(
      text.substr(0, start), is_ascii ? host : host_in_ascii(host), text.substr(start + host.size()))));
}

}  // namespace herdless::admin
