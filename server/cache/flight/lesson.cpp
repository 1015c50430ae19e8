#include "cache/flight/lesson.hpp"

#include "http/caching/tags.hpp"
#include "policy/body/slicing.hpp"
#include "policy/sharing/sharing.hpp"

namespace herdless::cache {
namespace {

// A part comes with the fields of the whole, and some files are only ever asked for in parts.
bool is_part_of_shareable(const policy::Request& request, const Arrival& arrival) {
  if (arrival.head.status != 206) return false;
  http::ResponseHead whole = arrival.head;
  whole.status = 200;
  return !policy::judge(request, whole, arrival.today).refusal;
}

Lesson take_lesson(Store& store, const policy::Request& request, uint64_t began_after, const Arrival& arrival,
                   Random& random) {
  const http::ResponseHead& head = arrival.head;
  const policy::Verdict verdict = policy::judge(request, head, arrival.today);
  Lesson lesson{verdict.refusal, {}, {}, static_cast<bool>(verdict.refusal)};
  // None of these says what the page is like for everyone.
  const bool is_readers_own =
      verdict.refusal.reason == policy::Reason::status && (request.is_ranged || request.is_conditional);
  const bool is_askers_own = policy::may_depend_on_asker(head.status);
  if (!is_readers_own) store.families().learn_from(request, head.status, verdict, arrival.now);
  if (is_part_of_shareable(request, arrival)) store.families().learn_from(request, 200, {}, arrival.now);
  const bool is_error = head.status >= 500;
  if (verdict.refusal && (is_error || is_readers_own)) return lesson;
  if ((request.credentials || request.head->is_head()) && (verdict.refusal || is_askers_own)) return lesson;

  Store::Slot slot(store, request.key);
  if (store.purges().since(began_after, {request.key, http::tags_of(head.fields), head.wire()}) ==
      Overtaken::hard)
    return lesson;
  // An error with a lifetime of its own is stored, but never in a copy's place.
  if (is_error && (request.credentials || (slot.page() != nullptr && !slot.page()->entries().empty())))
    return lesson;
  if (is_askers_own && (verdict.refusal || policy::is_failure(head.status))) {
    slot.edit()
        .edit_refusals(request.partition, arrival.now, store.settings().max_variants)
        .add(request, request.asker(), head.status, arrival.now, random);
    return lesson;
  }
  const Marker* known =
      slot.page() != nullptr ? slot.page()->find_marker(request.partition, arrival.now) : nullptr;
  const bool was_unshareable = known != nullptr && known->kind == Marker::Kind::unshareable;
  Marker::Scope scope;
  if (verdict.refusal) scope = {request.has_extras(), request.asker().agent};
  if (was_unshareable) scope.widen(known->scope);
  // Most answers for a page that cannot be shared only confirm a marker that was set just now.
  if (verdict.refusal && was_unshareable && known->scope == scope &&
      known->until > arrival.now + Marker::lifetime - 100ms)
    return lesson;
  Page& page = slot.edit();
  if (!is_askers_own && !request.credentials) page.clear_refusals(request.partition);
  const auto mark = [&](Marker::Kind kind) {
    const Duration lifetime = kind == Marker::Kind::shareable ? Marker::long_lifetime : Marker::lifetime;
    page.set_marker({request.partition, kind, lesson.cause, arrival.now + lifetime, scope},
                    store.settings().max_variants);
  };
  if (verdict.refusal) {
    mark(Marker::Kind::unshareable);
  } else if (arrival.length > store.settings().max_object &&
             !policy::may_be_sliced(request, head, *arrival.length, store.room_for_a_file(), arrival.today)) {
    lesson.cause = policy::Reason::too_large;
    lesson.ends_probe = true;
    if (!request.credentials) mark(Marker::Kind::too_large);
  } else if (!policy::stands_for_shared_fetch(request, head, verdict.vary)) {
    // This answer may hold what a shared fetch drops, but the next request can make a clean one.
    lesson.cause = policy::Reason::untouched;
    mark(request.credentials ? Marker::Kind::is_public : Marker::Kind::shareable);
  } else if (page.joinable_flight_count(
                 policy::audience::is_plain(verdict.vary, policy::variant_values(request, verdict.vary))) <
             store.settings().max_variants) {
    auto flight = std::make_shared<Flight>(store.memory(), request, verdict.vary, request.is_personal());
    flight->wants_forms = http::wants_a_coding(request.head->fields);
    flight->began_after = began_after;
    flight->move_to(Step::fetching);
    page.add_flight(flight);
    lesson.ends_probe = flight->is_joinable();
    lesson.reader.emplace(flight);
    lesson.fill.emplace(store, flight);
  }
  return lesson;
}

}  // namespace

Lesson learn_from_pass(Store& store, const policy::Request& request, uint64_t began_after,
                       const Arrival& arrival, Random& random) {
  Lesson lesson = take_lesson(store, request, began_after, arrival, random);
  store.note_growth();
  return lesson;
}

}  // namespace herdless::cache
