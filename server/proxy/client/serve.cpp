#include "proxy/client/serve.hpp"

#include "observe/log.hpp"
#include "proxy/client/pass.hpp"
#include "proxy/client/tier_read.hpp"
#include "proxy/client/wait.hpp"
#include "proxy/fetch/run.hpp"
#include "proxy/purge/dialects.hpp"
#include "proxy/purge/serve_purge.hpp"

namespace herdless::proxy {
namespace {

using policy::Outcome;
using policy::Reason;
using Action = cache::Lookup::Action;

// Two rounds sort waiters by variant, and a few more show whom a refusal is for. Only an origin whose
// answers keep changing needs all of these.
constexpr int max_rounds = 10;
// A copy on disk may move while it is being read.
constexpr int max_tier_reads = 2;
constexpr int max_own_hops = 10;

bool is_looping(const http::Fields& request) {
  int hops = 0;
  request.for_each_item("Via", [&](std::string_view hop) { hops += hop.ends_with(" herdless") ? 1 : 0; });
  return hops >= max_own_hops;
}

// RFC 9110 section 7.6.2. This returns false if the request must not be forwarded.
bool spend_hop(http::RequestHead& head) {
  if (head.method != "OPTIONS" && head.method != "TRACE") return true;
  const auto hops = http::parse_decimal(head.fields.value("Max-Forwards"));
  if (hops > 0U) head.fields.set("Max-Forwards", concat(*hops - 1));
  return hops != 0U;
}

void warn_of_limits(const policy::Report& report) {
  if (report.cause.reason == Reason::waiters) {
    observe::log_warning("max_waiters", "a page has more waiters than limits.max_waiters");
  } else if (report.cause.reason == Reason::variants) {
    observe::log_warning("max_variants", "a page has more variants under way than limits.max_variants");
  }
}

std::string describe(const cache::Lookup& lookup) {
  const bool is_fresh = lookup.action == Action::serve && lookup.report.outcome <= Outcome::early;
  const std::string_view found = is_fresh                                            ? "a fresh copy"
                                 : lookup.entry                                      ? "a stale copy"
                                 : lookup.report.held == policy::Held::other_variant ? "only other variants"
                                                                                     : "nothing in memory";
  std::string_view next;
  switch (lookup.action) {
    case Action::serve: next = lookup.fill ? "; starts its refresh" : ""; break;
    case Action::read_tier: next = "; asks the disk"; break;
    case Action::wait: next = lookup.fill ? "; starts a shared fetch" : "; joins a shared fetch"; break;
    case Action::pass: next = "; cannot share a fetch"; break;
    case Action::reject: next = "; is turned away"; break;
  }
  const policy::Cause& cause = lookup.report.cause;
  return concat("lookup: ", found, next, cause ? concat(" (", name_of(cause.reason), ')') : "");
}

// This takes the arguments of Visit's constructor, which saves a hit a second coroutine.
template <typename Host, typename... Sink>
Task<> serve_page(Host& host, net::Exchange& client, Sink&... sink) {
  Visit visit(host, client, sink...);
  WorkerContext& context = visit.context();
  Worker& worker = context.worker;
  const policy::Request& request = visit.request;
  const net::Fault fault = is_looping(request.head->fields) ? net::Fault::loop : client.incoming().fault;
  if (fault != net::Fault::none) {
    co_await refuse_request(visit, fault);
    co_return;
  }
  Result next = Result::look_again;
  if (request.bypass) {
    visit.report.outcome = Outcome::bypass;
    visit.report.cause = request.bypass;
    if (request.bypass.reason == Reason::redirect) {
      co_await send_redirect(visit);
    } else if (spend_hop(client.incoming().head)) {
      while (next != Result::done) next = co_await pass(visit, nullptr);
    } else {
      co_await send_error(visit, request.head->method == "OPTIONS" ? 200 : 501);
    }
    co_return;
  }

  if (request.is_refresh) co_await purge_for_refresh(visit);
  cache::Hint hint;
  if (const cache::Entry* hot = context.hot_entries.find(request, hint, visit.started, worker.random)) {
    visit.report.outcome = Outcome::hit;
    visit.trace([] { return "lookup: a fresh copy"; });
    Delivery delivery = send_entry(visit, *hot, visit.started);
    // All workers share the entry's count, so only a send that has to wait takes a reference.
    const cache::EntryPtr kept = delivery.start() ? nullptr : hot;
    const Delivered delivered = co_await delivery;
    // A hot entry is never a sliced file, so nothing is left to do after this.
    if (delivered.result != Result::done) co_await follow_up(visit, delivered);
    co_return;
  }

  Time deadline = net::never;
  hint.tier_reads_left = max_tier_reads;
  bool renews_other_copies = request.is_refresh;
  for (int round = 0; next == Result::look_again && round < max_rounds; ++round) {
    const Time now = round == 0 && !request.is_refresh ? visit.started : worker.now();
    const bool takes_memory = hint.from_tier.entry != nullptr;
    cache::Lookup lookup = cache::look_up(worker.storage.store, request, hint, now, worker.random);
    visit.trace([&] { return describe(lookup); });
    if (takes_memory) worker.storage.store.note_growth();
    if (lookup.action == Action::read_tier) {
      const bool is_answered = co_await serve_from_disk(visit, hint);
      if (is_answered) co_return;
      continue;
    }
    context.hot_entries.consider(request, lookup);
    visit.report = std::move(lookup.report);
    visit.unknown_header = hint.unknown_header;
    warn_of_limits(visit.report);
    std::shared_ptr<Handover> handover;
    if (lookup.fill) {
      if (lookup.action == Action::wait) handover = std::make_shared<Handover>();
      start_flight(worker, visit.site, std::move(*lookup.fill), handover);
    }
    if (std::exchange(renews_other_copies, false))
      worker.loop.spawn(renew_expired_copies(worker, request.url()));

    if (lookup.action == Action::pass) {
      next = co_await pass(visit, &lookup);
    } else if (lookup.action == Action::wait) {
      if (deadline == net::never) deadline = net::now() + request.route->wait_timeout;
      next = co_await wait_for_flight(visit, lookup, handover.get(), hint, deadline);
    } else if (lookup.action == Action::reject && !lookup.notice) {
      co_await send_error(visit, lookup.status, "", std::max<Duration>(lookup.retry_after, 1s));
      co_return;
    } else {
      Delivery delivery = lookup.action == Action::serve
                              ? send_entry(visit, *lookup.entry, now)
                              : deliver(visit, Source::of(*lookup.notice, std::nullopt));
      const Delivered delivered = co_await delivery;
      if (delivered.result == Result::done) co_return;
      next = co_await follow_up(visit, delivered);
    }
    if (next == Result::look_again) visit.report.cause = Reason::vary;
  }
  // A pass has no stale copy to fall back on here, so it is repeated only to drop a Range.
  while (next != Result::done) {
    visit.report.outcome = Outcome::bypass;
    next = co_await pass(visit, nullptr);
  }
}

}  // namespace

Task<> serve(WorkerContext& context, net::Exchange& client) {
  const net::Incoming& incoming = client.incoming();
  if (context.worker.site->routes.back().is_observed) {
    if (incoming.fault == net::Fault::none) purge_while_observing(context.worker, client);
  } else if (is_purge_method(incoming.head.method) && incoming.fault == net::Fault::none) {
    if (context.worker.site->purge.is_on) return serve_purge(context, client);
    observe::log_warning("purge",
                         concat("passing ", incoming.head.method, " from ", client.peer().host,
                                " on to the origin; to have herdless carry it out, set purge.allow"));
  }
  Challenges* challenges = context.worker.site->challenges.get();
  if (challenges != nullptr && incoming.head.target.starts_with(Challenges::path) &&
      incoming.fault == net::Fault::none)
    return challenges->serve(context, client);
  return serve_page(context, client);
}

Task<> Visit::request_fragment(net::Exchange& subrequest, FragmentSink& page) {
  return serve_page(std::as_const(*this), subrequest, page);
}

}  // namespace herdless::proxy
