// What the cache learns from the head of the answer to a request that fetched alone.
#include "cache/flight/lookup.hpp"
#include "http/caching/tags.hpp"

namespace herdless::cache {
namespace {

using PassKind = ResponseVerdict::Kind;

// An error, a part, or the answer to a member or a HEAD does not say that nobody may share the page.
bool says_nothing_of_page(const policy::Request& request, int status, PassKind kind) {
  if (kind == PassKind::partial || kind == PassKind::notice || kind == PassKind::failure) return true;
  return (request.credentials || request.head->is_head()) &&
         (kind == PassKind::unshareable || policy::may_depend_on_asker(status));
}

// Notes the verdict on the page. Returns true if the answer can be stored, by a flight that the caller must
// start.
bool note_on_page(Store::PageLock& locked, const policy::Request& request, const Arrival& arrival,
                  const ResponseVerdict& verdict, size_t max_variants, Random& random, policy::Cause& cause) {
  const int status = arrival.head.status;
  const Page* const found = locked.page();
  if (verdict.kind == PassKind::unstorable_denial) {
    Refusals& refusals = locked.edit().edit_refusals(request.partition, arrival.now, max_variants);
    refusals.add(request, request.asker(), status, arrival.now, random);
    return false;
  }
  // An error with a lifetime of its own is stored, but never in a copy's place.
  if (policy::is_failure(status) && (request.credentials || (found != nullptr && !found->entries().empty())))
    return false;
  const bool is_refused = verdict.kind == PassKind::unshareable;
  const Marker* known = found != nullptr ? found->find_marker(request.partition, arrival.now) : nullptr;
  const bool was_unshareable = known != nullptr && known->kind == Marker::Kind::unshareable;
  Marker::Scope scope;
  if (is_refused) scope = {request.has_extras(), request.asker().agent};
  if (was_unshareable) scope.widen(known->scope);
  // Most answers for a page that cannot be shared only confirm a marker that was set just now.
  if (is_refused && was_unshareable && known->scope == scope &&
      known->until > arrival.now + Marker::lifetime - 100ms)
    return false;
  Page& page = locked.edit();
  if (!policy::may_depend_on_asker(status) && !request.credentials) page.clear_refusals(request.partition);
  const auto mark = [&](Marker::Kind kind) {
    const Duration lifetime = kind == Marker::Kind::shareable ? Marker::long_lifetime : Marker::lifetime;
    page.set_marker({request.partition, kind, cause, arrival.now + lifetime, scope}, max_variants);
  };
  if (is_refused) {
    mark(Marker::Kind::unshareable);
  } else if (verdict.size == ResponseVerdict::Size::too_large) {
    cause = policy::Reason::too_large;
    if (!request.credentials) mark(Marker::Kind::too_large);
  } else if (verdict.kind == PassKind::page_from_pass) {
    // This answer may hold what a shared fetch drops, but the next request can make a clean one.
    cause = policy::Reason::untouched;
    mark(request.credentials ? Marker::Kind::is_public : Marker::Kind::shareable);
  }
  return !cause && has_room_for_flight(page, request, verdict.sharing.vary, max_variants);
}

}  // namespace

Lookup learn_from_pass(Store& store, const policy::Request& request, uint64_t began_after, Arrival& arrival,
                       Random& random, Probe* probe) {
  const Settings settings = store.settings();
  const ResponseVerdict verdict = judge(
      request, arrival,
      {.max_object = settings.max_object, .room_for_a_file = store.room_for_a_file(), .is_untouched = true});
  const http::ResponseHead& head = arrival.head;
  if (verdict.is_part_of_page) {
    store.families().learn_from(request, 200, {}, arrival.now);
  } else if (verdict.kind != PassKind::partial) {
    store.families().learn_from(request, head.status, verdict.sharing, arrival.now);
  }

  Lookup result;
  policy::Cause& cause = result.report.cause = verdict.sharing.refusal;
  // A probe is one of its page's two renders until its body is in, unless a flight or a marker takes over.
  bool ends_probe = static_cast<bool>(cause);
  // The head is serialised only if there has been a purge, and outside the lock. A flight checks again.
  const auto is_purged = [&] {
    if (store.purges().head() == began_after) return false;
    return store.purges().since(began_after, {request.key, http::tags_of(head.fields), head.wire()}) ==
           Overtaken::hard;
  };
  if (!says_nothing_of_page(request, head.status, verdict.kind) && !is_purged()) {
    Store::PageLock locked(store, request.key);
    if (note_on_page(locked, request, arrival, verdict, settings.max_variants, random, cause)) {
      auto flight =
          std::make_shared<Flight>(store.memory(), request, verdict.sharing.vary, request.is_personal());
      flight->wants_forms = http::wants_a_coding(request.head->fields);
      flight->began_after = began_after;
      flight->move_to(Step::fetching);
      locked.edit().add_flight(flight);
      ends_probe = flight->is_joinable();
      result.reader.emplace(flight);
      result.fill.emplace(store, flight);
    }
  }
  if (probe != nullptr && (ends_probe || cause.reason == policy::Reason::too_large)) probe->reset();
  store.note_growth();
  if (result.fill) result.fill->take_head(arrival, verdict, random);
  return result;
}

}  // namespace herdless::cache
