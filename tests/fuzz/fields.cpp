#include "fuzz/targets.hpp"
#include "http/caching/conditional.hpp"
#include "http/caching/range.hpp"
#include "http/caching/tags.hpp"
#include "http/message/cookies.hpp"
#include "policy/request/family.hpp"
#include "policy/request/forwarding.hpp"
#include "policy/request/key.hpp"
#include "policy/sharing/shared_fetch.hpp"
#include "policy/sharing/sharing.hpp"
#include "proxy/purge/dialects.hpp"
#include "support/samples.hpp"

namespace herdless::fuzz {
namespace {

void check_request(const policy::Request& request, const policy::Routes& routes, std::string_view vary) {
  http::RequestHead shared = policy::shared_request(request, vary, false);
  const policy::Request again = policy::classify(shared, {request.scheme}, routes);
  require(again.key == request.key, "the shared fetch has the request's key");
  require(
      !again.credentials && !again.has_ignored_cookies && !again.has_ignored_parameters && !again.is_ranged,
      "the shared fetch is clean");
  require(
      request.is_personal() || policy::variant_values(again, vary) == policy::variant_values(request, vary),
      "the shared fetch is of the request's variant");

  const http::Range range = http::select_range(request.head->fields.joined("Range"), 1000);
  require(range.offset <= 1000 && range.size <= 1000 - range.offset, "a range lies inside the body");
}

}  // namespace

// The input is a target and request fields, and then response fields, one to a line.
void fields(std::string_view input) {
  static const policy::Routes routes =
      test::routes_of("heuristic: true, cookies: {key: [lang]}, query: {bypass: [preview]}",
                      "routes: [{path: /a*, ttl: 9, compress: false, headers: {forward: [Accept]}}, {host: "
                      "'*.b', ttl: 9, ttl_mode: force}]");
  std::string_view request_part = take_first_part(input);
  http::RequestHead head{"GET", concat('/', http::take_until(request_part, '\n')), 11, {}};
  head.fields = http::Fields::from_wire(request_part);
  if (!http::is_valid_authority(head.fields.value("Host"))) head.fields.set("Host", "site.test");
  http::remove_hop_by_hop(head.fields);
  const auto forwarding = policy::apply_forwarding(head.fields, {"::1", false, input.size() % 2 == 0});
  const policy::Request request = policy::classify(head, {forwarding.scheme}, routes);

  for (const char* method : {"PURGE", "BAN"}) {
    proxy::Orders orders(routes, {}, false);
    const std::string mistake = proxy::read_purge({method, head.target, 11, head.fields}, false, orders);
    require(!mistake.empty() || !orders.take().empty(), "a purge is either understood or refused");
  }

  for (const int status : {200, 301}) {
    http::ResponseHead answer{status, "", 11, http::Fields::from_wire(input)};
    const policy::Verdict verdict = policy::judge(request, answer, test::new_year);
    for (const http::Field field : answer.fields) {
      require(verdict.refusal || !http::is_set_cookie(field) ||
                  request.route->ignored_cookies.match(http::set_cookie_name(field)),
              "a page that sets a cookie of its own is never shared");
    }
    require(verdict.refusal || !request.credentials || verdict.is_public, "credentials need `public`");
    check_request(request, routes, verdict.vary);
    http::is_not_modified(head.fields, answer, test::new_year);
    http::if_range_holds(head.fields, answer, test::new_year);
    http::tags_of(answer.fields);
    policy::family_of(request);
    policy::normal_form(request.key);
    policy::restore_ignored_parameters(answer, request.url(), *request.route);
  }
}

}  // namespace herdless::fuzz
