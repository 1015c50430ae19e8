#include "admin/api.hpp"

#include "http/url.hpp"
#include "observe/log.hpp"

namespace herdless::admin {
namespace {

// Takes the same time wherever the first difference is.
bool equals_secret(std::string_view given, std::string_view secret) {
  volatile unsigned difference = given.size() == secret.size() ? 0 : 1;
  for (size_t i = 0; i < given.size(); ++i) {
    difference = difference | static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
  }
  return difference == 0;
}

}  // namespace

struct Api::Response {
  int status;
  std::string body;
  std::string_view type = "application/json";

  static Response error(int status, std::string_view message) {
    std::string body = R"({"error":")";
    observe::append_escaped(body, message);
    return {status, body + "\"}\n"};
  }
};

Task<> Api::serve(net::Exchange& client) {
  const Response response = answer(client.incoming());
  http::ResponseHead head = http::ResponseHead::with_status(response.status);
  head.fields.add("Content-Type", response.type);
  head.fields.add("Cache-Control", "no-store");
  head.fields.add("X-Content-Type-Options", "nosniff");
  if (response.status == 401) head.fields.add("WWW-Authenticate", "Bearer");
  if (response.status == 405) head.fields.add("Allow", "GET, HEAD");
  client.begin_response(response.status, head.wire(), {}, response.body.size());
  co_await client.send(http::Bytes::of(response.body), true);
}

Api::Response Api::answer(const net::Incoming& incoming) const {
  if (incoming.fault != net::Fault::none) {
    const net::Explanation why = net::explain_client_fault(incoming.fault);
    return Response::error(why.status, why.text);
  }
  const http::RequestHead& request = incoming.head;
  const std::string_view path = http::path_of(request.target);
  if (!request.is_get() && !request.is_head()) return Response::error(405, "use GET");
  if (path == "/healthz") return {200, "ok\n", "text/plain"};
  if (!is_authorised(request.fields))
    return Response::error(401, "send admin.token as `Authorization: Bearer`");
  if (path == "/stats") return {200, to_json(backend_.figures())};
  if (path == "/metrics")
    return {200, to_prometheus(backend_.figures()), "text/plain; version=0.0.4; charset=utf-8"};
  return Response::error(404, "no such endpoint; there are /healthz, /stats and /metrics");
}

bool Api::is_authorised(const http::Fields& request) const {
  if (settings_.token.empty()) return true;
  std::string_view credentials = request.value("Authorization");
  return http::iequals(http::take_until(credentials, ' '), "Bearer") &&
         equals_secret(http::trim(credentials), settings_.token);
}

}  // namespace herdless::admin
