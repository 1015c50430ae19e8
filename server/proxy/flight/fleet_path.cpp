#include "proxy/flight/fleet_path.hpp"

#include "cache/object/record.hpp"

namespace herdless::proxy {
namespace {

using OfferKind = fleet::Lease::Offer::Kind;

// A node that keeps being offered something else gives up on the fleet for this flight.
constexpr int max_detours = 8;
constexpr Duration longest_wait = 10min;
// An entry that is never fresh must still reach the nodes that waited for it.
constexpr Duration time_to_collect = 2s;

// Without credentials, which are never written to Redis.
policy::Variant variant_under(const cache::Flight& flight, std::string_view vary) {
  policy::Request stranger = flight.request;
  stranger.credentials = {};
  return {std::string(vary), policy::variant_values(stranger, vary)};
}

// Where the fleet's purge log stood when a flight began to wait for another node. A render that began later
// still does for its readers, whatever has been purged since.
using WaitedFrom = std::optional<fleet::PurgeRelay::Position>;

bool take_offered_entry(Worker& worker, cache::Fill& fill, const fleet::Lease::Offer& offer,
                        const WaitedFrom& waited_from) {
  using cache::Overtaken;
  const cache::Flight& flight = fill.flight();
  const Time now = worker.now();
  const auto record = cache::decode_record(offer.text, now - offer.time);
  if (!record || record->key != flight.request.key) return false;
  if (!record->answer.may_go_to(flight.request) || !record->answer.matches(flight.request)) return false;
  if (record->body.size() > worker.store.settings().max_object) return false;

  if (!waited_from) fill.begin();
  const Overtaken overtaken = worker.fleet->purges().since(offer.stamp, record->key, record->answer.tags);
  const bool is_newer =
      !flight.previous || record->freshness.stored_at > flight.previous->freshness.stored_at;
  const bool will_do = waited_from
                           ? overtaken != Overtaken::hard || offer.stamp.has_reached(*waited_from)
                           : overtaken == Overtaken::no && is_newer && record->freshness.is_fresh(now);
  if (!will_do || flight.must_render) return false;

  ++worker.fleet->counts.found;
  fill.set_shared_id(offer.id);
  fill.take_record(*record, waited_from ? cache::Opening::Source::other_node : cache::Opening::Source::fleet,
                   overtaken, now);
  return true;
}

Task<WaitedFrom> begin_waiting(Worker& worker, cache::Fill& fill) {
  ++worker.fleet->counts.waits;
  fill.begin();
  const bool is_up_to_date = co_await worker.fleet->confirm(worker.loop, fill.flight().began_after);
  co_return is_up_to_date ? worker.fleet->purges().position() : fleet::PurgeRelay::Position();
}

}  // namespace

Task<bool> consult_fleet(Worker& worker, cache::Fill& fill, fleet::Lease& lease) {
  const cache::Flight& flight = fill.flight();
  const policy::OnBusy on_busy = flight.background ? policy::OnBusy::wait : flight.request.route->on_busy;
  const Time deadline = net::now() + longest_wait;
  policy::Variant variant = variant_under(flight, flight.previous ? flight.previous->answer().vary : "");
  uint64_t unwanted = flight.previous ? flight.previous->shared_id : 0;
  WaitedFrom waited_from;
  for (int detours = 0; detours < max_detours;) {
    const std::string former_values =
        policy::former_partition(flight.request) + variant.values.substr(flight.request.partition.size());
    const fleet::Lease::Offer offer =
        co_await lease.ask(variant, former_values, unwanted, waited_from.has_value());
    if (offer.kind == OfferKind::vary) {
      variant = variant_under(flight, offer.text);
      ++detours;
    } else if (offer.kind == OfferKind::entry) {
      if (take_offered_entry(worker, fill, offer, waited_from)) co_return false;
      unwanted = offer.id;
      ++detours;
    } else if (offer.kind == OfferKind::failed) {
      const auto notice = cache::decode_record(offer.text, worker.now());
      notice ? fill.take_notice(*notice, worker.now(), worker.random)
             : fill.fail(offer.status, worker.now(), worker.random);
      co_return false;
    } else if (offer.kind != OfferKind::held || on_busy == policy::OnBusy::fetch) {
      if (offer.kind == OfferKind::absent) ++worker.fleet->counts.fallbacks;
      if (offer.kind == OfferKind::granted) fill.set_shared_id(lease.id());
      break;
    } else if (on_busy == policy::OnBusy::reject) {
      fill.give_up(503, policy::Reason::busy);
      co_return false;
    } else {
      if (!waited_from) waited_from = co_await begin_waiting(worker, fill);
      const bool running = co_await lease.wait(offer.time);
      if (running && net::now() < deadline) continue;
      fill.give_up(504, policy::Reason::wait_timeout);
      co_return false;
    }
  }
  fill.flight().began_after = cache::Flight::not_begun;
  co_return true;
}

void tell_fleet(Worker& worker, const cache::Fill& fill, fleet::Lease& lease) {
  using Phase = cache::Progress::Phase;
  if (!lease.is_granted()) return;
  const policy::Request& request = fill.flight().request;
  // Its stamp tells the others whether a purge has overtaken it.
  if (const cache::EntryPtr& entry = fill.made()) {
    const Time now = worker.now();
    return lease.publish(entry->answer().variant(), cache::encode_record(request.key, *entry, now),
                         std::max<Duration>(entry->freshness.time_left(now), 0s) + time_to_collect,
                         worker.store.settings().max_variants);
  }
  // What was down to this request or this node, such as credentials or a full queue, lets another node try.
  const cache::Progress progress = fill.flight().progress();
  if (request.credentials) return lease.release("");
  if (fill.was_refused()) return lease.release("refused");
  if (progress.phase == Phase::unshared || progress.cause.reason == policy::Reason::too_large ||
      progress.cause.reason == policy::Reason::stream)
    return lease.release("unshared");
  if (const cache::EntryPtr& notice = fill.notice())
    return lease.release(concat(notice->answer().status),
                         cache::encode_record(request.key, *notice, worker.now()));
  const bool has_failed =
      progress.phase == Phase::failed && progress.cause.reason == policy::Reason::origin_error;
  lease.release(has_failed ? concat(progress.status) : "");
}

}  // namespace herdless::proxy
