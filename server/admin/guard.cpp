#include "admin/guard.hpp"

#include <openssl/crypto.h>

#include "http/url/url.hpp"

namespace herdless::admin {
namespace {

bool has_token(const http::Fields& request, std::string_view token) {
  std::string_view credentials = request.value("Authorization");
  if (!http::iequals(http::take_until(credentials, ' '), "Bearer")) return false;
  const std::string_view given = http::trim(credentials);
  return given.size() == token.size() && CRYPTO_memcmp(given.data(), token.data(), token.size()) == 0;
}

// Any other name could be a stranger's, pointed at loopback so that their page counts as the same site.
bool is_local_name(std::string_view authority) {
  const std::string host = http::lowercase(http::host_of(authority));
  return net::Address::parse(host, 0) || host == "localhost" || host.ends_with(".localhost");
}

bool is_cross_site(const http::Fields& request) {
  const auto origin = request.first("Origin");
  const auto url = http::parse_url(origin.value_or(""));
  return origin && (!url || !http::iequals(url->authority, request.value("Host")));
}

}  // namespace

std::optional<Response> guard(const http::RequestHead& request, const config::AdminSettings& settings) {
  const http::Fields& fields = request.fields;
  if (settings.token.empty()) {
    if (!is_local_name(fields.value("Host")))
      return Response::error(403, "without admin.token, Host must be localhost or an address");
  } else if (!has_token(fields, settings.token)) {
    return Response::error(401, "send admin.token as `Authorization: Bearer`");
  }
  if (is_cross_site(fields)) return Response::error(403, "requests from other sites' pages are refused");
  // A page cannot send this type to another site without asking first, and we never say yes.
  if (request.method == "POST" && !http::iequals(http::media_type(fields), "application/json")) {
    return Response::error(415, "a POST needs `Content-Type: application/json`");
  }
  return std::nullopt;
}

}  // namespace herdless::admin
