#include "proxy/client/pass.hpp"

#include "proxy/client/reply.hpp"
#include "proxy/deliver/sources.hpp"
#include "proxy/fetch/private_fetch.hpp"

namespace herdless::proxy {
namespace {

using net::Fault;

// By default nginx compresses no answer to a request that has a Via, and ours all do.
bool is_left_plain_by_nginx(const policy::Request& request, const cache::Arrival& arrival) {
  constexpr uint64_t worth_compressing = 2048;
  const http::ResponseHead& head = arrival.head;
  const std::string_view server = head.fields.value("Server");
  return arrival.length.value_or(UINT64_MAX) >= worth_compressing && head.status == 200 &&
         (server.starts_with("nginx") || server.starts_with("openresty")) &&
         http::iequals(http::media_type(head.fields), "text/html") && http::may_be_compressed(head) &&
         http::wants_a_coding(request.head->fields);
}

// The answer can be stored after all, so the client reads it from the flight that has taken the fetch over.
Task<> send_as_reader(Visit& visit, cache::Reader& reader) {
  net::Event changed(visit.worker.loop);
  reader.on_change(visit.worker.post, changed.notifier());
  visit.client.watch_for_departure(changed.notifier());
  const cache::Progress progress = reader.progress();
  visit.report.outcome = policy::Outcome::miss;
  visit.report.cause = progress.cause;
  visit.report.stored = !progress.cause;
  if (progress.opening) {
    const AfterWait next = co_await send_flight(visit, reader, changed, progress);
    if (next == AfterWait::answered) co_return;
    visit.report.outcome = policy::Outcome::bypass;
    co_await pass(visit, nullptr);
  } else {
    co_await send_error(visit, 502);
  }
}

Task<> tunnel(Visit& visit, PrivateFetch& own) {
  OriginBody body(own.fetch());
  Task<Fault> sending = visit.respond(own.fetch().arrival().head, std::nullopt, body);
  visit.client.mark_endless();
  sending.start();
  own.start_upload();
  const Fault fault = co_await sending;
  // The origin may have closed only its own side.
  if (fault == Fault::none) co_await own.await_upload();
}

Task<> exchange(Visit& visit, cache::Lookup* lookup, PrivateFetch& own) {
  const cache::EntryPtr stale = lookup != nullptr ? lookup->entry : nullptr;
  const Fault fault = co_await own.ask(lookup != nullptr);
  if (own.client_fault() != Fault::none) {
    co_await refuse_request(visit, own.client_fault());
    co_return;
  }
  if (fault == Fault::cancelled) co_return;
  Fetch& fetch = own.fetch();
  const cache::Arrival& arrival = fetch.arrival();
  const int status = fault == Fault::none ? arrival.head.status : fetch.report(fault).status;
  if (fault != Fault::none || (policy::is_failure(status) && can_fall_back(visit, stale))) {
    fetch.finish();
    co_await send_stale_or_error(visit, stale, status, reason_for(fault));
    co_return;
  }
  if (status == 101) {
    co_await tunnel(visit, own);
    co_return;
  }
  if (lookup != nullptr) {
    policy::Cause cause = own.offer_to_cache(*lookup);
    if (!visit.report.cause) visit.report.cause = std::move(cause);
    if (lookup->reader) {
      visit.own_cookies = std::move(own.cookies);
      co_await send_as_reader(visit, *lookup->reader);
      co_return;
    }
  }
  if (is_left_plain_by_nginx(visit.request, arrival))
    visit.worker.counters_of(*visit.site, *visit.request.route).left_plain_by_nginx.add();
  co_await send_fetch(visit, fetch, true, stale);
  if (own.client_fault() != Fault::none) log_refusal(visit, own.client_fault());
}

}  // namespace

Task<> pass(Visit& visit, cache::Lookup* lookup) {
  visit.begin_waiting();
  visit.trace([] { return "goes to the origin alone"; });
  PrivateFetch own(visit.worker, visit.site, visit.request, visit.client);
  std::exception_ptr error;
  try {
    co_await exchange(visit, lookup, own);
  } catch (...) {
    error = std::current_exception();
  }
  co_await own.stop();
  if (error) std::rethrow_exception(error);
}

}  // namespace herdless::proxy
