#include "admin/api.hpp"

#include <openssl/crypto.h>

#include "admin/assets.hpp"
#include "admin/endpoints.hpp"
#include "http/url/url.hpp"

namespace herdless::admin {
namespace {

bool has_token(const http::Fields& request, std::string_view token) {
  std::string_view credentials = request.value("Authorization");
  if (!http::iequals(http::take_until(credentials, ' '), "Bearer")) return false;
  const std::string_view given = http::trim(credentials);
  return given.size() == token.size() && CRYPTO_memcmp(given.data(), token.data(), token.size()) == 0;
}

// An attacker could point any other name at loopback, so that their page counts as the same site (DNS
// rebinding).
bool is_local_name(std::string_view authority) {
  const std::string host = http::lowercase(http::host_of(authority));
  return net::Address::parse(host, 0) || host == "localhost" || host.ends_with(".localhost");
}

bool is_cross_site(const http::Fields& request) {
  const auto origin = request.first("Origin");
  const auto url = http::parse_url(origin.value_or(""));
  return origin && (!url || !http::iequals(url->authority, request.value("Host")));
}

// Returns a refusal, unless the request has the token and cannot have come from another site's page in the
// operator's browser.
std::optional<Response> guard(const http::RequestHead& request, const config::AdminSettings& settings) {
  const http::Fields& fields = request.fields;
  if (settings.token.empty()) {
    if (!is_local_name(fields.value("Host")))
      return Response::error(403, "without admin.token, Host must be localhost or an address");
  } else if (!has_token(fields, settings.token)) {
    return Response::error(401, "send admin.token as `Authorization: Bearer`");
  }
  if (is_cross_site(fields)) return Response::error(403, "requests from other sites' pages are refused");
  // A browser sends this type to another site only after a CORS preflight, which we never allow.
  if (request.method == "POST" && !http::iequals(http::media_type(fields), "application/json"))
    return Response::error(415, "a POST needs `Content-Type: application/json`");
  return std::nullopt;
}

Response refusal_of(net::Fault fault) {
  const net::Explanation why = net::explain_client_fault(fault);
  return Response::error(why.status,
                         fault == net::Fault::body_too_large ? "the body is larger than 64 KiB" : why.text);
}

Json arguments_of(const http::RequestHead& request, const std::string& body) {
  Json arguments = Json::object();
  if (request.method != "POST") {
    for (const auto& [name, value] : http::parameters_of(request.target)) arguments[name] = value;
  } else if (!body.empty()) {
    arguments = Json::parse(body, nullptr, false);
    if (!arguments.is_object()) throw BadRequest("the body must be a JSON object");
  }
  return arguments;
}

Task<Response> answer(Backend& backend, net::Exchange& client, const Endpoint* endpoint) {
  const net::Incoming& incoming = client.incoming();
  const http::RequestHead& request = incoming.head;
  if (incoming.fault != net::Fault::none) co_return refusal_of(incoming.fault);
  for (const Asset& asset : assets) {
    if (asset.path == http::path_of(request.target) && (request.is_get() || request.is_head()))
      co_return Response{200, std::string(asset.text), asset.type};
  }
  if (endpoint == nullptr) co_return Response::error(404, "no such endpoint");
  if (endpoint->method != (request.is_head() ? "GET" : request.method))
    co_return Response::error(405, concat("use ", endpoint->method));
  if (endpoint->needs_token) {
    if (auto refusal = guard(request, backend.running().admin)) co_return std::move(*refusal);
  }
  std::string body;
  for (net::BodyPiece piece; !piece.last; body.append(piece.data)) {
    piece = co_await client.read_body();
    if (piece.fault != net::Fault::none) co_return refusal_of(piece.fault);
  }
  try {
    const Json arguments = arguments_of(request, body);
    Response response = co_await endpoint->answer(backend, arguments);
    co_return response;
  } catch (const BadRequest& mistake) {
    co_return Response::error(400, mistake.what());
  }
}

}  // namespace

Task<> serve(Backend& backend, net::Exchange& client) {
  const Endpoint* endpoint = find_endpoint(http::path_of(client.incoming().head.target));
  const Response response = co_await answer(backend, client, endpoint);
  http::ResponseHead head = http::ResponseHead::with_status(response.status);
  head.fields.add("Content-Type", response.type);
  head.fields.add("Cache-Control", "no-store");
  head.fields.add("X-Content-Type-Options", "nosniff");
  head.fields.add("Content-Security-Policy",
                  "default-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'");
  if (response.status == 401) head.fields.add("WWW-Authenticate", "Bearer");
  if (response.status == 405) head.fields.add("Allow", endpoint->method);
  const http::HeadView view(head);
  if (response.stream) client.mark_endless();
  Task<net::Fault> sending = response.stream ? client.respond(view, std::nullopt, *response.stream)
                                             : client.respond(view, http::Bytes::of(response.body));
  co_await sending;
}

}  // namespace herdless::admin
