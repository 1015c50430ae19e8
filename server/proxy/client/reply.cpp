#include "proxy/client/reply.hpp"

#include "observe/log.hpp"
#include "policy/routing/redirect.hpp"
#include "proxy/client/pass.hpp"
#include "proxy/deliver/esi/assemble.hpp"
#include "proxy/deliver/sources.hpp"

namespace herdless::proxy {
namespace {

using Result = Delivered::Result;

// This is for callers that cannot look up again.
Task<> send_or_pass(Visit& visit, Delivery delivery) {
  const Delivered delivered = co_await delivery;
  visit.client.watch_for_departure(nullptr);
  const AfterWait next = co_await follow_up(visit, delivered);
  if (next == AfterWait::answered) co_return;
  visit.report.outcome = policy::Outcome::bypass;
  co_await pass(visit, nullptr);
}

}  // namespace

Delivery send_entry(Visit& visit, const cache::Entry& entry, Time now) {
  visit.report.ttl = entry.freshness.time_left(now);
  visit.report.saved = entry.freshness.delta;
  visit.note_copy_served(entry.answer(), *visit.report.ttl <= 0s);
  return deliver(visit, Source::of(entry, entry.freshness.age(now)));
}

Task<AfterWait> send_flight(Visit& visit, cache::Reader& reader, net::Event& changed,
                            const cache::Progress& progress) {
  const cache::Opening& opening = *progress.opening;
  visit.note_copy_served(opening.answer, opening.is_expired, opening.shows_address);
  FlightBody body(reader, progress, changed, visit);
  Source source{
      .head = {opening.answer.status, opening.answer.head}, .stream = &body, .length = progress.length};
  // Age tells a client that the origin did not make this response for its request.
  if (visit.report.outcome == policy::Outcome::collapsed || opening.age > 0s) source.age = opening.age;

  cache::EntryPtr whole;
  if (progress.stored && progress.stored->forms() != nullptr) {
    // After a 304 the compressed forms are there already.
    whole = progress.stored;
  } else if (opening.answer.is_outline) {
    const net::BodySource::Piece text = co_await body.read();
    if (text.fault != net::Fault::none) co_return AfterWait::answered;
    cache::Memory& memory = visit.worker.storage.store.memory();
    whole = cache::Entry::make(opening.answer, cache::Body::copy_of(memory, text.bytes.text()), {});
  } else if (visit.may_meet_esi() && is_for_assembly(visit, source)) {
    // An entry is parsed once for all of its readers.
    whole = co_await body.await_entry();
  }
  if (whole) source = Source::of(*whole, source.age);
  const Delivered delivered = co_await deliver(visit, source);
  const AfterWait next = co_await follow_up(visit, delivered);
  co_return next;
}

Task<> send_fetch(Visit& visit, Fetch& fetch, bool is_as_asked, cache::EntryPtr stale) {
  OriginBody body(fetch);
  if (const net::Fault fault = body.look_ahead(); fault != net::Fault::none) {
    co_await send_stale_or_error(visit, std::move(stale), fetch.report(fault).status,
                                 policy::Reason::origin_error);
    co_return;
  }
  visit.fallback = std::move(stale);
  const cache::Arrival& arrival = fetch.arrival();
  const Source source{
      .head = arrival.head, .stream = &body, .length = arrival.length, .is_as_asked = is_as_asked};
  Delivery delivery = deliver(visit, source);
  if (http::is_endless_stream(arrival.head)) {
    delivery.start();
    visit.client.mark_endless();
    // A quiet stream would otherwise learn of the client's leaving only with its next byte.
    visit.client.watch_for_departure([&fetch] { fetch.abort(); });
  }
  co_await send_or_pass(visit, std::move(delivery));
}

Task<> send_unstored(Visit& visit, cache::EntryPtr entry) {
  const Source source = Source::of(*entry, std::nullopt);
  co_await send_or_pass(visit, deliver(visit, source));
}

Task<AfterWait> follow_up(Visit& visit, Delivered delivered) {
  if (delivered.result == Result::done) co_return AfterWait::answered;
  visit.terms = {};
  if (delivered.result == Result::failed) {
    visit.report.cause = delivered.reason;
    // A stale copy would have the same includes, and fail in the same way.
    if (delivered.reason == policy::Reason::esi) {
      co_await send_error(visit, delivered.status);
    } else {
      const auto retry_after =
          delivered.retry_after > 0s ? std::optional(delivered.retry_after) : std::nullopt;
      co_await send_stale_or_error(visit, std::move(visit.fallback), delivered.status, delivered.reason,
                                   retry_after);
    }
    co_return AfterWait::answered;
  }
  visit.report = {};
  if (delivered.result == Result::look_again && !std::exchange(visit.has_met_new_version, true))
    co_return AfterWait::look_again;
  if (delivered.result == Result::pass_unranged) visit.client.incoming().head.fields.remove("Range");
  visit.report.cause = delivered.reason;
  co_return AfterWait::pass;
}

Task<> send_error(Visit& visit, int status, std::string_view text, std::optional<Duration> retry_after) {
  http::ResponseHead head = http::ResponseHead::with_status(status);
  head.fields.add("Date", http::format_date(today()));
  const policy::ErrorPage* page = status >= 500 ? visit.request.route->error_page.get() : nullptr;
  head.fields.add("Content-Type", page != nullptr ? page->type : "text/plain; charset=utf-8");
  head.fields.add("Cache-Control", "no-store");
  if (retry_after || status == 503) {
    const auto seconds =
        std::chrono::ceil<std::chrono::seconds>(std::max<Duration>(retry_after.value_or(1s), 1s));
    head.fields.add("Retry-After", concat(seconds.count()));
  }
  const std::string body = concat(status, ' ', head.reason, text.empty() ? "" : ": ", text, '\n');
  Task<net::Fault> sending = visit.respond(head, http::Bytes::of(page != nullptr ? page->body : body));
  co_await sending;
}

Task<> send_redirect(Visit& visit) {
  const http::RequestHead& request = *visit.request.head;
  http::ResponseHead head =
      http::ResponseHead::with_status(request.is_get() || request.is_head() ? 301 : 308);
  head.fields.add("Date", http::format_date(today()));
  head.fields.add("Location", policy::redirect_location(*visit.request.route, visit.request.scheme,
                                                        request.fields.value("Host"), request.target));
  visit.report.outcome = policy::Outcome::local;
  visit.terms.is_shared = true;
  Task<net::Fault> sending = visit.respond(head, http::Bytes());
  co_await sending;
}

void log_refusal(const Visit& visit, net::Fault fault) {
  const std::string_view why = net::explain_client_fault(fault).text;
  observe::log_warning(why, concat("refused a request from ", visit.client.peer().host, ": ", why));
}

Task<> refuse_request(Visit& visit, net::Fault fault) {
  const net::Explanation why = net::explain_client_fault(fault);
  log_refusal(visit, fault);
  visit.report = {};
  visit.report.outcome = policy::Outcome::rejected;
  visit.report.cause = why.status == 503 ? policy::Reason::busy : policy::Reason::bad_request;
  return send_error(visit, why.status, why.text);
}

bool can_fall_back(const Visit& visit, const cache::EntryPtr& stale) {
  return stale && stale->freshness.serves_on_error(visit.worker.now());
}

Task<> send_stale_or_error(Visit& visit, cache::EntryPtr stale, int status, policy::Reason reason,
                           std::optional<Duration> retry_after) {
  const bool origin_failed = reason == policy::Reason::origin_error;
  visit.report.cause = reason;
  visit.fallback.reset();
  if (can_fall_back(visit, stale)) {
    visit.report.outcome = policy::Outcome::stale_error;
    if (origin_failed) visit.report.origin_status = status;
    co_await send_or_pass(visit, send_entry(visit, *stale, visit.worker.now()));
  } else {
    if (!origin_failed) visit.report.outcome = policy::Outcome::rejected;
    co_await send_error(visit, status, "", retry_after);
  }
}

}  // namespace herdless::proxy
