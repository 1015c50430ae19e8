#include "proxy/client/pass.hpp"

#include "cache/flight/lesson.hpp"
#include "http/message/cookies.hpp"
#include "policy/request/key.hpp"
#include "proxy/client/reply.hpp"
#include "proxy/deliver/sources.hpp"
#include "proxy/fetch/run.hpp"
#include "proxy/fetch/upload.hpp"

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

class ClientDemand final : public Fetch::Demand {
 public:
  explicit ClientDemand(net::Exchange& client) : client_(client) {}
  void on_change(std::function<void()> wake) override { client_.watch_for_departure(std::move(wake)); }
  std::optional<size_t> waiters() override {
    return client_.has_left() ? std::nullopt : std::optional<size_t>(1);
  }

 private:
  net::Exchange& client_;
};

Task<Fault> pass_head(Visit& visit, Fetch& fetch, Upload& upload) {
  net::Incoming& incoming = visit.client.incoming();
  if (visit.request.is_forced()) policy::drop_credentials(visit.request, incoming.head);
  http::restore_origin_tags(incoming.head);
  fetch.prepare(incoming.head, incoming.framing, incoming.upgrade);
  const bool has_request = co_await upload.read_ahead();
  if (!has_request) co_return Fault::cancelled;
  const bool body_follows = incoming.framing.has_body() && !upload.attach_to(fetch.call());
  ClientDemand demand(visit.client);
  const origin::Lane lane = upload.is_large() ? origin::Lane::upload : origin::Lane::pass;
  Fault fault = co_await fetch.queue(lane, &demand, visit.request.route->wait_timeout);
  visit.client.watch_for_departure(nullptr);
  if (fault == Fault::none) fault = co_await fetch.start();
  if (fault == Fault::none && body_follows) upload.start(fetch.call());
  while (fault == Fault::none) {
    fault = co_await fetch.read_head();
    if (fault != Fault::none || !fetch.head_is_interim()) break;
    co_await visit.client.send_interim(fetch.arrival().head);
  }
  co_return fault;
}

// The answer can be stored after all, so the rest of the fetch belongs to the cache.
Task<> share(Visit& visit, cache::Lesson& lesson, std::unique_ptr<Fetch> fetch) {
  Worker& worker = visit.worker;
  net::Event changed(worker.loop);
  lesson.reader->on_change(worker.post, changed.notifier());
  visit.client.watch_for_departure(changed.notifier());
  visit.own_cookies = http::set_cookie_lines(fetch->arrival().head.fields);
  start_flight(worker, visit.site, std::move(*lesson.fill), {}, std::move(fetch));
  const cache::Progress progress = lesson.reader->progress();
  visit.report.outcome = policy::Outcome::miss;
  visit.report.cause = progress.cause;
  visit.report.stored = !progress.cause;
  if (progress.opening) {
    const AfterWait next = co_await send_flight(visit, *lesson.reader, changed, progress);
    if (next == AfterWait::answered) co_return;
    visit.report.outcome = policy::Outcome::bypass;
    co_await pass(visit, nullptr);
  } else {
    co_await send_error(visit, 502);
  }
}

Task<> tunnel(Visit& visit, Fetch& fetch, Upload& upload) {
  OriginBody body(fetch);
  Task<Fault> sending = visit.respond(fetch.arrival().head, std::nullopt, body);
  visit.client.mark_endless();
  sending.start();
  upload.start(fetch.call());
  const Fault fault = co_await sending;
  // The origin may have closed only its own side.
  if (fault == Fault::none) co_await upload.await_end(visit.worker.loop, visit.site->limits.body_timeout);
}

Task<> exchange(Visit& visit, cache::Lookup* lookup, std::unique_ptr<Fetch>& fetch, Upload& upload) {
  const cache::EntryPtr stale = lookup != nullptr ? lookup->entry : nullptr;
  const uint64_t began_after = visit.worker.storage.store.purges().head();
  const Fault fault = co_await pass_head(visit, *fetch, upload);
  if (upload.client_fault() != Fault::none) {
    co_await refuse_request(visit, upload.client_fault());
    co_return;
  }
  if (fault == Fault::cancelled) co_return;
  const cache::Arrival& arrival = fetch->arrival();
  const int status = fault == Fault::none ? arrival.head.status : fetch->report(fault).status;
  if (fault != Fault::none || (policy::is_failure(status) && can_fall_back(visit, stale))) {
    fetch->finish();
    co_await send_stale_or_error(visit, stale, status, reason_for(fault));
    co_return;
  }
  if (status == 101) {
    co_await tunnel(visit, *fetch, upload);
    co_return;
  }
  if (visit.request.is_forced()) fetch->arrival().head.fields.remove_if(http::is_set_cookie);
  if (lookup != nullptr) {
    cache::Lesson lesson = cache::learn_from_pass(visit.worker.storage.store, visit.request, began_after,
                                                  arrival, visit.worker.random);
    if (lesson.ends_probe) lookup->probe.reset();
    if (!visit.report.cause) visit.report.cause = lesson.cause;
    if (lesson.fill) {
      co_await share(visit, lesson, std::move(fetch));
      co_return;
    }
  }
  if (is_left_plain_by_nginx(visit.request, arrival))
    visit.worker.counters_of(*visit.site, *visit.request.route).left_plain_by_nginx.add();
  co_await send_fetch(visit, *fetch, true, stale);
  if (upload.client_fault() != Fault::none) log_refusal(visit, upload.client_fault());
}

}  // namespace

Task<> pass(Visit& visit, cache::Lookup* lookup) {
  visit.begin_waiting();
  visit.trace([] { return "goes to the origin alone"; });
  auto fetch = std::make_unique<Fetch>(visit.worker, visit.site, visit.request, observe::FetchKind::pass);
  Upload upload(visit.client);
  std::exception_ptr error;
  try {
    co_await exchange(visit, lookup, fetch, upload);
  } catch (...) {
    error = std::current_exception();
  }
  co_await upload.stop();
  if (error) std::rethrow_exception(error);
}

}  // namespace herdless::proxy
