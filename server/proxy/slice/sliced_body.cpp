#include "proxy/slice/sliced_body.hpp"

namespace herdless::proxy {
namespace {

using net::Fault;

// In slices. A reader's ranges double up to this, so a seek costs little and a long read few requests.
constexpr uint64_t longest_span = 8;
constexpr int most_failures = 3;
// What a reader holds in place of a slice, once slow ones have their part of memory.
constexpr size_t copied_piece = size_t{128} << 10U;
constexpr size_t part_for_slow_readers = 8;

}  // namespace

SlicedBody::SlicedBody(Visit& visit, const cache::Answer& answer, const cache::Outline& outline, uint64_t end)
    : visit_(visit),
      file_{outline, http::ResponseHead::from_wire(answer.head).fields, nullptr},
      vary_(answer.vary),
      end_(end) {
  visit.client.watch_for_departure(changed_.notifier());
}

Task<SlicedBody::Failure> SlicedBody::open_slice() {
  let_go();
  slice_ = position_ / file_.outline.slice_size;
  const std::string key = file_.outline.key_of(visit_.request.key, slice_);
  while (failures_ < most_failures) {
    std::shared_ptr<const int> near = storage_.downloads.approach(file_.outline, slice_);
    // What was read ahead for this very reader has been asked for only once.
    co_await find_stored(key, !near && slice_ >= fetched_until_);
    if (near || slice_ >= fetched_until_) interest_ = std::move(near);
    if (entry_) co_return Failure();
    join_download(key);
    if (!reader_) {
      ++failures_;
      continue;
    }
    while (awaits_head(reader_->progress().step)) {
      const auto waiting = visit_.count_as_waiting();
      // The download's own timeouts bound this wait.
      const net::Wake wake = co_await changed_.wait(net::never);
      if (wake != net::Wake::ready || visit_.client.has_left())
        co_return Failure{503, policy::Reason::client_left};
    }
    const cache::Progress progress = reader_->progress();
    if (progress.step != cache::Step::failed) co_return Failure();
    reader_.reset();
    ++failures_;
    if (progress.status != Downloads::try_again) co_return Failure{progress.status, progress.cause.reason};
  }
  co_return Failure{502, policy::Reason::origin_error};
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
  if (storage_.disk == nullptr) co_return;
  co_await storage_.wait_for_room(visit_.worker.loop);
  std::vector<cache::EntryPtr> found;
  const std::shared_ptr<const policy::Route> route(visit_.site, visit_.request.route);
  co_await storage_.disk->recall_all(visit_.worker.loop, key, route, &found);
  if (!found.empty() && found.front()->body().size == file_.outline.size_of(slice_)) entry_ = found.front();
  source_ = policy::Tier::disk;
}

void SlicedBody::join_download(const std::string& key) {
  const cache::Outline& outline = file_.outline;
  const uint64_t span = std::min(2 * span_, longest_span);
  Downloads::Seat seat = storage_.downloads.join(
      outline, slice_, std::min(slice_ + span, outline.count_through(end_)),
      [&] { return !storage_.store.entries_of(key).empty(); },
      [&](uint64_t slice) { return has_slice(storage_, outline.key_of(visit_.request.key, slice)); });
  if (!seat.reader) return;
  reader_.emplace(std::move(*seat.reader)).on_change(visit_.worker.post, changed_.notifier());
  reader_->skip_to(position_ - outline.start_of(slice_));
  interest_ = std::move(seat.interest);
  fetched_until_ = seat.end;
  source_.reset();
  if (!seat.started) return;
  span_ = span;
  has_started_a_fetch_ = true;
  if (!file_.errand)
    file_.errand = std::make_shared<cache::Flight>(storage_.store.memory(), visit_.request, vary_, false);
  fetch_slices(visit_.worker, visit_.site, file_, std::move(seat.started), slice_, seat.end);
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
  failures_ = 0;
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
    // The head has gone, so one more try is all that can still be done for this client.
    const bool may_pass =
        failure.status >= 500 && failure.reason == policy::Reason::origin_error && failures_ < most_failures;
    if (failure.status != 0 && !may_pass) co_return Piece{{}, false, Fault::reset};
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
