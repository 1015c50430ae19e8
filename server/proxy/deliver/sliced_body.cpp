#include "proxy/deliver/sliced_body.hpp"

#include "http/caching/coding.hpp"
#include "observe/log.hpp"
#include "proxy/fetch/run.hpp"

namespace herdless::proxy {
namespace {

// A client that asks for ranges can resume a broken response, and often leaves long before its end.
constexpr uint64_t slices_checked_of_a_range = 4;
// Waiters regroup behind another leader until it is clear whom a refusal is for.
constexpr int most_slice_lookups = 10;
constexpr int most_slice_failures = 5;
constexpr Duration shortest_slice_pause = 250ms;
constexpr Duration longest_slice_pause = 5s;
constexpr uint64_t slices_checked_at_once = 256;

// The origin has answered with its own page about an outage.
Delivered failure_of(const cache::Answer& notice, policy::Reason reason) {
  const http::ResponseHead head = http::ResponseHead::from_wire(notice.head);
  const uint64_t seconds = http::parse_decimal(head.fields.value("Retry-After")).value_or(0);
  return Delivered::failure(notice.status, reason, std::chrono::seconds(std::min<uint64_t>(seconds, 86'400)));
}

// The result is empty if the lookup has found the slice or a flight.
SliceFailure failure_of(const cache::Lookup& lookup) {
  const policy::Reason reason = lookup.report.cause.reason;
  if (lookup.action == cache::Lookup::Action::pass) return Delivered{Result::pass, reason};
  if (lookup.action != cache::Lookup::Action::reject) return {};
  return lookup.notice ? failure_of(lookup.notice->answer(), reason)
                       : Delivered::failure(lookup.status, reason, lookup.retry_after);
}

// The flight has ended without a head. The result is empty if the reader should look again.
SliceFailure failure_of(const cache::Progress& progress, const cache::Download& download, bool is_leader) {
  const policy::Reason reason = progress.cause.reason;
  if (download.fit == cache::Download::Fit::changed) return Delivered{Result::look_again, reason};
  if (download.fit == cache::Download::Fit::unusable) return Delivered{Result::pass, reason};
  // Another client's refusal says nothing about this one.
  if (progress.step == cache::Step::unshared)
    return is_leader ? SliceFailure({Result::pass, reason}) : std::nullopt;
  if (reason == policy::Reason::range || reason == policy::Reason::client_left) return {};
  return Delivered::failure(progress.status, reason);
}

}  // namespace

SlicedBody::SlicedBody(Recipient& to, const cache::Answer& answer, const cache::Outline& outline)
    : to_(to), answer_(answer), outline_(outline) {
  to.client.watch_for_departure(changed_.notifier());
}

Task<SliceFailure> SlicedBody::open(uint64_t offset, uint64_t size) {
  position_ = offset;
  end_ = offset + std::min(size, outline_.length - offset);
  if (size == 0) co_return SliceFailure();
  cache::SliceRange checked{offset / outline_.slice_size, outline_.count_through(end_)};
  if (request_.is_ranged) checked.end = std::min(checked.end, checked.first + 1 + slices_checked_of_a_range);
  const uint64_t missing = cache::find_slice(checked, [&](uint64_t slice) { return !has(slice); });
  SliceFailure failure;
  if (missing > checked.first && missing < checked.end) failure = co_await open_slice(missing);
  if (!failure) failure = co_await open_slice(checked.first);
  if (!failure) report_first_slice();
  if (!failure || failure->result == Result::failed || failure->result == Result::done) co_return failure;
  to_.report = {};
  to_.report.cause = failure->reason;
  if (failure->result == Result::look_again) {
    co_await drop_outline();
    // A file that changes with every request cannot be sent in slices.
    if (std::exchange(to_.has_met_new_version, true)) failure->result = Result::pass;
  }
  co_return failure;
}

// Slices hold plain bytes, but a client must not be sent more than the origin would have sent it.
bool SlicedBody::switch_to_gzip() {
  const http::ResponseHead head = http::ResponseHead::from_wire(answer_.head);
  return request_.route->compress && head.fields.has_token("Vary", "Accept-Encoding") &&
         http::may_be_compressed(head) && http::is_text(head.fields) &&
         gzip_.begin(store_.memory(), request_.client());
}

// The outline may have been a hit although the first slice is not.
void SlicedBody::report_first_slice() {
  policy::Report& report = to_.report;
  if (report.outcome > policy::Outcome::stale) return;
  if (source_) {
    report.tier = std::max(report.tier, *source_);
  } else {
    report = {};
    report.outcome = has_started_a_fetch_ ? policy::Outcome::miss : policy::Outcome::collapsed;
    report.held = policy::Held::other_part;
  }
}

Task<bool> SlicedBody::fetch_all() {
  if (outline_.length > store_.room_for_a_file()) co_return false;
  // The second round only checks that the slices have stayed.
  for (uint64_t step = 0; step < 2 * outline_.count(); ++step) {
    if (step % slices_checked_at_once == 0) co_await net::sleep_for(worker_.loop, 0s);
    const uint64_t slice = step % outline_.count();
    if (has(slice)) continue;
    if (step != slice) co_return false;
    for (seek(outline_.start_of(slice)); position_ < outline_.start_of(slice + 1);) {
      const Piece piece = co_await read();
      if (piece.fault != net::Fault::none) co_return false;
    }
  }
  co_return true;
}

Task<SliceFailure> SlicedBody::open_slice(uint64_t slice) {
  const Time deadline = net::now() + request_.route->wait_timeout;
  cache::Hint hint;
  for (int lookups = 0; lookups < most_slice_lookups; ++lookups) {
    release_slice();
    co_await find_stored(slice);
    if (entry_) co_return SliceFailure();
    source_.reset();
    bool is_leader = false;
    cache::FlightPtr flight = find_open_download(slice);
    if (flight) {
      reader_.emplace(flight);
    } else {
      cache::Lookup lookup = look_up(slice, hint);
      entry_ = lookup.entry;
      if (!lookup.reader) co_return failure_of(lookup);
      reader_.emplace(std::move(*lookup.reader));
      flight = lookup.slice_flight;
      is_leader = lookup.fill.has_value();
      has_started_a_fetch_ |= is_leader;
      if (is_leader) start_flight(worker_, to_.site, std::move(*lookup.fill), {});
    }
    const bool is_earlier = flight->slice < slice;
    reader_->skip_to(is_earlier ? outline_.slice_size
                                : std::max(position_, outline_.start_of(slice)) - outline_.start_of(slice));
    // Once the origin has answered, the flights' own deadlines bound the wait.
    const Time gives_up_at = flight->download->fit != cache::Download::Fit::unknown ? net::never : deadline;
    const SliceFailure gave_up = co_await wait_for(*flight, is_earlier, gives_up_at);
    if (gave_up) co_return gave_up;

    const cache::Progress progress = reader_->progress();
    if (progress.opening && progress.opening->is_notice)
      co_return failure_of(progress.opening->answer, policy::Reason::origin_error);
    if (!progress.opening || (is_earlier && progress.step == cache::Step::failed)) {
      if (const SliceFailure failure = failure_of(progress, *flight->download, is_leader)) co_return failure;
      continue;
    }
    if (download_ != flight->download) interest_.emplace(download_ = flight->download);
    if (download_->end < download_->asked.end) longest_range_ = download_->end - download_->asked.first;
    if (!is_earlier) co_return SliceFailure();
    lookups = 0;
  }
  co_return Delivered{Result::pass, policy::Reason::range};
}

Task<> SlicedBody::find_stored(uint64_t slice) {
  // A slice that this client has had fetched, or has begun to read, is not being reused.
  const bool is_reuse = std::exchange(slice_, slice) != slice && !download_;
  const std::string key = outline_.key_of(request_.key, slice);
  source_ = policy::Tier::memory;
  if (cache::Store::PageLock slot(store_, key); slot.page() != nullptr && !slot.page()->entries().empty()) {
    if (is_reuse) slot.count_request();
    entry_ = slot.page()->entries().front();
    co_return;
  }
  co_await worker_.storage.wait_for_room(worker_.loop);
  const std::shared_ptr<const policy::Route> route(to_.site, request_.route);
  const std::vector<cache::EntryPtr> found =
      co_await worker_.storage.tiers.read_all(worker_.loop, key, route);
  if (!found.empty() && found.front()->body().size == outline_.size_of(slice)) entry_ = found.front();
  source_ = policy::Tier::disk;
}

// Asking for a range is quicker than reading through earlier slices. So this gives an earlier slice's flight
// only if the origin ignores ranges, or a range has just failed.
cache::FlightPtr SlicedBody::find_open_download(uint64_t slice) {
  cache::FlightPtr flight = download_ ? download_->flight_towards(slice) : nullptr;
  if (!flight || (flight->slice < slice && failures_ == 0)) {
    const cache::DownloadPtr whole = cache::find_whole_download(store_, request_, outline_);
    flight = whole ? whole->flight_towards(slice) : nullptr;
  }
  // A slice that is being relayed may have lost its first bytes.
  return flight && flight->step() != cache::Step::relaying ? flight : nullptr;
}

cache::Lookup SlicedBody::look_up(uint64_t slice, cache::Hint& hint) {
  // One request asks for all that the client lacks, as it would with no proxy.
  const uint64_t end = std::min(outline_.count_through(end_), slice + longest_range_);
  const auto is_missing = [&](uint64_t from_end) { return !has(end - 1 - from_end); };
  const uint64_t stored_at_end = end > slice ? cache::find_slice({0, end - slice - 1}, is_missing) : 0;
  const cache::SliceRange range{slice, end - stored_at_end};
  return cache::look_up_slice(
      store_, cache::request_for_slice(request_, outline_, slice), slice, hint, worker_.now(),
      [&] { return std::make_shared<cache::Download>(store_.memory(), request_, answer_, outline_, range); });
}

Task<SliceFailure> SlicedBody::wait_for(const cache::Flight& flight, bool until_its_end, Time deadline) {
  reader_->on_change(worker_.post, changed_.notifier());
  while (until_its_end ? !has_ended(flight.step()) : awaits_head(flight.step())) {
    const auto waiting = to_.count_as_waiting();
    const net::Wake wake = co_await changed_.wait(deadline);
    if (wake == net::Wake::timeout) co_return Delivered::failure(504, policy::Reason::wait_timeout);
    if (wake == net::Wake::cancelled || to_.client.has_left())
      co_return Delivered{Result::done, policy::Reason::client_left};
  }
  co_return SliceFailure();
}

SlicedBody::Piece SlicedBody::take() {
  if (!gzip_.has_begun()) return take_plain(SIZE_MAX);
  Piece plain;
  const cache::LiveGzip::Block block =
      gzip_.block_at(position_, [&]() -> std::optional<cache::LiveGzip::Plain> {
        plain = take_plain(cache::LiveGzip::block_size);
        if (plain.fault != net::Fault::none) return std::nullopt;
        return {{plain.bytes.text(), plain.last}};
      });
  gzip_.release_before(position_);
  piece_owner_ = block.body;
  return block.body ? Piece{block.body->bytes(), block.last} : plain;
}

SlicedBody::Piece SlicedBody::take_plain(size_t most) {
  if (position_ >= end_) return {{}, true};
  if (position_ / outline_.slice_size != slice_) release_slice();
  http::Bytes bytes;
  if (entry_) {
    bytes = entry_->body().part(position_ - outline_.start_of(slice_), most);
  } else if (reader_) {
    cache::Broadcast::Piece piece = reader_->read(most);
    if (piece.state == cache::Broadcast::Piece::State::broken) return {{}, false, net::Fault::reset};
    bytes = piece.bytes;
    piece_owner_ = std::move(piece.owner);
  }
  if (bytes.size == 0) return {{}, false, net::Fault::again};

  // A client that stalls keeps the whole slice in memory. With no room for that, it gets a small copy, and
  // finds the slice again for the next one. A relayed slice cannot be found again, and is not kept whole.
  const bool is_kept = entry_ || !reader_->progress().cause;
  if (is_kept && !held_.try_resize(outline_.size_of(slice_))) {
    const std::string part = bytes.part(0, cache::Transit::allowance).text();
    release_slice();
    piece_owner_ = cache::Body::copy_of(store_.memory(), part, cache::Body::Place::heap);
    bytes = piece_owner_->bytes();
  }
  failures_ = 0;
  position_ += bytes.size;
  return {bytes, position_ >= end_};
}

Task<SlicedBody::Piece> SlicedBody::read() {
  // The worker's other clients get a turn between two compressed blocks.
  if (gzip_.has_begun()) co_await net::sleep_for(worker_.loop, 0s);
  for (Piece piece = take();; piece = take()) {
    if (piece.fault == net::Fault::none) co_return piece;
    SliceFailure failure;
    if (piece.fault != net::Fault::again) {
      failure = Delivered::failure(reader_->progress().status, policy::Reason::none);
    } else if (!reader_) {
      failure = co_await open_slice(position_ / outline_.slice_size);
    } else {
      const net::Wake wake = co_await changed_.wait(net::never);
      if (wake != net::Wake::ready || to_.client.has_left())
        co_return Piece{{}, false, net::Fault::cancelled};
    }
    if (!failure) continue;
    const bool tries_again = co_await recover_from(*failure);
    if (!tries_again) co_return Piece{{}, false, net::Fault::reset};
  }
}

// The head has been sent, so trying again is all that can still be done for this client. Another replica may
// have this version of the file, and a response that is still open certainly has.
Task<bool> SlicedBody::recover_from(Delivered failure) {
  release_slice();
  const bool has_changed = failure.result == Result::look_again;
  const bool has_stalled = failure.status == 504 && failure.reason != policy::Reason::wait_timeout;
  if (has_stalled || failure.reason == policy::Reason::client_left || ++failures_ > most_slice_failures) {
    if (has_changed) co_await drop_outline();
    co_return false;
  }
  if (failure.reason == policy::Reason::none || has_changed) co_return true;
  // It may be ranges that are refused, and not this client.
  if (failure.result == Result::pass && failure.reason != policy::Reason::origin_error) {
    longest_range_ = 0;
    co_return true;
  }
  const Duration pause =
      std::clamp(failure.retry_after, failures_ * shortest_slice_pause, longest_slice_pause);
  const bool is_running = co_await net::sleep_for(worker_.loop, pause);
  co_return is_running;
}

Task<> SlicedBody::drop_outline() {
  // The disk removes its copy only when the store does.
  const std::shared_ptr<const policy::Route> route(to_.site, request_.route);
  co_await worker_.storage.tiers.read_all(worker_.loop, request_.key, route);
  cache::Store::PageLock(store_, request_.key).edit().replace_entries([&](const cache::EntryPtr& entry) {
    return entry->answer().is_outline && cache::Outline::in(entry->body()).id == outline_.id ? nullptr
                                                                                             : entry;
  });
  observe::log_warning(
      "slices", concat(request_.key.substr(0, 200), " has changed between two ranges, and is fetched anew"));
}

bool SlicedBody::has(uint64_t slice) const {
  const std::string key = outline_.key_of(request_.key, slice);
  return !store_.entries_of(key).empty() || worker_.storage.tiers.has(key);
}

void SlicedBody::release_slice() {
  entry_.reset();
  reader_.reset();
  piece_owner_.reset();
  held_.resize(0);
}

}  // namespace herdless::proxy
