#include "proxy/slice/send.hpp"

#include "proxy/slice/sliced_body.hpp"

namespace herdless::proxy {
namespace {

using policy::Outcome;
using policy::Reason;

constexpr uint64_t slices_ahead_of_a_range = 4;

Delivered answer_without(Recipient& visit, SlicedBody::Failure failure) {
  using Result = Delivered::Result;
  if (failure.reason == Reason::client_left) return {};
  visit.report = {};
  const Result result = failure.status == Downloads::changed   ? Result::look_again
                        : failure.status == Downloads::refused ? Result::pass
                                                               : Result::failed;
  return {result, failure.reason, failure.status, failure.retry_after};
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

Task<std::optional<Delivered>> SlicedBody::open(uint64_t offset, uint64_t size) {
  seek(offset);
  end_ = offset + size;
  if (size == 0) co_return std::nullopt;
  // One who asks for ranges can take up a broken response, and often leaves long before its end.
  const uint64_t ahead = visit_.request.is_ranged ? slices_ahead_of_a_range : UINT64_MAX;
  const Failure failure = co_await make_sure(ahead, net::now() + visit_.request.route->wait_timeout);
  if (failure.status != 0) co_return answer_without(visit_, failure);
  report_first_slice(visit_.report, *this);
  co_return std::nullopt;
}

Task<bool> fetch_all_slices(Visit& visit, const cache::Entry& file) {
  const cache::Outline outline = cache::Outline::in(file.body());
  if (outline.length > visit.worker.storage.store.room_for_a_file()) co_return false;
  SlicedBody body(visit, file.answer(), outline);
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
