// A flight's place in the store's table: how it begins, and each way in which it leaves.
#include "cache/flight/fill.hpp"

#include "cache/flight/slice.hpp"
#include "http/caching/conditional.hpp"

namespace herdless::cache {

using policy::Reason;

Fill::~Fill() {
  if (!flight_) return;
  if (flight_->download) flight_->download->unshare_unless_handed_on(*flight_, store_);
  give_up(502, Reason::origin_error);
}

void Fill::queue() {
  flight_->began_after = Flight::not_begun;
  flight_->move_to(Step::queued);
}

void Fill::begin() {
  count_purges_from_now();
  flight_->move_to(Step::fetching);
  conditional_.reset();
  if (!flight_->previous || !request_.route->revalidate || !may_revalidate_) return;
  const Answer copy = flight_->previous->answer();
  // Only a whole body can show whether it still has the address. A purged copy must not come back by a 304.
  if (copy.is_for_one_address() || is_previous_purged()) return;
  conditional_ = std::make_unique<http::RequestHead>(flight_->head);
  if (copy.status == 200)
    http::add_validators(http::ResponseHead::from_wire(copy.head).fields, conditional_->fields);
}

bool Fill::is_previous_purged() const {
  return store_.purges().since(flight_->previous_seen, flight_->previous->answer().traits(request_.key)) ==
         Overtaken::hard;
}

// Call it with the key's PageLock held.
Overtaken Fill::overtaken() const {
  return std::max(overtaken_already_, store_.purges().since(flight_->began_after, flight_->traits()));
}

Opening& Fill::confirm_in_table(const Answer& answer, Duration age, Opening::Source source) {
  opening_ = std::make_shared<Opening>(answer, age, source);
  Store::PageLock locked(store_, request_.key);
  http::append(flight_->tags, ' ', answer.tags);
  flight_->answer_head = opening_->answer.head;
  const Overtaken purged = overtaken();
  opening_->is_expired = purged != Overtaken::no;
  if (purged == Overtaken::hard) {
    opening_->outdated_after = flight_->began_after;
    flight_->close(JoinState::overtaken);
  }
  if (destination_ == Destination::entry && locked.page() != nullptr && locked.page()->holds(*flight_)) {
    Page& page = locked.edit();
    page.confirm_variant(*flight_, answer.variant(), answer.is_public);
    if (purged != Overtaken::hard) page.clear_marker(request_.partition);
    if (answer.is_public && flight_->reader_count() > 1) page.remember_public(sent_at_);
  }
  return *opening_;
}

void Fill::put_entry(Page& page, const EntryPtr& entry) {
  if (!was_refused()) page.clear_refusals(request_.partition);
  page.clear_backoff(request_);
  const EntryPtr* current = page.find_entry(request_);
  const bool has_newer =
      current != nullptr && *current != flight_->previous && (*current)->freshness.fetch_began() > sent_at_;
  displaced_a_variant_ =
      current == nullptr && entry->answer().is_plain() && page.entries().size() >= max_variants();
  if (has_newer) return;
  // A page that a soft purge has overtaken is stored as stale, since it is newer than the copy it replaces.
  stored_ = overtaken() == Overtaken::no
                ? entry
                : entry->renewed(entry->answer(), softly_purged(entry->freshness, entry->freshness.stored_at),
                                 shared_id_);
  page.put_entry(request_, stored_, max_variants());
  page.supersede_earlier(*flight_);
}

void Fill::store(const EntryPtr& entry) {
  entry->set_pace(flight_->pace_of_page);
  if (flight_->previous || flight_->reader_count() > 1) entry->note_reuse();
  if (destination_ == Destination::entry) made_ = entry;
  // The entry comes first, so that a client that has the last byte finds it on its next request.
  leave_table([&](Page& page) {
    if (destination_ == Destination::entry) return put_entry(page, entry);
    // A purge by tag would not find an answer that is kept for one asker.
    if (!entry->answer().tags.empty()) return;
    page.edit_refusals(request_.partition, entry->freshness.stored_at, max_variants())
        .keep(flight_->asker, entry);
  });
  flight_->publish(body_ ? BodyPtr(body_) : entry->shared_body(), true, stored_);
}

void Fill::end_with_notice(const EntryPtr& notice, Time now, Random& random) {
  notice_ = notice;
  leave_table([&](Page& page) { back_off(page, notice->answer().status, now, random); });
  flight_->publish(body_ ? BodyPtr(body_) : notice->shared_body(), true);
}

void Fill::fail(int status, Time now, Random& random) {
  end(Step::failed, Reason::origin_error, status, [&](Page& page) { back_off(page, status, now, random); });
}

void Fill::back_off(Page& page, int status, Time now, Random& random) const {
  if (request_.credentials) return;
  const Backoff* earlier = page.find_backoff(request_, now);
  const int failures = std::min(earlier != nullptr ? earlier->failures + 1 : 1, 1000);
  Backoff backoff{flight_->variant, failures, status, now + policy::backoff_after(failures, random), {}};
  if (earlier == nullptr || earlier->only_agent == flight_->asker.agent)
    backoff.only_agent = flight_->asker.agent;
  // The outage page is kept only where there is no stale copy, or it would evict the stale copies.
  const bool has_copy = flight_->previous && flight_->previous->freshness.serves_on_error(backoff.retry_at) &&
                        page.find_entry(request_) != nullptr;
  if (!has_copy && failures >= policy::failures_before_refusing) backoff.notice = notice_;
  page.set_backoff(request_, std::move(backoff), max_variants());
}

void Fill::end(Step last, const policy::Cause& cause, int status, const PageChange& change) {
  if (has_ended(step())) return;
  leave_table(change);
  flight_->end(last, cause, status, static_cast<bool>(request_.credentials));
}

bool Fill::drop_if_unwanted() {
  if (flight_->reader_count() > 0) return false;
  {
    Store::PageLock locked(store_, request_.key);
    const bool in_table = locked.page() != nullptr && locked.page()->holds(*flight_);
    if (flight_->reader_count() > 0 || flight_->is_observed || (in_table && flight_->background))
      return false;
    if (in_table) locked.edit().remove_flight(*flight_);
  }
  give_up(503, Reason::client_left);
  return true;
}

void Fill::leave_table(const PageChange& change) {
  {
    Store::PageLock locked(store_, request_.key);
    if (locked.page() == nullptr || !locked.page()->holds(*flight_)) return;
    if (change && flight_->join_state != JoinState::superseded && overtaken() != Overtaken::hard)
      change(locked.edit());
    locked.edit().remove_flight(*flight_);
  }
  store_.note_growth();
}

void Fill::mark(Page& page, Marker::Kind kind, const policy::Cause& cause, Time now) const {
  Marker marker{request_.partition, kind, cause, now + Marker::lifetime};
  // The marker is for all user agents only if others have waited in vain, or have had such an answer too.
  if (kind == Marker::Kind::unshareable && flight_->reader_count() <= 1 &&
      page.find_marker(marker.partition, now) == nullptr)
    marker.scope.agent = flight_->asker.agent;
  page.set_marker(std::move(marker), max_variants());
}

}  // namespace herdless::cache
