#include "cache/flight/fill.hpp"

#include "cache/object/body_file.hpp"
#include "http/caching/conditional.hpp"
#include "http/caching/negotiation.hpp"
#include "http/caching/tags.hpp"
#include "http/message/cookies.hpp"
#include "policy/body/slicing.hpp"

namespace herdless::cache {

using policy::Reason;

constexpr size_t largest_kept_notice = size_t{1} << 20U;
constexpr size_t smallest_slice = size_t{4} << 10U;
constexpr size_t largest_slice = size_t{1} << 20U;

Fill::Fill(Store& store, FlightPtr flight)
    : store_(store),
      flight_(std::move(flight)),
      validated_(flight_->request.route->revalidate ? flight_->previous : nullptr) {
  // Only a whole body can show whether it still has the address.
  if (validated_ && validated_->answer().is_for_one_address()) validated_.reset();
}

Fill::~Fill() {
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

void Fill::take_head(Arrival& arrival, Random& random) {
  const policy::Request& request = flight_->request;
  const EntryPtr& previous = flight_->previous;
  http::ResponseHead& head = arrival.head;
  sent_at_ = arrival.sent_at;
  if (request.is_forced()) head.fields.remove_if(http::is_set_cookie);

  const bool revalidated = validated_ && head.status == 304;
  if (revalidated) {
    http::ResponseHead stored = http::ResponseHead::from_wire(previous->answer().head);
    const bool is_confirmed = http::confirms(head.fields, stored.fields);
    http::update_from_304(stored.fields, head.fields);
    const policy::Verdict renewed = policy::judge(request, stored, arrival.today);
    // An outline has no body to hand to one request alone. And a copy that was stored without these
    // conditions, as an earlier release's was, may have been made for somebody else.
    const std::string_view conditions = policy::audience::added_names_in(renewed.vary);
    if (!is_confirmed || (previous->answer().is_outline && renewed.refusal) ||
        (!conditions.empty() && conditions != policy::audience::added_names_in(previous->answer().vary))) {
      validated_.reset();
      return flight_->move_to(Step::queued);
    }
    head = std::move(stored);
    arrival.length = previous->body().size;
  }

  const policy::Verdict verdict = policy::judge(request, head, arrival.today);
  store_.families().learn_from(request, head.status, verdict, arrival.now);
  const bool has_usable_copy = previous && previous->freshness.serves_on_error(arrival.now);
  const bool copy_stands_in = policy::is_failure(head.status) && has_usable_copy;
  status_ = head.status;
  if (was_refused()) {
    if (!note_refusal(head.status, arrival.now, random)) destination_ = Destination::asker;
    if (verdict.refusal || copy_stands_in || request.credentials) {
      return end_unshared(policy::is_failure(head.status) ? Reason::origin_error : Reason::status,
                          [](Page&) {});
    }
  } else if (copy_stands_in || (policy::is_failure(head.status) && verdict.refusal)) {
    if (!verdict.is_notice) return fail(head.status, arrival.now, random);
    destination_ = Destination::notice;
  } else if (verdict.refusal) {
    return end_unshared(verdict.refusal,
                        [&](Page& page) { learn_that_unshareable(page, verdict.refusal, arrival.now); });
  }

  if (!revalidated) outline_ = outline_for(arrival, random);
  if (outline_) arrival.length = outline_->text().size();
  open(arrival, verdict, revalidated);
  if (!revalidated) return;
  // A quick 304 says nothing about how long the next real render will take.
  const Duration delta = std::max(previous->freshness.delta, arrival.now - sent_at_);
  store(previous->renewed(
      opening_->answer, start_freshness(lifetime_, *request.route, arrival.now, delta, random), shared_id_));
}

bool Fill::note_refusal(int status, Time now, Random& random) {
  const policy::Request& request = flight_->request;
  if (request.credentials) return false;
  Store::Slot slot(store_, request.key);
  Page& page = slot.edit();
  Refusals& refusals = page.edit_refusals(request.partition, now, store_.settings().max_variants);
  refusals.add(request, flight_->asker, status, now, random);
  const bool is_for_everyone = refusals.are_for_everyone();
  was_refused_to_all_ = is_for_everyone && !policy::is_failure(status);
  if (!is_for_everyone) flight_->close();
  if (refusals.are_of_the_page() && !policy::is_failure(status)) {
    page.remove_entries(request);
    if (was_only_for_members()) mark(page, Marker::Kind::is_public, Reason::status, now);
  }
  return is_for_everyone;
}

bool Fill::was_only_for_members() const {
  return flight_->background && flight_->previous && flight_->previous->answer().from_credentials;
}

void Fill::learn_that_unshareable(Page& page, const policy::Cause& cause, Time now) const {
  const policy::Request& request = flight_->request;
  if (request.credentials) {
    page.clear_marker(request.partition);
    if (flight_->previous) page.remove_entries(request);
    return;
  }
  page.remove_entries(request);
  page.clear_backoff(request);
  mark(page, was_only_for_members() ? Marker::Kind::is_public : Marker::Kind::unshareable, cause, now);
}

void Fill::end_unshared(const policy::Cause& cause, const std::function<void(Page&)>& change) {
  leave_table(change);
  flight_->end(Step::unshared, cause, 0, static_cast<bool>(flight_->request.credentials));
}

std::optional<Outline> Fill::outline_for(const Arrival& arrival, Random& random) const {
  if (arrival.length <= store_.settings().max_object ||
      !policy::may_be_sliced(flight_->request, arrival.head, *arrival.length, store_.room_for_a_file(),
                             arrival.today))
    return std::nullopt;
  // An origin that gives no 304 may still have the same file.
  if (const EntryPtr& previous = flight_->previous;
      previous && previous->answer().is_outline && !is_previous_purged()) {
    const Outline known = Outline::in(previous->body());
    const http::ResponseHead head = http::ResponseHead::from_wire(previous->answer().head);
    if (known.length == arrival.length && policy::is_same_version(head.fields, arrival.head.fields))
      return known;
  }
  return Outline{random.bits(), *arrival.length,
                 std::clamp(store_.memory().limit() / 64, smallest_slice, largest_slice)};
}

bool Fill::is_previous_purged() const {
  return store_.purges().since(flight_->previous_seen,
                               flight_->previous->answer().traits(flight_->request.key)) == Overtaken::hard;
}

void Fill::open(Arrival& arrival, const policy::Verdict& verdict, bool revalidated) {
  const policy::Request& request = flight_->request;
  arrival.head.fields.remove("Age");
  arrival.head.fields.remove_if(http::is_set_cookie);
  const bool is_compressible =
      verdict.is_compressible && arrival.length.value_or(UINT64_MAX) >= http::least_compressed_size;
  if (is_compressible) http::add_to_vary(arrival.head.fields, "Accept-Encoding");
  // Other caches have to keep these apart too.
  for (const std::string& name : request.route->key_headers) http::add_to_vary(arrival.head.fields, name);
  if (request.route->split_mobile) http::add_to_vary(arrival.head.fields, "User-Agent");
  const std::string head = arrival.head.wire();
  const std::string values = policy::variant_values(request, verdict.vary);
  const std::string tags = http::tags_of(arrival.head.fields);
  const Answer answer{head,
                      verdict.vary,
                      values,
                      tags,
                      request.route->rules,
                      arrival.head.status,
                      verdict.is_public,
                      static_cast<bool>(request.credentials),
                      is_compressible,
                      outline_ || (revalidated && flight_->previous->answer().is_outline)};
  auto opening = std::make_shared<Opening>(
      answer, verdict.lifetime.age, revalidated ? Opening::Source::revalidation : Opening::Source::render,
      confirm_in_table(answer));
  if (!revalidated && !outline_ && policy::may_show_address(verdict.vary, arrival.head.fields)) {
    search_ = std::make_unique<AddressSearch>(request.addresses(), arrival.head.fields);
    opening->searched_addresses = request.addresses().text();
    opening->shows_address = search_->has_found();
    if (search_->has_found()) close_to_others();
  }
  store_.visitors().note(request, answer, arrival.now);
  if (destination_ == Destination::asker) opening->only_for = flight_->asker;
  opening->is_notice = destination_ == Destination::notice;
  opening->is_expired = was_overtaken_at_head_;
  opening_ = std::move(opening);
  lifetime_ = verdict.lifetime;
  length_ = arrival.length;
  flight_->charge.set(flight_->charge.bytes() + heap_size(opening_->text));

  Reason not_kept = Reason::none;
  if (!revalidated && length_) {
    not_kept = *length_ > largest_kept() ? Reason::too_large
               : borrow(*length_)        ? Reason::none
                                         : Reason::memory;
  }
  if (not_kept != Reason::none)
    return flight_->open(Step::relaying, opening_, length_, leave_unstored(not_kept, arrival.now));
  flight_->open(Step::storing, opening_, length_, opening_->is_notice ? Reason::origin_error : Reason::none);
}

// Slow readers can hold a body for any time, so those in transfer may take only so much from the pages.
bool Fill::borrow(size_t size) {
  if (size < Body::file_threshold || size <= flight_->lent()) return true;
  const Memory& memory = store_.memory();
  const size_t by_others = memory.lent() - flight_->lent();
  const bool is_large = size >= memory.limit() / 64;
  const size_t eighths = flight_->previous ? (is_large ? 4 : 8) : is_large ? 2 : 4;
  if (by_others >= memory.limit() / 8 * eighths) return false;
  flight_->set_lent(size);
  return true;
}

size_t Fill::largest_kept() const {
  if (outline_) return SIZE_MAX;
  return std::min(store_.settings().max_object,
                  destination_ == Destination::notice ? largest_kept_notice : SIZE_MAX);
}

// Call it with the key's Slot held.
Overtaken Fill::overtaken() const {
  return std::max(overtaken_already_, store_.purges().since(flight_->began_after, flight_->traits()));
}

uint64_t Fill::confirm_in_table(const Answer& answer) {
  Store::Slot slot(store_, flight_->request.key);
  http::append(flight_->tags, ' ', answer.tags);
  flight_->answer_head = answer.head;
  was_overtaken_at_head_ = overtaken() != Overtaken::no;
  const bool is_outdated = was_overtaken_at_head_ && overtaken() == Overtaken::hard;
  if (is_outdated) flight_->close(JoinState::overtaken);
  if (destination_ == Destination::entry && slot.page() != nullptr && slot.page()->holds(*flight_)) {
    Page& page = slot.edit();
    page.confirm_variant(*flight_, answer.variant(), answer.is_public);
    if (!is_outdated) page.clear_marker(flight_->request.partition);
    if (answer.is_public && flight_->reader_count() > 1) page.remember_public(sent_at_);
  }
  return is_outdated ? flight_->began_after.load() : UINT64_MAX;
}

void Fill::append(std::string_view data, bool last, Time now, Random& random) {
  if (search_ && !search_->has_found()) {
    search_->read(data, last);
    opening_->shows_address = search_->has_found();
    if (search_->has_found()) close_to_others();
  }
  if (step() == Step::storing) {
    const size_t size = (body_ ? body_->size() : 0) + data.size();
    if (size > largest_kept()) {
      stop_storing(Reason::too_large, now);
    } else if (!borrow(size) || !keep(data) || !store_.note_growth()) {
      stop_storing(Reason::memory, now);
    }
  }
  if (step() == Step::relaying) {
    flight_->publish(Body::copy_of(store_.relayed(), data, Body::Place::heap), last);
    if (body_given_up_ && body_given_up_->use_count() == 1) body_given_up_.reset(), flight_->set_lent(0);
    store_.note_growth();
  } else if (!last) {
    flight_->publish(body_, false);
  } else {
    body_ = body_->fitted();
    const EntryPtr entry = whole_answer(now, random);
    destination_ == Destination::notice ? end_with_notice(entry, now, random) : store(entry);
  }
}

void Fill::close_to_others() {
  const Store::Slot slot(store_, flight_->request.key);
  flight_->close();
}

EntryPtr Fill::whole_answer(Time now, Random& random) const {
  Answer answer = opening_->answer;
  policy::Variant own;
  if (opening_->shows_address) {
    own.vary = concat(answer.vary, ',', policy::audience::address);
    own.values = policy::variant_values(flight_->request, own.vary);
    answer.vary = own.vary;
    answer.values = own.values;
  }
  return Entry::make(answer, body_,
                     start_freshness(lifetime_, *flight_->request.route, now, now - sent_at_, random),
                     shared_id_);
}

bool Fill::keep(std::string_view data) {
  if (body_ && body_->append(data)) return true;
  const size_t needed = (body_ ? body_->size() : 0) + data.size();
  size_t guess =
      needed < Body::file_threshold ? std::min(2 * needed, Body::file_threshold - 1) : needed + needed / 2;
  // In the file, room that is not used costs nothing.
  if (needed >= Body::file_threshold && BodyFile::instance().usable()) guess = store_.settings().max_object;
  Body::Growing larger = Body::with_capacity(store_.memory(), length_.value_or(guess));
  if ((body_ && !larger->append(body_->bytes().text())) || !larger->append(data)) return false;
  body_ = std::move(larger);
  return true;
}

void Fill::take_record(const Record& record, Opening::Source source, Overtaken already, Time now) {
  overtaken_already_ = already;
  const EntryPtr entry = record.into_entry(store_.memory(), *flight_->request.route, shared_id_);
  sent_at_ = entry->freshness.fetch_began();
  store_.visitors().note(flight_->request, record.answer, now);
  auto opening = std::make_shared<Opening>(record.answer, entry->freshness.age(now), source,
                                           confirm_in_table(record.answer));
  opening->is_expired = was_overtaken_at_head_ || !entry->freshness.is_fresh(now);
  flight_->open(Step::storing, std::move(opening), entry->body().size, {});
  store(entry);
}

void Fill::keep_for_failure(Record record, const policy::Freshness& times, uint64_t shared_id) {
  const policy::Request& request = flight_->request;
  record.freshness = times;
  const EntryPtr entry = record.into_entry(store_.memory(), *request.route, shared_id);
  {
    Store::Slot slot(store_, request.key);
    const bool is_purged =
        store_.purges().since(flight_->began_after, record.answer.traits(request.key)) == Overtaken::hard;
    if (!is_purged && slot.edit().find_entry(request) == nullptr)
      slot.edit().put_entry(request, entry, store_.settings().max_variants);
  }
  store_.note_growth();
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
  // It is still newer than the copy that it replaces.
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
    // A purge by tag would not find it.
    if (entry->answer().tags.empty()) {
      page.edit_refusals(flight_->request.partition, entry->freshness.stored_at,
                         store_.settings().max_variants)
          .keep(flight_->asker, entry);
    }
  });
  flight_->publish(body_ ? BodyPtr(body_) : entry->shared_body(), true, stored_);
}

void Fill::take_notice(const Record& record, Time now, Random& random) {
  auto opening = std::make_shared<Opening>(record.answer, 0s, Opening::Source::other_node, UINT64_MAX);
  opening->is_notice = true;
  flight_->open(Step::storing, std::move(opening), record.body.size(), Reason::origin_error);
  end_with_notice(record.into_entry(store_.memory(), *flight_->request.route), now, random);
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
  // A copy of it for each page that has a stale one would crowd those out.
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
    Store::Slot slot(store_, flight_->request.key);
    const bool in_table = slot.page() != nullptr && slot.page()->holds(*flight_);
    if (flight_->reader_count() > 0 || flight_->is_observed || (in_table && flight_->background))
      return false;
    if (in_table) slot.edit().remove_flight(*flight_);
  }
  give_up(503, Reason::client_left);
  return true;
}

void Fill::detach() {
  Store::Slot slot(store_, flight_->request.key);
  if (slot.page() != nullptr) slot.edit().remove_flight(*flight_);
}

void Fill::stop_storing(Reason reason, Time now) {
  flight_->start_relaying(leave_unstored(reason, now));
}

policy::Cause Fill::leave_unstored(Reason reason, Time now) {
  leave_table([&](Page& page) {
    if (reason != Reason::too_large || flight_->request.credentials || destination_ != Destination::entry)
      return;
    page.remove_entries(flight_->request);
    mark(page, Marker::Kind::too_large, reason, now);
  });
  body_given_up_ = std::move(body_);
  flight_->set_lent(body_given_up_ ? body_given_up_->size() : 0);
  return destination_ == Destination::notice ? Reason::origin_error : reason;
}

void Fill::leave_table(const std::function<void(Page&)>& change) {
  {
    Store::Slot slot(store_, flight_->request.key);
    if (slot.page() == nullptr || !slot.page()->holds(*flight_)) return;
    if (flight_->join_state != JoinState::superseded && overtaken() != Overtaken::hard) change(slot.edit());
    slot.edit().remove_flight(*flight_);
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
