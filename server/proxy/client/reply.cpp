#include "proxy/client/reply.hpp"

#include "http/conditional.hpp"
#include "http/range.hpp"
#include "observe/log.hpp"
#include "policy/key.hpp"

namespace herdless::proxy {
namespace {

void apply_range(const http::Fields& request, http::ResponseHead& head, Reply& reply) {
  if (head.status != 200 || !reply.length || !http::if_range_holds(request, head, today())) return;
  const uint64_t size = *reply.length;
  const http::Range range = http::select_range(request.joined("Range"), size);
  if (range.kind == http::Range::Kind::whole) return;
  reply.offset = range.offset;
  reply.length = range.size;
  if (range.kind == http::Range::Kind::part) {
    head.status = 206;
    head.reason = http::reason_phrase(206);
    head.fields.set("Content-Range",
                    concat("bytes ", range.offset, '-', range.offset + range.size - 1, '/', size));
  } else {
    head = http::ResponseHead::with_status(416);
    head.fields.add("Date", http::format_date(today()));
    head.fields.add("Content-Range", concat("bytes */", size));
  }
}

// A client that holds a compressed form gets its 304 also while only the plain one is at hand.
std::optional<http::ResponseHead> unchanged_form(const http::Fields& request,
                                                 const http::ResponseHead& plain) {
  const std::string tags = request.joined("If-None-Match");
  for (const std::string_view coding : http::codings) {
    if (!http::names_coding(tags, coding) || !http::may_be_compressed(plain)) continue;
    const http::ResponseHead form = http::encoded_head(plain, coding);
    if (http::is_not_modified(request, form, today())) return http::not_modified(form);
  }
  return std::nullopt;
}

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
    if (visit.request.is_ranged && !http::names_coding(request.value("If-Range"), http::codings[i])) continue;
    best = &(*forms)[best_index = i];
  }
  if (best == nullptr || !visit.request.is_conditional || !request.has("If-None-Match")) return best;
  const http::ResponseHead plain = http::ResponseHead::from_wire(entry.answer().head);
  const bool holds_a_form = http::is_not_modified(request, plain, today()) || unchanged_form(request, plain);
  return holds_a_form ? nullptr : best;
}

// Workers share a body's counts, so only a send that has to wait takes a loan.
Task<net::Fault> with_loan(const cache::Entry& entry, Task<net::Fault> sending) {
  std::optional<cache::Loan> loan;
  if (!sending.start()) loan.emplace(entry.shared_body());
  const net::Fault fault = co_await sending;
  co_return fault;
}

}  // namespace

Reply shape_reply(const policy::Request& request, int status, std::string_view head,
                  std::optional<uint64_t> length) {
  Reply reply{status, {}, 0, length};
  const bool restores = request.has_ignored_parameters && http::is_redirect(status);
  if (request.is_conditional || request.is_ranged || restores) {
    http::ResponseHead own = http::ResponseHead::from_wire(head);
    if (restores) policy::restore_ignored_parameters(own, request.url(), *request.route);
    if (http::is_not_modified(request.head->fields, own, today())) {
      own = http::not_modified(own);
    } else if (auto unchanged = unchanged_form(request.head->fields, own)) {
      own = std::move(*unchanged);
    } else if (request.is_ranged) {
      apply_range(request.head->fields, own, reply);
    }
    reply.status = own.status;
    reply.own_head = own.wire();
  }
  reply.has_body =
      http::status_has_body(reply.status) && !request.head->is_head() && reply.length != uint64_t{0};
  return reply;
}

Task<net::Fault> send_whole(Visit& visit, int status, std::string_view head, http::Bytes body,
                            std::optional<Duration> age) {
  const Reply reply = shape_reply(visit.request, status, head, body.size);
  visit.begin_response(reply.status, reply.head_or(head), reply.length, age);
  return visit.send(reply.has_body ? body.part(reply.offset, *reply.length) : http::Bytes(), true);
}

Task<net::Fault> send_negotiated(Visit& visit, const cache::Entry& entry, std::optional<Duration> age) {
  const cache::Answer answer = entry.answer();
  const cache::Entry::Form* form = answer.is_compressible ? choose_form(visit, entry) : nullptr;
  Task<net::Fault> sending =
      send_whole(visit, answer.status, form != nullptr ? std::string_view(form->head) : answer.head,
                 form != nullptr ? form->body->bytes() : entry.body(), age);
  if (!entry.has_large_body()) return sending;
  return with_loan(entry, std::move(sending));
}

Task<net::Fault> send_entry(Visit& visit, const cache::Entry& entry, Time now) {
  visit.report.ttl = entry.freshness.time_left(now);
  return send_negotiated(visit, entry, entry.freshness.age(now));
}

Task<> send_error(Visit& visit, int status, std::string_view text, std::optional<Duration> retry_after) {
  http::ResponseHead head = http::ResponseHead::with_status(status);
  head.fields.add("Date", http::format_date(today()));
  head.fields.add("Content-Type", "text/plain; charset=utf-8");
  head.fields.add("Cache-Control", "no-store");
  if (retry_after || status == 503) {
    const auto seconds =
        std::chrono::ceil<std::chrono::seconds>(std::max<Duration>(retry_after.value_or(1s), 1s));
    head.fields.add("Retry-After", concat(seconds.count()));
  }
  const std::string body = concat(status, ' ', head.reason, text.empty() ? "" : ": ", text, '\n');
  visit.begin_response(status, head.wire(), body.size());
  co_await visit.send(http::Bytes::of(body), true);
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
