#include "proxy/deliver/reply.hpp"

#include "http/caching/conditional.hpp"

#include "observe/log.hpp"
#include "policy/routing/redirect.hpp"
#include "proxy/deliver/esi/assemble.hpp"
#include "proxy/deliver/esi/gather.hpp"
#include "proxy/deliver/sources.hpp"
#include "proxy/slice/send.hpp"

namespace herdless::proxy {
namespace {

// Nothing stands for the plain body.
const cache::Entry::Form* choose_form(Visit& visit, const cache::Entry& entry) {
  const http::Fields& request = visit.request.head->fields;
  const cache::Entry::Forms* forms = entry.forms();
  if (forms == &cache::Entry::no_forms) return nullptr;
  const http::CodingWeights weights = http::coding_weights(request);
  if (weights == http::CodingWeights{}) return nullptr;
  if (forms == nullptr) {
    visit.worker.storage.compressor.ask_for_forms(entry);
    return nullptr;
  }
  const cache::Entry::Form* best = nullptr;
  for (size_t i = 0, best_index = 0; i < weights.size(); ++i) {
    if (weights[i] == 0 || !(*forms)[i].body || (best != nullptr && weights[i] <= weights[best_index]))
      continue;
    // Forms come and go, so a range counts plain bytes unless the client says which form it has begun.
    if (visit.request.is_ranged && !http::names_form(request.value("If-Range"), http::codings[i])) continue;
    best = &(*forms)[best_index = i];
  }
  if (best == nullptr || !visit.request.is_conditional || !request.has("If-None-Match")) return best;
  // The usual case: it gets a 304 for that form, or the new page in it.
  const std::string_view tags = request.whole("If-None-Match");
  if (tags.find(',') == std::string_view::npos && http::names_form(tags, http::codings[best - forms->data()]))
    return best;
  return holds_a_form(request, {entry.answer().status, entry.answer().head}) ? nullptr : best;
}

Task<net::Fault> send_part(Visit& visit, const Reply& reply, net::BodySource& body,
                           std::optional<Duration> age) {
  body.seek(reply.offset);
  return visit.respond(reply.head(), reply.length, body, age);
}

Task<net::Fault> send_large(Visit& visit, const cache::Entry& entry, http::HeadView head, http::Bytes form,
                            std::optional<Duration> age) {
  EntryBody body(entry, form);
  Task<net::Fault> sending = send_part(visit, shape_reply(visit.request, head, form.size), body, age);
  const net::Fault fault = co_await sending;
  co_return fault;
}

// Only in a herd: for each lone visitor, a crawl would keep the workers compressing.
bool gets_live_gzip(const Visit& visit, const cache::Reader& reader, const cache::Progress& progress,
                    const Reply& reply) {
  constexpr uint64_t one_packet = 1400;
  cache::Store& store = visit.worker.storage.store;
  const cache::Opening& opening = *progress.opening;
  const http::RequestHead& request = *visit.request.head;
  if (!opening.answer.is_compressible || (!reader.has_company() && !opening.live_gzip.has_begun()) ||
      reply.head().status() != opening.answer.status || http::is_redirect(opening.answer.status) ||
      visit.request.is_ranged || visit.request.is_own() || !request.is_get() || request.version < 11 ||
      (progress.length && (*progress.length < one_packet || *progress.length > store.settings().max_object)))
    return false;
  const auto [br, gzip] = http::coding_weights(request.fields);
  return gzip > 0 && http::is_text((*http::ScratchHead(reply.head())).fields) &&
         opening.live_gzip.begin(store.relayed());
}

Task<net::Fault> send_live_gzip(Visit& visit, const cache::Opening& opening, FlightBody& body,
                                std::optional<Duration> age) {
  const http::ResponseHead head =
      http::encoded_head(http::ResponseHead::from_wire(opening.answer.head), http::live_gzip);
  body.pass_through(opening.live_gzip);
  return visit.respond(head, std::nullopt, body, age);
}

Task<> send_failure_to_gather(Visit& visit, policy::Reason failure, cache::EntryPtr stale) {
  if (failure == policy::Reason::client_left) co_return;
  visit.terms = {};
  if (failure == policy::Reason::esi) stale.reset();
  co_await send_stale_or_error(visit, std::move(stale), failure == policy::Reason::memory ? 503 : 502,
                               failure);
}

Task<> send_gathered_fetch(Visit& visit, Fetch& fetch, OriginBody& body, const Reply& reply,
                           cache::EntryPtr stale) {
  if (visit.request.head->is_head()) {
    fetch.finish();
    co_await send_head_of_unseen_page(visit, fetch.arrival().head);
    co_return;
  }
  const Gathered whole = co_await gather(visit, fetch, body);
  if (!whole.entry) {
    co_await send_failure_to_gather(visit, whole.failure, std::move(stale));
  } else if (is_a_part(visit, *whole.entry)) {
    co_await send_as_part(visit, *whole.entry, std::nullopt);
  } else {
    EntryBody as_it_came(*whole.entry, whole.entry->body());
    Task<net::Fault> sending = send_part(visit, reply, as_it_came, std::nullopt);
    co_await sending;
  }
}

}  // namespace

Task<net::Fault> send_whole(Visit& visit, const http::HeadView& head, http::Bytes body,
                            std::optional<Duration> age) {
  const Reply reply = shape_reply(visit.request, head, body.size);
  return visit.respond(reply.head(), body.part(reply.offset, *reply.length), age);
}

Task<net::Fault> send_negotiated(Visit& visit, const cache::Entry& entry, std::optional<Duration> age) {
  const cache::Answer answer = entry.answer();
  if (answer.is_outline) return send_sliced(visit, answer, cache::Outline::in(entry.body()), age);
  if (is_a_part(visit, entry)) return send_as_part(visit, entry, age);
  const cache::Entry::Form* form = answer.is_compressible ? choose_form(visit, entry) : nullptr;
  const http::HeadView head(answer.status, form != nullptr ? std::string_view(form->head) : answer.head);
  const http::Bytes body = form != nullptr ? form->body->bytes() : entry.body();
  return entry.has_large_body() ? send_large(visit, entry, head, body, age)
                                : send_whole(visit, head, body, age);
}

Task<> send_flight(Visit& visit, cache::Reader& reader, net::Event& changed, const cache::Progress& progress,
                   cache::EntryPtr stale) {
  const cache::Opening& opening = *progress.opening;
  visit.note_copy_served(opening.answer, opening.is_expired, opening.shows_address);
  // Age tells a client that the origin did not make this response for its request.
  std::optional<Duration> age;
  if (visit.report.outcome == policy::Outcome::collapsed || opening.age > 0s) age = opening.age;
  // After a 304 the compressed forms are there already.
  if (progress.stored && progress.stored->forms() != nullptr) {
    stale.reset();
    co_await send_negotiated(visit, *progress.stored, age);
    co_return;
  }
  FlightBody body(reader, changed, visit.client);
  if (opening.answer.is_outline) {
    stale.reset();
    const net::BodySource::Piece text = co_await body.read();
    if (text.fault == net::Fault::none)
      co_await send_sliced(visit, opening.answer, cache::Outline::in(text.bytes), age);
    co_return;
  }
  const http::HeadView head(opening.answer.status, opening.answer.head);
  if (is_needed_whole(visit, head)) {
    const Gathered whole = co_await gather(visit, opening, reader, body);
    if (whole.entry) {
      stale.reset();
      co_await send_negotiated(visit, *whole.entry, age);
    } else {
      co_await send_failure_to_gather(visit, whole.failure, std::move(stale));
    }
    co_return;
  }
  stale.reset();
  const Reply reply = shape_reply(visit.request, head, progress.length);
  Task<net::Fault> sending = gets_live_gzip(visit, reader, progress, reply)
                                 ? send_live_gzip(visit, opening, body, age)
                                 : send_part(visit, reply, body, age);
  co_await sending;
}

Task<> send_fetch(Visit& visit, Fetch& fetch, const Reply& reply, cache::EntryPtr stale) {
  OriginBody body(fetch);
  if (const net::Fault fault = body.look_ahead(); fault != net::Fault::none) {
    co_await send_stale_or_error(visit, std::move(stale), fetch.report(fault).status,
                                 policy::Reason::origin_error);
    co_return;
  }
  if (is_needed_whole(visit, fetch.arrival().head)) {
    co_await send_gathered_fetch(visit, fetch, body, reply, std::move(stale));
    co_return;
  }
  Task<net::Fault> sending = send_part(visit, reply, body, std::nullopt);
  if (http::is_endless_stream(fetch.arrival().head)) {
    visit.client.mark_endless();
    // A quiet stream would otherwise learn of the client's leaving only with its next byte.
    visit.client.watch_for_departure([&fetch] { fetch.call().abort(); });
  }
  co_await sending;
  visit.client.watch_for_departure(nullptr);
}

Task<net::Fault> send_entry(Visit& visit, const cache::Entry& entry, Time now) {
  visit.report.ttl = entry.freshness.time_left(now);
  visit.report.saved = entry.freshness.delta;
  visit.note_copy_served(entry.answer(), *visit.report.ttl <= 0s);
  return send_negotiated(visit, entry, entry.freshness.age(now));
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

Task<> send_stale_or_error(Visit& visit, cache::EntryPtr stale, int status, policy::Reason reason) {
  const bool origin_failed = reason == policy::Reason::origin_error;
  visit.report.cause = reason;
  if (can_fall_back(visit, stale)) {
    visit.report.outcome = policy::Outcome::stale_error;
    if (origin_failed) visit.report.origin_status = status;
    co_await send_entry(visit, *stale, visit.worker.now());
  } else {
    if (!origin_failed) visit.report.outcome = policy::Outcome::rejected;
    co_await send_error(visit, status);
  }
}

}  // namespace herdless::proxy
