#include "proxy/slice/send.hpp"

#include "proxy/client/pass.hpp"
#include "proxy/client/reply.hpp"
#include "proxy/slice/sliced_body.hpp"

namespace herdless::proxy {
namespace {

using policy::Outcome;
using policy::Reason;

Task<> answer_without(Visit& visit, SlicedBody::Failure failure) {
  if (failure.reason == Reason::client_left) co_return;
  visit.is_shared = false;
  visit.report = {};
  if (failure.status == Downloads::changed && !std::exchange(visit.has_met_new_version, true)) {
    visit.must_look_again = true;
  } else if (failure.status == Downloads::changed || failure.status == Downloads::refused) {
    visit.report.outcome = Outcome::bypass;
    visit.report.cause = failure.reason;
    co_await pass(visit, nullptr);
  } else {
    co_await send_stale_or_error(visit, nullptr, failure.status, failure.reason);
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
    co_await send_stale_or_error(visit, nullptr, 502, Reason::esi);
    co_return net::Fault::none;
  }
  const Reply reply = shape_reply(visit.request, {answer.status, answer.head}, outline.length);
  const bool has_body = http::status_has_body(reply.head().status()) && !visit.request.head->is_head();
  const uint64_t size = has_body ? *reply.length : 0;
  SlicedBody body(visit, answer, outline, reply.offset + size);
  body.seek(reply.offset);
  if (size > 0) {
    const SlicedBody::Failure failure = co_await body.open_slice();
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
  const disk::Disk* disk = visit.worker.storage.disk;
  if (disk == nullptr || outline.length > disk->totals().limit_bytes / 2) co_return false;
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
  co_return true;
}

}  // namespace herdless::proxy
