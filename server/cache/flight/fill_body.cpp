// How a flight keeps or relays its body, within the memory budget.
#include "cache/flight/fill.hpp"

#include "cache/object/body_file.hpp"

namespace herdless::cache {

using policy::Reason;

constexpr size_t largest_kept_notice = size_t{1} << 20U;
constexpr size_t largest_piece = size_t{64} << 10U;
constexpr Duration longest_wait_for_room = 1s;
constexpr Duration life_of_a_slice = 24h * 365;

void Fill::append(std::string_view data, bool last, Time now, Random& random) {
  if (search_) search_->read(data, last);
  stop_sharing_if_address_is_found();
  if (last) search_.reset();
  if (last && (outline_ || slice_size())) add_next_slice();
  if (step() == Step::storing) {
    const size_t size = size_so_far() + data.size();
    if (size > largest_kept()) {
      stop_storing(Reason::too_large, now);
    } else if (!reserve(size) || !keep(data) || !store_.note_growth()) {
      stop_storing(Reason::memory, now);
    }
  }
  if (step() == Step::relaying) {
    flight_->publish(Body::copy_of(store_.memory(), data, Body::Place::heap), last);
    store_.note_growth();
  } else if (!last) {
    flight_->publish(body_, false);
  } else {
    body_ = body_->fitted();
    const EntryPtr entry = whole_answer(now, random);
    // Each reader of a slice has a reservation of its own.
    if (slice_size()) flight_->share.resize(0);
    destination_ == Destination::notice ? end_with_notice(entry, now, random) : store(entry);
  }
}

bool Fill::keep(std::string_view data) {
  if (body_ && body_->append(data)) return true;
  const size_t needed = size_so_far() + data.size();
  const bool is_small = needed < Body::file_threshold;
  size_t guess = is_small ? std::min(2 * needed, Body::file_threshold - 1) : needed + needed / 2;
  // Unused room in the body file takes no memory.
  if (!is_small && BodyFile::instance().usable()) guess = store_.settings().max_object;
  Body::Growing larger = Body::with_capacity(store_.memory(), length_.value_or(guess));
  if ((body_ && !larger->append(body_->bytes().text())) || !larger->append(data)) return false;
  body_ = std::move(larger);
  return true;
}

EntryPtr Fill::whole_answer(Time now, Random& random) const {
  Answer answer = opening_->answer;
  // A slice is never fresh by itself. It is good for as long as an outline leads to it.
  if (slice_size()) return Entry::make(answer, body_, {now, now, 0s, now - sent_at_, 0s, life_of_a_slice});
  policy::Variant own;
  if (opening_->shows_address) {
    own.vary = concat(answer.vary, ',', policy::audience::address);
    own.values = policy::variant_values(request_, own.vary);
    answer.vary = own.vary;
    answer.values = own.values;
  }
  return Entry::make(answer, body_, start_freshness(lifetime_, *request_.route, now, now - sent_at_, random),
                     shared_id_);
}

size_t Fill::largest_kept() const {
  if (outline_ || slice_size()) return SIZE_MAX;
  return std::min(store_.settings().max_object,
                  destination_ == Destination::notice ? largest_kept_notice : SIZE_MAX);
}

bool Fill::is_large(size_t size) const {
  return slice_size() ||
         size > std::max<size_t>(part::small_body(store_.memory().limit()), Broadcast::relay_window);
}

// Large bodies have a purpose of their own, so that downloads leave room for pages. Refreshes have an account
// of their own, so that a crawl leaves room for keeping the popular pages.
bool Fill::reserve(size_t size) {
  Reservation& share = flight_->share;
  if (size <= std::max(share.bytes(), Transit::allowance)) return true;
  // Stored bodies that slow readers hold cannot be evicted, so they must not grow without bound either.
  if (is_large(size) && store_.memory().has_too_much_pinned()) return false;
  if (share.bytes() == 0 || is_large(share.bytes()) != is_large(size)) {
    share = {store_.memory().transit(), flight_->previous ? "refresh" : request_.client(),
             is_large(size) ? Purpose::large_fill : Purpose::fill};
  }
  return share.try_resize(size, Need::whole);
}

size_t Fill::room_to_wait_for(size_t more) {
  const size_t size = length_.value_or(size_so_far() + more);
  return step() == Step::storing && !is_large(size) && size <= largest_kept() && !reserve(size) ? size : 0;
}

Duration Fill::patience_for_room(Time now) {
  room_deadline_ = std::min(room_deadline_, now + longest_wait_for_room);
  return std::max<Duration>(room_deadline_ - now, 0s);
}

Broadcast::Pace Fill::pace() {
  if (step() != Step::relaying) return Broadcast::Pace::go;
  const uint64_t kept = flight_->bytes_kept();
  Reservation& share = flight_->share;
  // What was kept for storing counts as a fill until the readers have passed it.
  if (kept <= Broadcast::relay_window && !std::exchange(has_relay_share_, true))
    share = {store_.memory().transit(), request_.client(), Purpose::response};
  const bool may_read_ahead = !store_.memory().exceeded() && share.try_resize(kept + largest_piece);
  if (!may_read_ahead) share.resize(kept);
  return flight_->pace(!may_read_ahead);
}

void Fill::stop_storing(Reason reason, Time now) {
  leave_table([&](Page& page) {
    if (reason != Reason::too_large || request_.credentials || destination_ != Destination::entry) return;
    page.remove_entries(request_);
    mark(page, Marker::Kind::too_large, reason, now);
  });
  body_.reset();
  flight_->open(Step::relaying, opening_, length_, opening_->is_notice ? Reason::origin_error : reason);
}

}  // namespace herdless::cache
