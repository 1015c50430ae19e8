// A flight's place in the store's table: how it begins, and each way in which it leaves.
#include "cache/flight/fill.hpp"

#include "http/caching/conditional.hpp"

namespace herdless::cache {

using policy::Reason;

Fill::Fill(Store& store, FlightPtr flight)
    : store_(store),
      flight_(std::move(flight)),
      validated_(flight_->request.route->revalidate ? flight_->previous : nullptr) {
  // Only a whole body can show whether it still has the address.
  if (validated_ && validated_->answer().is_for_one_address()) validated_.reset();
}

Fill::~Fill() {
  if (flight_ && flight_->download) leave_download();
  if (flight_) give_up(502, Reason::origin_error);
}

void Fill::count_purges_from_now() {
  flight_->began_after = store_.purges().head();
}

void Fill::queue() {
  flight_->began_after = Flight::not_begun;
  flight_->move_to(Step::queued);
}

void Fill::begin() {
  count_purges_from_now();
  flight_->move_to(Step::fetching);
  // A purged copy must not come back by a 304.
  if (validated_ && is_previous_purged()) validated_.reset();
}

http::RequestHead Fill::origin_request() const {
  http::RequestHead head = flight_->head;
  if (validated_ && validated_->answer().status == 200) {
    http::add_validators(http::ResponseHead::from_wire(validated_->answer().head).fields, head.fields);
  }
  return head;
}

bool Fill::is_previous_purged() const {
  return store_.purges().since(flight_->previous_seen,
                               flight_->previous->answer().traits(flight_->request.key)) == Overtaken::hard;
}

// Call it with the key's PageLock held.
Overtaken Fill::overtaken() const {
  return std::max(overtaken_already_, store_.purges().since(flight_->began_after, flight_->traits()));
}

uint64_t Fill::confirm_in_table(const Answer& answer) {
  Store::PageLock locked(store_, flight_->request.key);
  http::append(flight_->tags, ' ', answer.tags);
  flight_->answer_head = answer.head;
  was_overtaken_at_head_ = overtaken() != Overtaken::no;
  const bool is_outdated = was_overtaken_at_head_ && overtaken() == Overtaken::hard;
  if (is_outdated) flight_->close(JoinState::overtaken);
  if (destination_ == Destination::entry && locked.page() != nullptr && locked.page()->holds(*flight_)) {
    Page& page = locked.edit();
    page.confirm_variant(*flight_, answer.variant(), answer.is_public);
    if (!is_outdated) page.clear_marker(flight_->request.partition);
    if (answer.is_public && flight_->reader_count() > 1) page.remember_public(sent_at_);
  }
  return is_outdated ? flight_->began_after.load() : UINT64_MAX;
}

void Fill::close_to_others() {
  const Store::PageLock locked(store_, flight_->request.key);
  flight_->close();
}

void Fill::put_entry(Page& page, const EntryPtr& entry) {
  const policy::Request& request = flight_->request;
  if (!was_refused()) page.clear_refusals(request.partition);
  page.clear_backoff(request);
  const EntryPtr* current = page.find_entry(request);
  const bool has_newer =
      current != nullptr && *current != flight_->previous && (*current)->freshness.fetch_began() > sent_at_;
  displaced_a_variant_ = current == nullptr && entry->answer().is_plain() &&
                         page.entries().size() >= store_.settings().max_variants;
  if (has_newer) return;
  // A page that a soft purge has overtaken is stored as stale, since it is newer than the copy it replaces.
  stored_ = overtaken() == Overtaken::no
                ? entry
                : entry->renewed(entry->answer(), softly_purged(entry->freshness, entry->freshness.stored_at),
                                 shared_id_);
  page.put_entry(request, stored_, store_.settings().max_variants);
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
    if (entry->answer().tags.empty()) {
      page.edit_refusals(flight_->request.partition, entry->freshness.stored_at,
                         store_.settings().max_variants)
          .keep(flight_->asker, entry);
    }
  });
  flight_->publish(body_ ? BodyPtr(body_) : entry->shared_body(), true, stored_);
}

void Fill::end_with_notice(const EntryPtr& notice, Time now, Random& random) {
  notice_ = notice;
  leave_table([&](Page& page) { back_off(page, notice->answer().status, now, random); });
  flight_->publish(body_ ? BodyPtr(body_) : notice->shared_body(), true);
}

void Fill::fail(int status, Time now, Random& random) {
  leave_table([&](Page& page) { back_off(page, status, now, random); });
  give_up(status, Reason::origin_error);
}

void Fill::back_off(Page& page, int status, Time now, Random& random) const {
  const policy::Request& request = flight_->request;
  if (request.credentials) return;
  const Backoff* earlier = page.find_backoff(request, now);
  const int failures = std::min(earlier != nullptr ? earlier->failures + 1 : 1, 1000);
  Backoff backoff{flight_->variant, failures, status, now + policy::backoff_after(failures, random), {}};
  if (earlier == nullptr || earlier->only_agent == flight_->asker.agent)
    backoff.only_agent = flight_->asker.agent;
  // A notice for each page that has a stale copy would crowd the stale copies out.
  const bool has_copy = flight_->previous && flight_->previous->freshness.serves_on_error(backoff.retry_at) &&
                        page.find_entry(request) != nullptr;
  if (!has_copy && failures >= policy::failures_before_refusing) backoff.notice = notice_;
  page.set_backoff(request, std::move(backoff), store_.settings().max_variants);
}

void Fill::give_up(int status, Reason reason) {
  if (has_ended(step())) return;
  leave_table([](Page&) {});
  flight_->end(Step::failed, reason, status, static_cast<bool>(flight_->request.credentials));
}

bool Fill::drop_if_unwanted() {
  if (flight_->reader_count() > 0) return false;
  {
    Store::PageLock locked(store_, flight_->request.key);
    const bool in_table = locked.page() != nullptr && locked.page()->holds(*flight_);
    if (flight_->reader_count() > 0 || flight_->is_observed || (in_table && flight_->background))
      return false;
    if (in_table) locked.edit().remove_flight(*flight_);
  }
  give_up(503, Reason::client_left);
  return true;
}

void Fill::detach() {
  Store::PageLock locked(store_, flight_->request.key);
  if (locked.page() != nullptr) locked.edit().remove_flight(*flight_);
}

void Fill::leave_table(const std::function<void(Page&)>& change) {
  {
    Store::PageLock locked(store_, flight_->request.key);
    if (locked.page() == nullptr || !locked.page()->holds(*flight_)) return;
    if (flight_->join_state != JoinState::superseded && overtaken() != Overtaken::hard) change(locked.edit());
    locked.edit().remove_flight(*flight_);
  }
  store_.note_growth();
}

void Fill::mark(Page& page, Marker::Kind kind, const policy::Cause& cause, Time now) const {
  Marker marker{flight_->request.partition, kind, cause, now + Marker::lifetime};
  // With other waiters, or after another's marker, it is one wait that nobody should have again.
  if (kind == Marker::Kind::unshareable && flight_->reader_count() <= 1 &&
      page.find_marker(marker.partition, now) == nullptr)
    marker.scope.agent = flight_->asker.agent;
  page.set_marker(std::move(marker), store_.settings().max_variants);
}

}  // namespace herdless::cache
