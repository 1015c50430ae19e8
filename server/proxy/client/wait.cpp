#include "proxy/client/wait.hpp"

#include "policy/sharing/cookies.hpp"
#include "policy/sharing/sharing.hpp"
#include "proxy/deliver/esi/assemble.hpp"

namespace herdless::proxy {
namespace {

using cache::Step;
using policy::Outcome;
using policy::Reason;

// Whether the request must not be sent a body that may yet prove to show the asker's address. Where it
// streams all the same, it is cut off before that address.
bool awaits_address_search(const Visit& visit, const cache::Lookup& lookup, const cache::Progress& progress) {
  constexpr uint64_t largest_page = uint64_t{1} << 20U;
  const cache::Opening& opening = *progress.opening;
  const bool was_free_of_addresses = lookup.entry && !lookup.entry->answer().is_for_one_address();
  if (opening.searched_addresses.empty() || opening.shows_address || progress.step != Step::storing ||
      was_free_of_addresses || progress.length > largest_page)
    return false;
  // The asker's own head must say `private` to an outer cache if the address is found.
  return opening.may_be_for_other_address(visit.request) || visit.may_be_kept_by_outer_cache();
}

bool must_wait(const policy::Request& request, const cache::Progress& progress) {
  if (awaits_head(progress.step)) return true;
  if (has_ended(progress.step)) return false;
  // A range needs the length, which a chunked body gives only at its end.
  return request.seeks() && !progress.length && !progress.cause;
}

// A tier may have put a stale copy into memory since this request looked.
void find_stale_copy(const Visit& visit, cache::Lookup& lookup) {
  if (lookup.entry) return;
  for (const cache::EntryPtr& entry : visit.worker.storage.store.entries_of(visit.request.key)) {
    if (entry->answer().matches(visit.request) && entry->answer().may_go_to(visit.request))
      lookup.entry = entry;
  }
}

AfterWait pass_because(Visit& visit, policy::Cause cause) {
  visit.report.cause = std::move(cause);
  return AfterWait::pass;
}

void report_as_leader(policy::Report& report, const cache::Progress& progress) {
  using Source = cache::Opening::Source;
  switch (progress.opening->source) {
    case Source::tier:
    case Source::stale_in_tier:
      report.outcome = progress.opening->source == Source::tier ? Outcome::hit : Outcome::stale;
      report.tier = policy::Tier::fleet;
      return;
    case Source::other_node: report.outcome = Outcome::collapsed; return;
    case Source::revalidation:
      report.outcome = Outcome::revalidated;
      report.origin_status = 304;
      break;
    case Source::render: break;
  }
  report.stored = !progress.cause && !progress.opening->is_likely_too_large;
}

Task<> send_handed_over(Visit& visit, Handover& handover, bool sent_credentials) {
  cache::Arrival& arrival = handover.fetch->arrival();
  policy::remove_replacement_cookies(arrival.head.fields, visit.request, sent_credentials);
  if (!handover.body) {
    co_await send_fetch(visit, *handover.fetch, false, nullptr);
    co_return;
  }
  handover.fetch->finish();
  const std::string head = arrival.head.wire();
  cache::Answer answer;
  answer.head = head;
  answer.status = arrival.head.status;
  const cache::EntryPtr entry = cache::Entry::make(answer, handover.body, {});
  co_await send_unstored(visit, entry);
}

// The answer was for the request that caused the flight alone.
Task<AfterWait> take_unshared(Visit& visit, cache::Lookup& lookup, Handover* handover,
                              const cache::Progress& progress) {
  const policy::Request& request = visit.request;
  const policy::Cause& cause = progress.cause;

  if (handover == nullptr || !handover->fetch) co_return AfterWait::look_again;
  if (request.is_personal() && !progress.sent_credentials) co_return AfterWait::look_again;
  if (policy::only_replaces_removed_cookies(handover->fetch->arrival().head, request,
                                            progress.sent_credentials))
    co_return pass_because(visit, cause);
  visit.report.cause = cause;
  lookup.reader.reset();
  const int status = handover->fetch->arrival().head.status;
  if (policy::is_failure(status) && can_fall_back(visit, lookup.entry)) {
    handover->fetch.reset();
    co_await send_stale_or_error(visit, lookup.entry, status, cause.reason);
  } else {
    co_await send_handed_over(visit, *handover, progress.sent_credentials);
  }
  co_return AfterWait::answered;
}

}  // namespace

Task<AfterWait> wait_for_flight(Visit& visit, cache::Lookup& lookup, Handover* handover, cache::Hint& hint,
                                Time deadline) {
  const policy::Request& request = visit.request;
  visit.begin_waiting();
  net::Event changed(visit.worker.loop);
  lookup.reader->on_change(visit.worker.post, changed.notifier());
  visit.client.watch_for_departure(changed.notifier());
  if (handover != nullptr) handover->wake = changed.notifier();

  cache::Progress progress;
  bool is_for_others = false;
  for (net::Wake wake = net::Wake::ready;;) {
    while (handover != nullptr && !handover->interim.empty()) {
      co_await visit.client.send_interim(handover->interim.front());
      handover->interim.pop_front();
    }
    progress = lookup.reader->progress();
    is_for_others = hint.learn_from(progress, request);
    const bool awaits_handover = handover != nullptr && !handover->is_settled && !progress.opening;
    const bool is_held = progress.opening && awaits_address_search(visit, lookup, progress);
    if (!awaits_handover && (is_for_others || !(is_held || must_wait(request, progress)))) break;
    if (visit.client.has_left() || wake == net::Wake::cancelled) co_return AfterWait::answered;
    if (wake == net::Wake::timeout) {
      if (progress.opening) break;  // the client gets the whole body as it comes
      lookup.reader.reset();
      find_stale_copy(visit, lookup);
      co_await send_stale_or_error(visit, lookup.entry, 504, Reason::wait_timeout);
      co_return AfterWait::answered;
    }
    const auto waiting = visit.count_as_waiting();
    wake = co_await changed.wait(deadline);
  }
  // This is checked again, since the address may have been found just now.
  const bool is_for_other_address = progress.opening && progress.opening->is_for_other_address(request);
  if (is_for_other_address && !progress.opening->is_notice) {
    ++hint.addresses_shown;
    co_return AfterWait::look_again;
  }

  if (!progress.opening || progress.opening->is_notice || progress.step == Step::failed)
    find_stale_copy(visit, lookup);
  if (progress.step == Step::unshared) {
    const AfterWait next = co_await take_unshared(visit, lookup, handover, progress);
    co_return next;
  }
  if (is_for_others) co_return AfterWait::look_again;
  if (progress.step == Step::failed) {
    lookup.reader.reset();
    if (handover != nullptr && handover->fetch && !can_fall_back(visit, lookup.entry)) {
      visit.report.cause = progress.cause;
      co_await send_handed_over(visit, *handover, progress.sent_credentials);
    } else {
      if (handover != nullptr) handover->fetch.reset();
      co_await send_stale_or_error(visit, lookup.entry, progress.status, progress.cause.reason);
    }
    co_return AfterWait::answered;
  }
  const cache::Answer& answer = progress.opening->answer;
  if (progress.opening->is_notice &&
      (can_fall_back(visit, lookup.entry) || !answer.matches(request) || is_for_other_address)) {
    lookup.reader.reset();
    co_await send_stale_or_error(visit, lookup.entry, answer.status, Reason::origin_error);
    co_return AfterWait::answered;
  }
  if (request.seeks() && progress.cause && answer.status == 200 &&
      !(visit.may_meet_esi() && is_for_assembly(visit, {.head = {answer.status, answer.head}})))
    co_return pass_because(visit, Reason::range);

  if (handover != nullptr) {
    policy::remove_replacement_cookies(handover->cookies, request, answer.from_credentials);
    visit.own_cookies = handover->cookies.wire();
  }
  if (progress.opening->may_be_for_other_address(request))
    lookup.reader->stop_when(progress.opening->shows_address);
  visit.report.cause = progress.cause;
  if (visit.report.outcome == Outcome::miss) report_as_leader(visit.report, progress);
  visit.fallback = std::move(lookup.entry);
  const AfterWait next = co_await send_flight(visit, *lookup.reader, changed, progress);
  co_return next;
}

}  // namespace herdless::proxy
