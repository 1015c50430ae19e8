#include "proxy/purge/serve_purge.hpp"

#include "net/mailbox.hpp"
#include "observe/log.hpp"
#include "proxy/client/reply.hpp"
#include "proxy/purge/dialects.hpp"
#include "proxy/purge/senders.hpp"
#include "proxy/warm/refresh.hpp"
#include "tier/purge_room.hpp"

namespace herdless::proxy {
namespace {

// A purge is in force at once. The app waits for the sweep only to learn the count, and so that it cannot
// purge faster than we sweep.
constexpr Duration longest_wait_for_sweep = 1s;
// When purges come faster than memory, the disk or Redis can take them, each waits this long for its turn.
constexpr Duration longest_wait_for_room = 10s;

Task<> refuse(Visit& visit, int status, std::string_view why) {
  constexpr size_t longest_quoted = 200;
  const http::RequestHead& request = *visit.request.head;
  visit.report.cause = policy::Reason::purge_refused;
  observe::log_warning(concat("purge ", status),
                       concat("refused ", request.method, ' ', request.target.substr(0, longest_quoted),
                              " from ", visit.client.peer().host, ": ", why.substr(0, longest_quoted)));
  return status == 400 ? send_error(visit, status, why) : send_error(visit, status);
}

Task<> carry_out(Visit& visit, Orders& orders, bool was_softened) {
  Worker& worker = visit.worker;
  net::Mailbox<std::optional<size_t>> swept(worker.loop);
  const uint64_t number = worker.storage.purger.purge_each(orders.take(), worker.now(), swept.sender());
  const Time deadline = net::now() + longest_wait_for_sweep;
  const tier::Receipt receipt = co_await worker.storage.tiers.confirm_purges(worker.loop, number);
  const std::optional<size_t> entries = co_await swept.receive(deadline);
  const std::string_view remark = receipt.danger.empty() ? receipt.delay : receipt.danger;
  const std::string text = concat("purged", entries ? concat(' ', *entries + receipt.entries_on_disk) : "",
                                  was_softened ? " softly, since browsers arrive from this address too" : "",
                                  remark.empty() ? "" : "; ", remark);
  if (!receipt.danger.empty()) observe::log_warning("purge 503", concat("an app's purge: ", receipt.danger));
  co_await send_error(visit, receipt.danger.empty() ? 200 : 503, text);
}

}  // namespace

void purge_while_observing(Worker& worker, net::Exchange& client) {
  const Site& site = *worker.site;
  const http::RequestHead& request = client.incoming().head;
  const bool is_refresh = is_refresh_order(site, client.peer(), request);
  if (!is_refresh && !is_purge_method(request.method)) return;
  const PurgeRight right = right_to_purge(site, client.peer(), request.fields);
  Orders orders(site.routes, site.ports, is_refresh || site.purge.soft || right.may_be_a_stranger);
  if (is_refresh) orders.add_url(request.fields.value("Host"), request.target);
  if (right.objection.empty() &&
      (is_refresh || read_purge(request, client.incoming().had_absolute_target, orders).empty()))
    worker.storage.purger.purge_each(orders.take(), worker.now());
}

Task<> purge_for_refresh(Visit& visit) {
  Worker& worker = visit.worker;
  Orders orders(visit.site->routes, visit.site->ports, true);
  orders.add_url(visit.request.head->fields.value("Host"), visit.request.head->target);
  const uint64_t number = worker.storage.purger.purge_each(orders.take(), worker.now());
  co_await worker.storage.tiers.confirm_purges(worker.loop, number);
}

Task<> renew_expired_copies(Worker& worker, http::Url url) {
  const Schedule once_expired = [](const policy::Freshness& times) { return times.expires_at; };
  if (next_due(worker, url, once_expired).value_or(Time::max()) <= worker.now())
    co_await refresh(worker, url, once_expired);
}

Task<> serve_purge(WorkerContext& context, net::Exchange& client) {
  Worker& worker = context.worker;
  net::Incoming& incoming = client.incoming();
  detect_proxy_without_headers(*worker.site, client.peer(), incoming.head.fields);
  const PurgeRight right = right_to_purge(*worker.site, client.peer(), incoming.head.fields);
  // The request is read only after the wait, so that a burst of them holds nothing but their heads.
  if (right.objection.empty())
    co_await tier::wait_for_purge_room(worker.loop, worker.storage.store.purges(), worker.now,
                                       longest_wait_for_room);
  const Site& site = *worker.site;
  Orders orders(site.routes, site.ports, site.purge.soft || right.may_be_a_stranger);
  const std::string mistake = right.objection.empty()
                                  ? read_purge(incoming.head, incoming.had_absolute_target, orders)
                                  : std::string(right.objection);
  // In a ban, X-Host is a pattern and not a forwarding header.
  incoming.head.fields.remove("X-Host");
  Visit visit(context, client);
  visit.report.outcome = policy::Outcome::local;
  visit.report.cause = policy::Reason::purge;
  Task<> answering = mistake.empty() ? carry_out(visit, orders, right.may_be_a_stranger)
                                     : refuse(visit, right.objection.empty() ? 400 : 403, mistake);
  co_await answering;
}

}  // namespace herdless::proxy
