#include "proxy/slice/sliced_body.hpp"

namespace herdless::proxy {
namespace {

using net::Fault;

constexpr Duration longest_pause = 5s;
constexpr int most_failures = 3;
// What a reader holds in place of a slice, once slow ones have their part of memory.
constexpr size_t copied_piece = size_t{128} << 10U;
constexpr size_t part_for_slow_readers = 8;

}  // namespace

SlicedBody::SlicedBody(Recipient& visit, const cache::Answer& answer, const cache::Outline& outline)
    : visit_(visit),
      file_{outline, http::ResponseHead::from_wire(answer.head).fields, nullptr},
      vary_(answer.vary),
      end_(outline.length) {
  visit.client.watch_for_departure(changed_.notifier());
}

Task<SlicedBody::Failure> SlicedBody::make_sure(uint64_t slices_ahead, Time deadline) {
  Failure failure = co_await open_slice(deadline);
  if (failure.status != 0 || !entry_) co_return failure;
  const uint64_t end =
      std::min(file_.outline.count_through(end_), slice_ + std::min(slices_ahead, file_.outline.count()));
  uint64_t missing = slice_ + 1;
  while (missing < end && has(missing)) ++missing;
  if (missing == end) co_return failure;
  failure = co_await join_download(missing, deadline);
  reader_.reset();
  promised_ = interest_;
  co_return failure;
}

Task<SlicedBody::Failure> SlicedBody::open_slice(Time deadline) {
  let_go();
  slice_ = position_ / file_.outline.slice_size;
  const std::string key = file_.outline.key_of(visit_.request.key, slice_);
  for (int round = 0; round < most_failures; ++round) {
    std::shared_ptr<const int> near = storage_.downloads.approach(file_.outline, slice_);
    // What was read ahead for this very reader has been asked for only once.
    co_await find_stored(key, !near && slice_ >= fetched_until_);
    if (near) interest_ = std::move(near);
    if (entry_) co_return Failure();
    const Failure failure = co_await join_download(slice_, deadline);
    if (reader_) reader_->skip_to(position_ - file_.outline.start_of(slice_));
    if (reader_ || failure.status != 0) co_return failure;
  }
  co_return Failure{502, policy::Reason::origin_error};
}

bool SlicedBody::has(uint64_t slice) const {
  return has_slice(storage_, file_.outline.key_of(visit_.request.key, slice));
}

Task<> SlicedBody::find_stored(const std::string& key, bool is_reuse) {
  {
    cache::Store::Slot slot(storage_.store, key);
    if (slot.page() != nullptr && !slot.page()->entries().empty()) {
      if (is_reuse) slot.count_request();
      entry_ = slot.page()->entries().front();
      source_ = policy::Tier::memory;
      co_return;
    }
  }
  co_await storage_.wait_for_room(visit_.worker.loop);
  const std::shared_ptr<const policy::Route> route(visit_.site, visit_.request.route);
  const std::vector<cache::EntryPtr> found = co_await storage_.tiers.read_all(visit_.worker.loop, key, route);
  if (!found.empty() && found.front()->body().size == file_.outline.size_of(slice_)) entry_ = found.front();
  source_ = policy::Tier::disk;
}

Task<SlicedBody::Failure> SlicedBody::join_download(uint64_t slice, Time deadline) {
  const cache::Outline& outline = file_.outline;
  Worker& worker = visit_.worker;
  // One request for all that is missing, as there would be with no proxy.
  const auto past_last_missing = [&] {
    uint64_t end = outline.count_through(end_);
    while (end > slice + 1 && has(end - 1)) --end;
    return end;
  };
  const auto has_come = [&] {
    return !storage_.store.entries_of(outline.key_of(visit_.request.key, slice)).empty();
  };
  while (failures_ < most_failures) {
    const Downloads::Wish wish{slice, storage_.store.settings().max_waiters, worker.now(), has_come,
                               past_last_missing};
    Downloads::Seat seat = storage_.downloads.join(outline, wish);
    if (!seat.reader) co_return seat.failure;
    reader_.emplace(std::move(*seat.reader)).on_change(worker.post, changed_.notifier());
    interest_ = std::move(seat.interest);
    fetched_until_ = seat.end;
    source_.reset();
    if (seat.started) {
      has_started_a_fetch_ = true;
      if (!file_.subrequest)
        file_.subrequest =
            std::make_shared<cache::Flight>(storage_.store.memory(), visit_.request, vary_, false);
      file_.is_for_a_seek = visit_.request.seeks();
      fetch_slices(worker, visit_.site, file_, seat.started, slice, seat.end);
    }
    while (awaits_head(reader_->progress().step)) {
      const auto waiting = visit_.count_as_waiting();
      const net::Wake wake = co_await changed_.wait(deadline);
      if (wake == net::Wake::ready && !visit_.client.has_left()) continue;
      // The origin has answered, and is only far from this slice.
      if (wake == net::Wake::timeout && seat.joined->has_answer) {
        deadline = net::never;
        continue;
      }
      reader_.reset();
      co_return wake == net::Wake::timeout ? Failure{504, policy::Reason::wait_timeout}
                                           : Failure{503, policy::Reason::client_left};
    }
    const cache::Progress progress = reader_->progress();
    if (progress.step != cache::Step::failed) co_return Failure();
    reader_.reset();
    // Another client's refusal says nothing of this one.
    const bool is_another_ones = progress.status == Downloads::refused && !seat.started;
    failures_ += is_another_ones ? 0 : 1;
    if (progress.status != Downloads::try_again && !is_another_ones)
      co_return Failure{progress.status, progress.cause.reason, seat.joined->retry_after.load()};
  }
  co_return Failure{502, policy::Reason::origin_error};
}

SlicedBody::Piece SlicedBody::take() {
  const uint64_t start = file_.outline.start_of(slice_);
  if (position_ >= end_) return {{}, true};
  if (position_ >= start + file_.outline.size_of(slice_)) let_go();
  http::Bytes bytes;
  if (entry_) {
    bytes = entry_->body().part(position_ - start, SIZE_MAX);
    piece_owner_ = nullptr;
  } else if (reader_) {
    cache::Broadcast::Piece piece = reader_->read();
    if (piece.state == cache::Broadcast::Piece::State::broken) ++failures_, let_go();
    bytes = piece.bytes;
    piece_owner_ = std::move(piece.owner);
  }
  if (bytes.size == 0) return {{}, false, Fault::again};

  const cache::Memory& memory = storage_.store.memory();
  if (lent_ == 0 && memory.lent() > memory.limit() / part_for_slow_readers) {
    const cache::BodyPtr copy = cache::Body::copy_of(
        storage_.store.relayed(), bytes.part(0, copied_piece).text(), cache::Body::Place::heap);
    let_go();
    bytes = (piece_owner_ = copy)->bytes();
  }
  failures_ = pauses_ = 0;
  position_ += bytes.size;
  return {bytes, position_ >= end_};
}

Task<SlicedBody::Piece> SlicedBody::read() {
  for (Piece piece = take();; piece = take()) {
    if (piece.fault != Fault::again) co_return piece;
    if (reader_) {
      const net::Wake wake = co_await changed_.wait(net::never);
      if (wake != net::Wake::ready || visit_.client.has_left()) co_return Piece{{}, false, Fault::cancelled};
      continue;
    }
    const Failure failure = co_await open_slice();
    if (failure.status == 0) continue;
    // The head has gone, so waiting and trying again is all that can still be done for this client.
    const bool may_pass =
        failure.status != Downloads::changed && failure.reason != policy::Reason::client_left;
    if (!may_pass || ++pauses_ > most_failures) co_return Piece{{}, false, Fault::reset};
    failures_ = 0;
    const bool running = co_await net::sleep_for(
        visit_.worker.loop, std::clamp<Duration>(failure.retry_after, 500ms, longest_pause));
    if (!running) co_return Piece{{}, false, Fault::cancelled};
  }
}

void SlicedBody::on_stall() {
  if (entry_ || reader_)
    storage_.store.memory().recount_lent(std::exchange(lent_, file_.outline.slice_size),
                                         file_.outline.slice_size);
}

void SlicedBody::let_go() {
  entry_.reset();
  reader_.reset();
  piece_owner_.reset();
  storage_.store.memory().recount_lent(std::exchange(lent_, 0), 0);
}

}  // namespace herdless::proxy
