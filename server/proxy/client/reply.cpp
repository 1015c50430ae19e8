#include "proxy/client/reply.hpp"

#include "observe/log.hpp"
#include "policy/routing/redirect.hpp"
#include "proxy/deliver/esi/assemble.hpp"
#include "proxy/deliver/sources.hpp"

namespace herdless::proxy {

Delivery send_entry(Visit& visit, const cache::Entry& entry, Time now) {
  visit.report.ttl = entry.freshness.time_left(now);
  visit.report.saved = entry.freshness.delta;
  visit.note_copy_served(entry.answer(), *visit.report.ttl <= 0s);
  return deliver(visit, Source::of(entry, entry.freshness.age(now)));
}

Task<Delivered> send_flight(Visit& visit, cache::Reader& reader, const cache::Progress& progress) {
  const cache::Opening& opening = *progress.opening;
  visit.note_copy_served(opening.answer, opening.is_expired, opening.shows_address);
  FlightBody body(reader, progress, visit);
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
    if (text.fault != net::Fault::none) co_return Delivered();
    cache::Memory& memory = visit.worker.storage.store.memory();
    whole = cache::Entry::make(opening.answer, cache::Body::copy_of(memory, text.bytes.text()), {});
  } else if (visit.may_meet_esi() && is_for_assembly(visit, source)) {
    // An entry is parsed once for all of its readers.
    whole = co_await body.await_entry();
  }
  if (whole) source = Source::of(*whole, source.age);
  const Delivered delivered = co_await deliver(visit, source);
  co_return delivered;
}

Task<Delivered> send_fetch(Visit& visit, Fetch& fetch, bool is_as_asked) {
  OriginBody body(fetch);
  if (const net::Fault fault = body.look_ahead(); fault != net::Fault::none)
    co_return Delivered::failure(fetch.report(fault).status, policy::Reason::origin_error);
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
  const Delivered delivered = co_await delivery;
  visit.client.watch_for_departure(nullptr);
  co_return delivered;
}

Task<Result> follow_up(Visit& visit, Delivered delivered) {
  using policy::Reason;
  if (delivered.result == Result::done) co_return Result::done;
  // A stale copy would have the same includes, and fail in the same way.
  const bool is_of_includes = delivered.reason == Reason::esi;
  const cache::EntryPtr stale = visit.can_fall_back() && !is_of_includes ? visit.fallback : nullptr;
  visit.fallback.reset();
  visit.terms = {};
  if (delivered.result != Result::failed) co_return delivered.result;
  visit.report.cause = delivered.reason;
  if (!stale) {
    if (!is_of_includes && delivered.reason != Reason::origin_error)
      visit.report.outcome = policy::Outcome::rejected;
    co_await send_error(visit, delivered.status, "", delivered.retry_after);
    co_return Result::done;
  }
  visit.report.outcome = policy::Outcome::stale_error;
  if (delivered.reason == Reason::origin_error) visit.report.origin_status = delivered.status;
  delivered = co_await send_entry(visit, *stale, visit.worker.now());
  const Result result = co_await follow_up(visit, delivered);
  co_return result;
}

Task<net::Fault> send_text(Visit& visit, http::ResponseHead head, std::string_view type,
                           std::string_view body) {
  head.fields.add("Date", http::format_date(today()));
  head.fields.add("Content-Type", type);
  head.fields.add("Cache-Control", "no-store");
  return visit.respond(head, http::Bytes::of(body));
}

Task<> send_error(Visit& visit, int status, std::string_view text, Duration retry_after) {
  http::ResponseHead head = http::ResponseHead::with_status(status);
  if (retry_after > 0s || status == 503) {
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(std::max<Duration>(retry_after, 1s));
    head.fields.add("Retry-After", concat(seconds.count()));
  }
  const std::string plain = concat(status, ' ', head.reason, text.empty() ? "" : ": ", text, '\n');
  const policy::ErrorPage* page = status >= 500 ? visit.request.route->error_page.get() : nullptr;
  Task<net::Fault> sending = page != nullptr ? send_text(visit, head, page->type, page->body)
                                             : send_text(visit, head, "text/plain; charset=utf-8", plain);
  co_await sending;
}

Task<net::Fault> send_redirect(Visit& visit) {
  const http::RequestHead& request = *visit.request.head;
  http::ResponseHead head =
      http::ResponseHead::with_status(request.is_get() || request.is_head() ? 301 : 308);
  head.fields.add("Date", http::format_date(today()));
  head.fields.add("Location", policy::redirect_location(*visit.request.route, visit.request.scheme,
                                                        request.fields.value("Host"), request.target));
  visit.report.outcome = policy::Outcome::local;
  visit.terms.is_shared = true;
  return visit.respond(head, http::Bytes());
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

}  // namespace herdless::proxy
