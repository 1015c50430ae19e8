#include "proxy/slice/send.hpp"

#include "proxy/client/pass.hpp"
#include "proxy/deliver/reply.hpp"
#include "proxy/slice/sliced_body.hpp"

namespace herdless::proxy {
namespace {

using policy::Outcome;
using policy::Reason;

constexpr uint64_t slices_ahead_of_a_range = 4;

Task<> answer_without(Visit& visit, SlicedBody::Failure failure) {
  if (failure.reason == Reason::client_left) co_return;
  visit.terms = {};
  visit.report = {};
  if (failure.status == Downloads::changed && !std::exchange(visit.has_met_new_version, true)) {
    visit.must_look_again = true;
  } else if (failure.status == Downloads::changed || failure.status == Downloads::refused) {
    visit.report.outcome = Outcome::bypass;
    visit.report.cause = failure.reason;
    co_await pass(visit, nullptr);
  } else {
    visit.report.outcome = failure.reason == Reason::origin_error ? Outcome::miss : Outcome::rejected;
    visit.report.cause = failure.reason;
    co_await send_error(visit, failure.status, "",
                        failure.retry_after > 0s ? std::optional(failure.retry_after) : std::nullopt);
  }
}

// The outline may have been a hit where the bytes are none.
void report_first_slice(policy::Report& report, const SlicedBody& body) {
  if (report.outcome > Outcome::stale) return;
  if (const std::optional<policy::Tier> tier = body.source()) {
    report.tier = std::max(report.tier, *tier);
  } else {
    report = {};
    report.outcome = body.has_started_a_fetch() ? Outcome::miss : Outcome::collapsed;
    report.held = policy::Held::other_part;
  }
}

}  // namespace

Task<net::Fault> send_sliced(Visit& visit, cache::Answer answer, cache::Outline outline,
                             std::optional<Duration> age) {
  if (visit.order != nullptr) {
    // A fragment is needed whole, and at once.
    const SlicedBody::Failure no_use{Downloads::refused, Reason::too_large};
    co_await answer_without(visit, no_use);
    co_return net::Fault::none;
  }
  const Reply reply = shape_reply(visit.request, {answer.status, answer.head}, outline.length);
  const bool has_body = http::status_has_body(reply.head().status()) && !visit.request.head->is_head();
  const uint64_t size = has_body ? *reply.length : 0;
  SlicedBody body(visit, answer, outline, reply.offset + size);
  body.seek(reply.offset);
  if (size > 0) {
    // One who asks for ranges can take up a broken response, and often leaves long before its end.
    const uint64_t ahead = visit.request.is_ranged ? slices_ahead_of_a_range : UINT64_MAX;
    const SlicedBody::Failure failure =
        co_await body.make_sure(ahead, net::now() + visit.request.route->wait_timeout);
    if (failure.status != 0) {
      co_await answer_without(visit, failure);
      co_return net::Fault::none;
    }
    report_first_slice(visit.report, body);
  }
  Task<net::Fault> sending = visit.respond(reply.head(), reply.length, body, age);
  const net::Fault fault = co_await sending;
  co_return fault;
}

Task<bool> fetch_all_slices(Visit& visit, const cache::Entry& file) {
  const cache::Outline outline = cache::Outline::in(file.body());
  if (outline.length > visit.worker.storage.store.room_for_a_file()) co_return false;
  SlicedBody body(visit, file.answer(), outline, outline.length);
  for (uint64_t slice = 0; slice < outline.count(); ++slice) {
    if (has_slice(visit.worker.storage, outline.key_of(visit.request.key, slice))) continue;
    body.seek(outline.start_of(slice));
    const SlicedBody::Failure failure = co_await body.open_slice();
    if (failure.status != 0) co_return false;
    while (body.position() < outline.start_of(slice + 1)) {
      const net::BodySource::Piece piece = co_await body.read();
      if (piece.fault != net::Fault::none) co_return false;
    }
  }
  for (uint64_t slice = 0; slice < outline.count(); ++slice) {
    if (!has_slice(visit.worker.storage, outline.key_of(visit.request.key, slice))) co_return false;
  }
  co_return true;
}

}  // namespace herdless::proxy
