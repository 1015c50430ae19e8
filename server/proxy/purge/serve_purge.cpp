#include "proxy/purge/serve_purge.hpp"

#include <openssl/crypto.h>

#include "net/mailbox.hpp"
#include "observe/log.hpp"
#include "policy/forwarding.hpp"
#include "proxy/client/reply.hpp"
#include "proxy/purge/dialects.hpp"

namespace herdless::proxy {
namespace {

// A purge is in force at once. The app waits for the sweep only to be told the count, and to keep its pace to
// ours.
constexpr Duration longest_wait_for_sweep = 1s;

bool has_token(const http::Fields& request, const std::string& token) {
  const std::string_view given = request.value("X-Purge-Token");
  return !token.empty() && given.size() == token.size() &&
         CRYPTO_memcmp(given.data(), token.data(), token.size()) == 0;
}

bool was_relayed(const http::Fields& request) {
  for (const http::Field field : request) {
    // In a ban, X-Host is a pattern.
    if (policy::is_forwarding_header(field.name) && !http::iequals(field.name, "X-Host")) return true;
  }
  return request.has("Via");
}

// Empty if the sender may purge. Behind a local proxy everyone looks like loopback.
std::string_view objection_to(const Visit& visit, const http::Fields& as_sent) {
  const Site& site = *visit.site;
  if (has_token(as_sent, site.purge.token)) return "";
  std::optional<net::Address> sender = visit.client.peer().address;
  if (was_relayed(as_sent)) {
    if (!site.trusted_proxies.contains(*sender))
      return "it came through a proxy that is not in trusted_proxies";
    sender = site.trusted_proxies.relayed_client(visit.request.head->fields);
    if (!sender) return "it came through a proxy that did not name the client";
  }
  if (std::ranges::any_of(site.purge.allow, [&](const net::Network& each) { return each.contains(*sender); }))
    return "";
  return as_sent.has("X-Purge-Token") ? "its X-Purge-Token is not purge.token"
                                      : "its sender is not in purge.allow";
}

void log_refused_purge(Visit& visit, int status, std::string_view why) {
  constexpr size_t longest_quoted = 200;
  const http::RequestHead& request = *visit.request.head;
  visit.report.cause = policy::Reason::purge_refused;
  observe::log_warning(concat("purge ", status),
                       concat("refused ", request.method, ' ', request.target.substr(0, longest_quoted),
                              " from ", visit.client.peer().host, ": ", why.substr(0, longest_quoted)));
}

Task<> carry_out(Visit& visit, const Orders& orders) {
  Worker& worker = visit.worker;
  net::Mailbox<std::optional<size_t>> swept(worker.loop);
  const uint64_t number = worker.storage.purger.purge_each(orders.list(), worker.now(), swept.sender());
  const Time deadline = net::now() + longest_wait_for_sweep;
  const tier::Receipt receipt = co_await worker.storage.confirm_purges(worker.loop, number);
  const std::optional<size_t> entries = co_await swept.receive(deadline);
  const std::string_view remark = receipt.danger.empty() ? receipt.delay : receipt.danger;
  const std::string text = concat("purged", entries ? concat(' ', *entries + receipt.entries_on_disk) : "",
                                  remark.empty() ? "" : "; ", remark);
  if (!receipt.danger.empty()) observe::log_warning("purge 503", concat("an app's purge: ", receipt.danger));
  co_await send_error(visit, receipt.danger.empty() ? 200 : 503, text);
}

}  // namespace

Task<> serve_purge(FrontDesk& desk, net::Exchange& client) {
  const http::RequestHead as_sent = client.incoming().head;
  // In a ban it is a pattern, and no sign of a proxy that should be trusted.
  client.incoming().head.fields.remove("X-Host");
  Visit visit(desk, client);
  visit.report.outcome = policy::Outcome::local;
  visit.report.cause = policy::Reason::purge;
  if (const std::string_view objection = objection_to(visit, as_sent.fields); !objection.empty()) {
    log_refused_purge(visit, 403, objection);
    co_await send_error(visit, 403);
    co_return;
  }
  const Site& site = *visit.site;
  Orders orders(site.routes, site.ports, site.purge.soft);
  const std::string mistake = read_purge(as_sent, client.incoming().had_absolute_target, orders);
  if (mistake.empty()) {
    co_await carry_out(visit, orders);
  } else {
    log_refused_purge(visit, 400, mistake);
    co_await send_error(visit, 400, mistake);
  }
}

}  // namespace herdless::proxy
