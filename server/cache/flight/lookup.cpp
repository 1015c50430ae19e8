#include "cache/flight/lookup.hpp"

#include <set>

#include "cache/flight/slice.hpp"
#include "policy/sharing/sharing.hpp"

namespace herdless::cache {
namespace {

using policy::Outcome;
using policy::Reason;
using Action = Lookup::Action;

void note_unknown_header(Hint& hint, const Answer& other, const policy::Request& request) {
  std::string name = policy::audience::header_that_differs(other.vary, other.values, request);
  if (!name.empty()) hint.unknown_header = std::move(name);
}

// Decides what to do with one request, under its page's lock. A step returns true once it has decided.
class Decision {
 public:
  Decision(Store& store, const policy::Request& request, Hint& hint, Time now, Lookup& result)
      : store_(store), request_(request), hint_(hint), now_(now), result_(result) {}

  void take(Random& random) {
    if (!hint_.came_after) hint_.came_after = store_.purges().head();
    if (hint_.from_tier.entry) {
      locked_.restore(std::exchange(hint_.from_tier, {}));
      result_.report.tier = policy::Tier::disk;
    } else if (page() != nullptr && locked_.count_request()) {
      result_.hot = {locked_.version(), page()->purges_seen};
    }
    if (!find_entry() && ask_backing()) return;
    if (apply_refusals() || serve_from_entry(random)) return;
    find_flight();
    find_unknown_header();
    if (pass_alone() || back_off()) return;
    flight_ ? join_flight() : lead_flight();
  }

  bool take_slice(uint64_t number, const std::function<DownloadPtr()>& make_download) {
    if (find_entry()) return decide(Action::serve, Outcome::hit);
    find_flight();
    if (apply_refusals() || back_off()) return true;
    if (flight_ && flight_->reader_count() >= store_.settings().max_waiters)
      return reject(Reason::waiters, 503, 0s);
    if (!flight_) {
      flight_ = add_slice_flight(locked_, store_.memory(), make_download(), number, Step::awaiting_turn);
      result_.fill.emplace(store_, flight_);
    }
    result_.reader.emplace(result_.slice_flight = flight_);
    return decide(Action::wait, Outcome::miss);
  }

  void refresh(bool must_render) {
    find_entry();
    find_flight();
    if (flight_ && must_render) {
      // This is set first, so that a flight which begins just now knows of it.
      flight_->must_render = true;
      if (flight_->began_after != Flight::not_begun)
        std::exchange(flight_, nullptr)->close(JoinState::overtaken);
    }
    if (!flight_) {
      flight_ = start_flight(false);
      flight_->background = true;
      flight_->must_render = must_render;
    }
    // Somebody wants the page kept, so a full disk must not treat it as part of a crawl.
    if (store_.backing() != nullptr) locked_.edit().standing.has_returned = true;
    flight_->is_observed = true;
    flight_->wants_forms = true;
    result_.reader.emplace(flight_, Reader::Role::observer);
  }

 private:
  const Page* page() const { return locked_.page(); }
  const Marker* find_marker() const {
    return page() != nullptr ? page()->find_marker(request_.partition, now_) : nullptr;
  }
  bool has_copy_for_errors() const { return result_.entry && result_.entry->freshness.serves_on_error(now_); }

  bool ask_backing() {
    const Backing* backing = store_.backing();
    return hint_.tier_reads_left > 0 && backing != nullptr && backing->may_have(request_.key) &&
           decide(Action::read_tier, Outcome::miss);
  }

  // Says whether the request's variant is there, even if it is not for this request.
  bool find_entry() {
    if (page() == nullptr) return false;
    const EntryPtr* found = page()->find_entry(request_);
    if (found != nullptr && (*found)->answer().may_go_to(request_)) {
      result_.entry = *found;
      result_.entry->note_reuse();
    } else if (found == nullptr && !page()->entries().empty()) {
      result_.report.held = policy::Held::other_variant;
    }
    return found != nullptr;
  }

  void find_unknown_header() {
    if (result_.report.held != policy::Held::other_variant || request_.is_personal()) return;
    // The request is compared with the usual copy: one that others have found, with the fewest headers.
    const std::span<const EntryPtr> entries = page()->entries();
    const auto size_of_headers = [](const EntryPtr& each) {
      return std::pair(!each->was_reused(),
                       policy::audience::headers_in(each->answer().vary, each->answer().values).size());
    };
    const Answer usual = (*std::ranges::min_element(entries, {}, size_of_headers))->answer();
    note_unknown_header(hint_, usual, request_);
  }

  // A few clients' addresses may be in a page by chance, as in the history of a wiki.
  bool has_shown_several_addresses() const {
    constexpr size_t several = 4;
    if (page()->entries().size() < several) return false;
    std::set<std::string_view> seen;
    for (const EntryPtr& entry : page()->entries()) {
      const Answer answer = entry->answer();
      if (answer.is_for_one_address() && entry->freshness.is_fresh(now_))
        seen.insert(policy::audience::value_in(answer.vary, answer.values, policy::audience::address));
    }
    return seen.size() >= several;
  }

  void find_flight() {
    while (page() != nullptr && (flight_ = page()->find_flight(request_)) &&
           store_.purges().since(flight_->began_after, flight_->traits()) == Overtaken::hard)
      flight_->close(JoinState::overtaken);
  }

  bool apply_refusals() {
    if (result_.entry && result_.entry->freshness.is_fresh(now_)) return false;
    const Refusals* refusals = find_refusals();
    if (refusals == nullptr || request_.is_personal()) return false;
    const policy::Asker asker = request_.asker();
    const EntryPtr kept = refusals->answer_kept_for(asker);
    if (kept && kept->freshness.is_fresh(now_) && kept->answer().matches(request_)) {
      result_.entry = kept;
      result_.hot.reset();
      return decide(Action::serve, Outcome::hit);
    }
    if (!refusals->cover(asker, hint_.has_waited)) return false;
    if (!policy::is_failure(refusals->status())) return decide(Action::pass, Outcome::bypass, Reason::status);
    if (now_ >= refusals->retry_at()) return false;
    return turn_away(Reason::backoff, refusals->status(), refusals->retry_at() - now_);
  }

  const Refusals* find_refusals() const {
    return page() != nullptr ? page()->find_refusals(request_.partition, now_) : nullptr;
  }

  bool serve_from_entry(Random& random) {
    if (!result_.entry) return false;
    const policy::Freshness& freshness = result_.entry->freshness;
    if (freshness.is_fresh(now_)) {
      const bool early = (hint_.drew_early || policy::should_refresh_early(freshness, route_, now_, random,
                                                                           result_.entry->pace())) &&
                         refresh_in_background();
      return decide(Action::serve, early ? Outcome::early : Outcome::hit);
    }
    result_.report.held = policy::Held::stale_copy;
    if (!freshness.serves_while_revalidating(now_) || request_.is_refresh ||
        result_.entry->answer().is_for_one_password())
      return false;
    refresh_in_background();
    return decide(Action::serve, Outcome::stale);
  }

  bool refresh_in_background() {
    // A background fetch carries nobody's password.
    if (result_.entry->answer().is_for_one_password()) return false;
    const Backoff* backoff = page()->find_backoff(request_, now_);
    if (backoff != nullptr && now_ < backoff->retry_at) return false;
    const Refusals* refusals = find_refusals();
    if (refusals != nullptr && now_ < refusals->retry_at() && refusals->cover(request_.asker(), true))
      return false;
    find_flight();
    if (flight_) return false;
    start_flight(false)->background = true;
    return true;
  }

  bool pass_alone() {
    const Marker* marker = result_.entry ? nullptr : find_marker();
    const auto marked = [&](Marker::Kind kind) { return marker != nullptr && marker->kind == kind; };
    if (request_.is_personal()) {
      const bool was_public =
          result_.entry || marked(Marker::Kind::is_public) || (page() != nullptr && page()->was_public(now_));
      const bool is_public = flight_ ? flight_->is_public.value_or(was_public) : was_public;
      if (hint_.not_public || !is_public) return decide(Action::pass, Outcome::bypass, request_.credentials);
    }
    if (!result_.entry && page() != nullptr && (hint_.addresses_shown > 1 || has_shown_several_addresses()))
      return decide(Action::pass, Outcome::bypass, Reason::shows_address);
    if (marker != nullptr && !hint_.has_waited && !request_.is_personal() && !marker->scope.covers(request_))
      return false;
    if (marked(Marker::Kind::unshareable) || (marked(Marker::Kind::too_large) && request_.is_ranged))
      return decide(Action::pass, Outcome::bypass, marker->cause);
    return false;
  }

  bool back_off() {
    const Backoff* backoff = page() != nullptr ? page()->find_backoff(request_, now_) : nullptr;
    if (backoff == nullptr) return false;
    const bool pausing = now_ < backoff->retry_at;
    // Only the request that starts a retry waits for an origin that has been failing.
    if (has_copy_for_errors())
      return (pausing || flight_) && decide(Action::serve, Outcome::stale_error, Reason::backoff);
    if (!pausing || flight_ || backoff->failures < policy::failures_before_refusing) return false;
    if (backoff->only_agent && backoff->only_agent != request_.asker().agent) return false;
    if (backoff->notice && backoff->notice->answer().matches(request_)) result_.notice = backoff->notice;
    return reject(Reason::backoff, backoff->status, backoff->retry_at - now_);
  }

  bool join_flight() {
    const Duration render_time = result_.entry ? result_.entry->freshness.delta : Duration(0);
    if (route_.on_busy == policy::OnBusy::fetch) return decide(Action::pass, Outcome::miss);
    if (route_.on_busy == policy::OnBusy::reject) return reject(Reason::busy, 503, render_time);
    if (flight_->reader_count() >= store_.settings().max_waiters)
      return turn_away(Reason::waiters, 503, render_time);
    note_wish_for_forms(*flight_);
    result_.reader.emplace(flight_);
    return decide(Action::wait, Outcome::collapsed);
  }

  bool probe() {
    if (result_.entry || request_.is_personal() ||
        (page() != nullptr && (page()->has_probe() || page()->flight_count() > 0)))
      return false;
    const Marker* marker = find_marker();
    if (marker != nullptr && marker->kind == Marker::Kind::shareable) return false;
    if (!policy::goes_untouched(request_, store_.families().of(request_, now_))) return false;
    locked_.edit().set_probe(true);
    result_.probe = Probe(&store_, EndProbe{request_.key});
    return decide(Action::pass, Outcome::miss);
  }

  bool lead_flight() {
    if (probe()) return true;
    const std::string_view vary =
        page() != nullptr ? policy::audience::without_personal_names(page()->vary()) : "";
    if (page() != nullptr && !has_room_for_flight(*page(), request_, vary, store_.settings().max_variants))
      return decide(Action::pass, Outcome::bypass, Reason::variants);
    // A page that was fetched without credentials is fetched that way again, so that everyone may have it.
    const bool strangers_may_fetch = result_.entry && !result_.entry->answer().from_credentials;
    result_.reader.emplace(start_flight(request_.is_personal() && !strangers_may_fetch));
    return decide(Action::wait, Outcome::miss);
  }

  FlightPtr start_flight(bool keep_credentials) {
    Page& edited = locked_.edit();
    if (edited.vary().empty())
      edited.learn_vary(hint_.vary.empty() ? policy::vary_under(route_, {}, true).value_or("") : hint_.vary);
    const std::string_view vary = result_.entry ? result_.entry->answer().vary
                                                : policy::audience::without_personal_names(edited.vary());
    auto flight = std::make_shared<Flight>(store_.memory(), request_, vary, keep_credentials);
    flight->previous = result_.entry;
    flight->is_known_page = result_.entry || !edited.standing.is_newcomer();
    const Marker* marker = find_marker();
    flight->was_too_large = marker != nullptr && marker->kind == Marker::Kind::too_large;
    flight->previous_seen = edited.purges_seen;
    if (const EntryPtr& copy = result_.entry) {
      if (store_.is_busy(edited)) flight->urgent_from = policy::last_moment_to_refresh(copy->freshness);
      flight->pace_of_page = policy::pace_after(copy->pace(), copy->freshness, route_, now_);
      flight->tags = copy->answer().tags;
      flight->answer_head = copy->answer().head;
      flight->wants_forms = copy->forms() != nullptr;
    }
    note_wish_for_forms(*flight);
    edited.add_flight(flight);
    result_.fill.emplace(store_, flight);
    return flight;
  }

  void note_wish_for_forms(Flight& flight) const {
    if (!flight.wants_forms && http::wants_a_coding(request_.head->fields)) flight.wants_forms = true;
  }

  bool turn_away(Reason reason, int status, Duration retry_after) {
    if (has_copy_for_errors()) return decide(Action::serve, Outcome::stale_error, reason);
    return reject(reason, status, retry_after);
  }

  bool reject(Reason reason, int status, Duration retry_after) {
    result_.status = status;
    result_.retry_after = retry_after;
    return decide(Action::reject, Outcome::rejected, reason);
  }

  bool decide(Action action, Outcome outcome, policy::Cause cause = {}) {
    hint_.has_waited |= action == Action::wait;
    result_.action = action;
    result_.report.outcome = outcome;
    result_.report.cause = std::move(cause);
    return true;
  }

  Store& store_;
  const policy::Request& request_;
  const policy::Route& route_ = *request_.route;
  Hint& hint_;
  Time now_;
  Store::PageLock locked_{store_, request_.key};
  FlightPtr flight_;
  Lookup& result_;
};

}  // namespace

bool Hint::learn_from(const Progress& progress, const policy::Request& request) {
  if (!progress.opening) {
    not_public |= progress.step == Step::unshared;
    // The credentials may have caused a failure, so a request that has none looks again.
    return progress.step == Step::unshared || (progress.sent_credentials && !request.is_personal());
  }
  if (progress.opening->is_notice) return false;
  if (came_after > progress.opening->outdated_after) return true;
  if (progress.opening->only_for && *progress.opening->only_for != request.asker()) return true;
  const Answer& answer = progress.opening->answer;
  if (answer.may_go_to(request) && answer.matches(request)) return false;
  note_unknown_header(*this, answer, request);
  vary = answer.vary;
  not_public = !answer.is_public;
  drew_early = false;
  return true;
}

Lookup look_up(Store& store, const policy::Request& request, Hint& hint, Time now, Random& random) {
  Lookup result;
  Decision(store, request, hint, now, result).take(random);
  return result;
}

bool has_room_for_flight(const Page& page, const policy::Request& request, std::string_view vary,
                         size_t most) {
  return page.flight_count() < most || page.joinable_flight_count(policy::audience::is_plain(
                                           vary, policy::variant_values(request, vary))) < most;
}

Lookup look_up_slice(Store& store, const policy::Request& request, uint64_t number, Hint& hint, Time now,
                     const std::function<DownloadPtr()>& make_download) {
  Lookup result;
  Decision(store, request, hint, now, result).take_slice(number, make_download);
  return result;
}

Lookup join_or_start_refresh(Store& store, const policy::Request& request, bool must_render) {
  Lookup result;
  Hint none;
  Decision(store, request, none, Time(), result).refresh(must_render);
  return result;
}

}  // namespace herdless::cache
