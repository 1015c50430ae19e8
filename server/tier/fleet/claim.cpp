#include "tier/fleet/lease.hpp"

namespace herdless::fleet {
namespace {

// A node that keeps being offered something else gives up on the fleet for this flight.
constexpr int max_detours = 8;
constexpr Duration longest_wait = 10min;
// An entry that is never fresh must still reach the nodes that waited for it.
constexpr Duration time_to_collect = 2s;

// The variant leaves out credentials, which are never written to Redis.
policy::Variant variant_under(const cache::Flight& flight, std::string_view vary) {
  policy::Request stranger = flight.request;
  stranger.credentials = {};
  return {std::string(vary), policy::variant_values(stranger, vary)};
}

// Takes a flight's page from the fleet, waits for another node's render of it, or takes the lease.
class Claim final : public tier::Claim {
 public:
  Claim(Node& node, const tier::Caller& caller, cache::Fill& fill)
      : node_(node), caller_(caller), fill_(fill) {}

  Task<> look_up() override;
  Task<bool> is_superseded() override;
  void publish() override;

 private:
  bool take_entry(const Offer& offer, const std::optional<cache::Record>& record);
  void take_failure(const Offer& offer);
  Task<> begin_waiting();

  Node& node_;
  tier::Caller caller_;
  cache::Fill& fill_;
  Lease lease_{node_, caller_.loop, fill_.flight().request.key,
               fill_.flight().previous ? fill_.flight().previous->answer().tags : ""};
  policy::Variant asked_for_;
  // Where the fleet's purge log stood when the flight began to wait for another node. A render that began
  // later may go to the flight's readers, whatever has been purged since.
  std::optional<PurgeRelay::Position> waited_from_;
};

Task<> Claim::look_up() {
  const cache::Flight& flight = fill_.flight();
  const policy::OnBusy on_busy = flight.background ? policy::OnBusy::wait : flight.request.route->on_busy;
  const Time deadline = net::now() + longest_wait;
  policy::Variant variant = variant_under(
      flight,
      flight.previous ? policy::audience::without_personal_names(flight.previous->answer().vary) : "");
  uint64_t unwanted = flight.previous ? flight.previous->shared_id : 0;
  for (int detours = 0; detours < max_detours;) {
    const std::string former_values =
        policy::former_partition(flight.request) + variant.values.substr(flight.request.partition.size());
    asked_for_ = variant;
    Offer offer = co_await lease_.ask(variant, former_values, unwanted, waited_from_.has_value());
    if (offer.kind == Offer::Kind::vary) {
      variant = variant_under(flight, offer.text);
      ++detours;
    } else if (offer.kind == Offer::Kind::entry) {
      if (!flight.must_render) {
        const Time written_at = caller_.now() - offer.time;
        const std::string record = co_await lease_.record_of(offer, fill_.settings().max_object);
        if (take_entry(offer, cache::decode_record(record, written_at))) co_return;
      }
      unwanted = offer.id;
      ++detours;
    } else if (offer.kind == Offer::Kind::failed) {
      co_return take_failure(offer);
    } else if (offer.kind != Offer::Kind::held || on_busy == policy::OnBusy::fetch) {
      if (offer.kind == Offer::Kind::absent) ++node_.counts.fallbacks;
      if (offer.kind == Offer::Kind::granted) fill_.set_shared_id(lease_.id());
      co_return;
    } else if (on_busy == policy::OnBusy::reject) {
      co_return fill_.give_up(503, policy::Reason::busy);
    } else {
      if (!waited_from_) co_await begin_waiting();
      const bool running = co_await lease_.wait(offer.time);
      if (!running || net::now() >= deadline) co_return fill_.give_up(504, policy::Reason::wait_timeout);
    }
  }
}

bool Claim::take_entry(const Offer& offer, const std::optional<cache::Record>& record) {
  using Use = OfferedEntry::Use;
  using Source = cache::Opening::Source;
  const cache::Flight& flight = fill_.flight();
  const Time now = caller_.now();
  if (!record || record->key != flight.request.key) return false;
  if (!record->answer.may_go_to(flight.request) || !record->answer.matches(flight.request)) return false;
  if (record->body.size() > fill_.settings().max_object) return false;

  if (!waited_from_) fill_.count_purges_from_now();
  const OfferedEntry entry{
      record->freshness, node_.purged_since(offer.stamp, *record),
      !flight.previous || record->freshness.stored_at > flight.previous->freshness.stored_at,
      waited_from_.has_value(), waited_from_ && offer.stamp.has_reached(*waited_from_)};
  const Use use = flight.must_render ? Use::ignore : entry.use(flight.background, now);
  if (use == Use::keep_for_failure && !flight.previous)
    fill_.keep_for_failure(*record, entry.times_left(now), offer.id);
  if (use != Use::answer && use != Use::serve_stale) return false;
  ++node_.counts.found;
  fill_.set_shared_id(offer.id);
  const Source fresh_source = waited_from_ ? Source::other_node : Source::tier;
  fill_.take_record(*record, use == Use::answer ? fresh_source : Source::stale_in_tier, entry.overtaken, now);
  return true;
}

void Claim::take_failure(const Offer& offer) {
  const Time now = caller_.now();
  const auto notice = cache::decode_record(offer.text, now);
  notice ? fill_.take_notice(*notice, now, caller_.random) : fill_.fail(offer.status, now, caller_.random);
}

Task<> Claim::begin_waiting() {
  ++node_.counts.waits;
  fill_.count_purges_from_now();
  const bool are_delivered = co_await node_.deliver_purges(caller_.loop, fill_.flight().began_after);
  waited_from_ = are_delivered ? node_.purges().position() : PurgeRelay::Position();
}

Task<bool> Claim::is_superseded() {
  const bool superseded = co_await lease_.is_superseded();
  if (superseded) lease_.release("");
  co_return superseded;
}

void Claim::publish() {
  using cache::Step;
  using policy::Reason;
  if (!lease_.is_granted()) return;
  const policy::Request& request = fill_.flight().request;
  const Time now = caller_.now();
  // Each node has its own slices.
  if (fill_.made() && fill_.made()->answer().is_outline) return lease_.release("unshared");
  // A page's copies in Redis have one Vary, and a password's digest is never written there.
  if (fill_.made() && fill_.made()->answer().is_for_one_password()) return lease_.release("");
  if (fill_.made() && fill_.made()->answer().is_for_one_address()) return lease_.release("refused");
  // Its stamp tells the others whether a purge has overtaken it.
  if (const cache::EntryPtr& entry = fill_.made()) {
    const policy::Freshness& times = entry->freshness;
    const Duration of_use =
        times.time_left(now) + std::max(times.stale_while_revalidate, times.stale_if_error);
    // A page's second type is filed under the Vary of its first, or each would remove the other.
    const bool is_other_type =
        entry->answer().vary != asked_for_.vary && policy::audience::without_type(entry->answer().vary) ==
                                                       policy::audience::without_type(asked_for_.vary);
    return lease_.publish(is_other_type ? asked_for_ : entry->answer().variant(), entry,
                          std::max<Duration>(of_use, 0s) + time_to_collect, fill_.settings().max_variants);
  }
  // If the cause lies with this request or this node, such as credentials or a full queue, another node
  // tries.
  const cache::Progress progress = fill_.flight().progress();
  const Reason reason = progress.cause.reason;
  if (request.credentials) return lease_.release("");
  if (fill_.was_refused()) return lease_.release(fill_.was_refused_to_all() ? "unshared" : "refused");
  if (progress.step == Step::unshared || reason == Reason::too_large || reason == Reason::stream)
    return lease_.release("unshared");
  if (const cache::EntryPtr& notice = fill_.notice())
    return lease_.release(concat(notice->answer().status), cache::encode_record(request.key, *notice, now));
  lease_.release(progress.step == Step::failed && reason == Reason::origin_error ? concat(progress.status)
                                                                                 : "");
}

}  // namespace

std::unique_ptr<tier::Claim> Node::claim(const tier::Caller& caller, cache::Fill& fill) {
  return std::make_unique<fleet::Claim>(*this, caller, fill);
}

}  // namespace herdless::fleet
