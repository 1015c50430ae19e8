#include "proxy/client/wait.hpp"

#include "policy/sharing/cookies.hpp"
#include "policy/sharing/sharing.hpp"
#include "proxy/deliver/esi/assemble.hpp"

namespace herdless::proxy {
namespace {

using cache::Step;
using policy::Outcome;
using policy::Reason;

// Whether the request must wait until the body has been searched for the address of the client that asked for
// it. A request that streams the body instead is cut off before that address.
bool awaits_address_search(const Visit& visit, const cache::Progress& progress) {
  constexpr uint64_t largest_page = uint64_t{1} << 20U;
  const cache::Opening& opening = *progress.opening;
  const bool was_free_of_addresses = visit.fallback && !visit.fallback->answer().is_for_one_address();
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
void find_stale_copy(Visit& visit) {
  if (visit.fallback) return;
  for (const cache::EntryPtr& entry : visit.worker.storage.store.entries_of(visit.request.key)) {
    if (entry->answer().matches(visit.request) && entry->answer().may_go_to(visit.request))
      visit.fallback = entry;
  }
}

Delivered pass_because(Visit& visit, policy::Cause cause) {
  visit.report.cause = std::move(cause);
  return {Result::pass};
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

// Sends an answer that is only for the request that caused the flight.
Task<Delivered> send_handed_over(Visit& visit, Handover& handover, const cache::Progress& progress) {
  http::ResponseHead& head = handover.fetch->arrival().head;
  policy::remove_replacement_cookies(head.fields, visit.request, progress.sent_credentials);
  visit.report.cause = progress.cause;
  visit.fallback.reset();
  const std::string wire = head.wire();
  cache::Answer answer;
  answer.head = wire;
  answer.status = head.status;
  const cache::EntryPtr entry = handover.body ? cache::Entry::make(answer, handover.body, {}) : nullptr;
  if (entry) handover.fetch->finish();
  Delivery delivery = entry ? deliver(visit, Source::of(*entry, std::nullopt))
                            : Delivery(send_fetch(visit, *handover.fetch, false));
  const Delivered delivered = co_await delivery;
  co_return delivered;
}

// Returns nothing if the request is to be sent the flight's own answer, which the flight has handed over.
std::optional<Delivered> without_shared_answer(Visit& visit, Handover* handover,
                                               const cache::Progress& progress) {
  const http::ResponseHead* head =
      handover != nullptr && handover->fetch ? &handover->fetch->arrival().head : nullptr;
  if (progress.step == Step::failed) {
    if (head != nullptr && !visit.can_fall_back()) return std::nullopt;
    return Delivered::failure(progress.status, progress.cause.reason);
  }
  if (head == nullptr || (visit.request.is_personal() && !progress.sent_credentials))
    return Delivered{Result::look_again};
  if (policy::only_replaces_removed_cookies(*head, visit.request, progress.sent_credentials))
    return pass_because(visit, progress.cause);
  if (!policy::is_failure(head->status) || !visit.can_fall_back()) return std::nullopt;
  return Delivered::failure(head->status, progress.cause.reason);
}

Task<Delivered> read_flight(Visit& visit, cache::Lookup& lookup, Handover* handover, cache::Hint& hint,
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
    const bool is_held = progress.opening && awaits_address_search(visit, progress);
    if (!awaits_handover && (is_for_others || !(is_held || must_wait(request, progress)))) break;
    if (visit.client.has_left() || wake == net::Wake::cancelled) co_return Delivered();
    if (wake == net::Wake::timeout) {
      if (progress.opening) break;  // the client gets the whole body as it comes
      find_stale_copy(visit);
      co_return Delivered::failure(504, Reason::wait_timeout);
    }
    const auto waiting = visit.count_as_waiting();
    wake = co_await changed.wait(deadline);
  }
  // This is checked again, since the address may have been found just now.
  const bool is_for_other_address = progress.opening && progress.opening->is_for_other_address(request);
  if (is_for_other_address && !progress.opening->is_notice) {
    ++hint.addresses_shown;
    co_return Delivered{Result::look_again};
  }

  if (!progress.opening || progress.opening->is_notice || progress.step == Step::failed)
    find_stale_copy(visit);
  if (is_for_others && progress.step != Step::unshared) co_return Delivered{Result::look_again};
  if (progress.step == Step::unshared || progress.step == Step::failed) {
    lookup.reader.reset();
    std::optional<Delivered> delivered = without_shared_answer(visit, handover, progress);
    if (!delivered) delivered = co_await send_handed_over(visit, *handover, progress);
    co_return *delivered;
  }
  const cache::Answer& answer = progress.opening->answer;
  if (progress.opening->is_notice &&
      (visit.can_fall_back() || !answer.matches(request) || is_for_other_address))
    co_return Delivered::failure(answer.status, Reason::origin_error);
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
  const Delivered delivered = co_await send_flight(visit, *lookup.reader, progress);
  co_return delivered;
}

}  // namespace

Task<Result> wait_for_flight(Visit& visit, cache::Lookup& lookup, Handover* handover, cache::Hint& hint,
                             Time deadline) {
  visit.fallback = std::move(lookup.entry);
  const Delivered delivered = co_await read_flight(visit, lookup, handover, hint, deadline);
  // A slow client of the stale copy must not hold the flight or the origin's slot.
  lookup.reader.reset();
  if (handover != nullptr) handover->fetch.reset();
  const Result result = co_await follow_up(visit, delivered);
  co_return result;
}

}  // namespace herdless::proxy
