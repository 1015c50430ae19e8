#include "tier/fleet/lease.hpp"
#include "tier/fleet/offer.hpp"

namespace herdless::fleet {
namespace {

// A node that keeps being offered something else gives up on the fleet for this flight.
constexpr int max_detours = 8;
constexpr Duration longest_wait = 10min;
// A flight asks again after this long, in case the message that a lease has ended was lost.
constexpr Duration slow_poll = 500ms;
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
  ~Claim() override { release(""); }

  Task<> look_up() override;
  Task<bool> is_superseded() override;
  void publish() override;

 private:
  // Redis does not offer the entry `unwanted`, and reports a failure only to a flight that has waited.
  Task<Reply> ask(uint64_t unwanted);
  bool take_entry(const cache::Record& record, uint64_t id, const PurgeRelay::Position& stamp);
  void take_failure(const Reply& reply);
  Task<> begin_waiting();
  void release(std::string_view ending, std::string_view notice = {}) {
    if (lease_) std::exchange(lease_, nullptr)->release(ending, notice);
  }

  Node& node_;
  tier::Caller caller_;
  cache::Fill& fill_;
  const uint64_t id_ = random_id();  // of the lease, and of the entry that is published under it
  SharedVariant asked_for_{key_of_entries(node_, fill_.flight().request.key), {}};
  net::Event lease_ended_{caller_.loop};
  Node::Watch watch_;
  cache::Reservation reading_ = node_.reservation(cache::Purpose::tier_read);
  std::shared_ptr<Lease> lease_;
  // Where the fleet's purge log stood when the flight began to wait for another node. A render that began
  // later may go to the flight's readers, whatever has been purged since.
  std::optional<PurgeRelay::Position> waited_from_;
};

Task<> Claim::look_up() {
  const cache::Flight& flight = fill_.flight();
  const policy::OnBusy on_busy = flight.background ? policy::OnBusy::wait : flight.request.route->on_busy;
  const Time deadline = net::now() + longest_wait;
  asked_for_.variant = variant_under(
      flight,
      flight.previous ? policy::audience::without_personal_names(flight.previous->answer().vary) : "");
  uint64_t unwanted = flight.previous ? flight.previous->shared_id : 0;
  for (int detours = 0; detours < max_detours;) {
    Reply reply = co_await ask(unwanted);
    const std::string_view answer = reply[0];
    if (answer == "vary") {
      asked_for_.variant = variant_under(flight, reply[1]);
      ++detours;
    } else if (answer == "entry" && reply.items.size() == 5) {
      unwanted = http::parse_decimal(reply[1]).value_or(0);
      ++detours;
      if (flight.must_render) continue;
      const Time written_at = caller_.now() - std::chrono::milliseconds(reply.number(2));
      Task<std::string> reading =
          read_parts(node_, caller_.loop, key_of_parts(asked_for_.entries, reply[1]),
                     std::move(reply.items[4].text), fill_.settings().max_object, reading_);
      const std::string bytes = co_await reading;
      const std::optional<cache::Record> record = cache::decode_record(bytes, written_at);
      if (record && take_entry(*record, unwanted, PurgeRelay::Position::from_stamp(reply[3]))) co_return;
    } else if (answer == "failed") {
      co_return take_failure(reply);
    } else if (answer != "held" || on_busy == policy::OnBusy::fetch) {
      // This node renders: it has the lease, or the page is not shared, or Redis did not answer.
      if (answer.empty()) ++node_.counts.fallbacks;
      co_return;
    } else if (on_busy == policy::OnBusy::reject) {
      co_return fill_.give_up(503, policy::Reason::busy);
    } else {
      if (!waited_from_) co_await begin_waiting();
      const Duration pause = std::min<Duration>(std::chrono::milliseconds(reply.number(1) + 2), slow_poll);
      const net::Wake wake = co_await lease_ended_.wait(net::now() + pause);
      if (wake == net::Wake::cancelled || net::now() >= deadline)
        co_return fill_.give_up(504, policy::Reason::wait_timeout);
    }
  }
}

Task<Reply> Claim::ask(uint64_t unwanted) {
  co_await node_.await_catching_up(caller_.loop);
  // Any reply may bring a record. If there is no room in time, asking still costs less than a render.
  co_await net::reserve(caller_.loop, reading_, largest_record_in_lua, net::now() + longest_wait_for_memory,
                        cache::Need::whole);
  if (!node_.coordinates(asked_for_.entries)) co_return reading_.resize(0), Reply();
  watch_ = node_.watch(asked_for_.key("lease"), lease_ended_.notifier());

  const Time asked_at = net::now();
  const policy::Request& request = fill_.flight().request;
  const policy::Variant& variant = asked_for_.variant;
  // Release 0.1.0 stored the variant under these values.
  const std::string former_values =
      policy::former_partition(request) + variant.values.substr(request.partition.size());
  Command claim = asked_for_.step({"claim", variant.values, concat(id_), concat(node_.settings().lease / 1ms),
                                   variant.vary, node_.channel(), concat(unwanted), waited_from_ ? "1" : "0",
                                   former_values});
  Reply reply = co_await node_.call(caller_.loop, std::move(claim));
  reading_.resize(reply[4].size());
  if (reply[0] != "granted") co_return reply;
  lease_ = std::make_shared<Lease>(node_, caller_.loop, fill_.flight(), asked_for_, id_, asked_at);
  caller_.loop.spawn(Lease::keep_renewing(lease_));
  fill_.set_shared_id(id_);
  co_return reply;
}

bool Claim::take_entry(const cache::Record& record, uint64_t id, const PurgeRelay::Position& stamp) {
  using Use = OfferedEntry::Use;
  using Source = cache::Opening::Source;
  const cache::Flight& flight = fill_.flight();
  const Time now = caller_.now();
  if (record.key != flight.request.key) return false;
  if (!record.answer.may_go_to(flight.request) || !record.answer.matches(flight.request)) return false;
  if (record.body.size() > fill_.settings().max_object) return false;

  if (!waited_from_) fill_.count_purges_from_now();
  const OfferedEntry entry{
      record.freshness, node_.purged_since(stamp, record),
      !flight.previous || record.freshness.stored_at > flight.previous->freshness.stored_at,
      waited_from_.has_value(), waited_from_ && stamp.has_reached(*waited_from_)};
  const Use use = flight.must_render ? Use::ignore : entry.use(flight.background, now);
  if (use == Use::keep_for_failure && !flight.previous)
    fill_.keep_for_failure(record, entry.times_left(now), id);
  if (use != Use::answer && use != Use::serve_stale) return false;
  ++node_.counts.found;
  fill_.set_shared_id(id);
  const Source fresh_source = waited_from_ ? Source::other_node : Source::tier;
  fill_.take_record(record, use == Use::answer ? fresh_source : Source::stale_in_tier, entry.overtaken, now);
  return true;
}

void Claim::take_failure(const Reply& reply) {
  const Time now = caller_.now();
  const auto notice = cache::decode_record(reply[2], now);
  const auto status = static_cast<int>(std::clamp<int64_t>(reply.number(1), 400, 599));
  notice ? fill_.take_notice(*notice, now, caller_.random) : fill_.fail(status, now, caller_.random);
}

Task<> Claim::begin_waiting() {
  ++node_.counts.waits;
  fill_.count_purges_from_now();
  const bool are_delivered = co_await node_.deliver_purges(caller_.loop, fill_.flight().began_after);
  waited_from_ = are_delivered ? node_.purges().position() : PurgeRelay::Position();
}

Task<bool> Claim::is_superseded() {
  if (!lease_) co_return false;
  const bool superseded = co_await lease_->has_lapsed();
  if (superseded) release("");
  co_return superseded;
}

void Claim::publish() {
  using cache::Step;
  using policy::Reason;
  if (!lease_) return;
  const policy::Request& request = fill_.flight().request;
  const Time now = caller_.now();
  const cache::EntryPtr& entry = fill_.made();
  // Each node has its own slices. It also keeps a page to itself if the record, which is made and read whole,
  // would take more than all bytes in transit may.
  if (entry && (entry->answer().is_outline || entry->body().size > node_.memory().transit().limit()))
    return release("unshared");
  // A page's copies in Redis have one Vary, and a password's digest is never written there.
  if (entry && entry->answer().is_for_one_password()) return release("");
  if (entry && entry->answer().is_for_one_address()) return release("refused");
  // Its stamp tells the others whether a purge has overtaken it.
  if (entry) {
    const policy::Freshness& times = entry->freshness;
    const Duration of_use =
        times.time_left(now) + std::max(times.stale_while_revalidate, times.stale_if_error);
    // A page's second type is filed under the Vary of its first, or each would remove the other.
    const bool is_other_type = entry->answer().vary != asked_for_.variant.vary &&
                               policy::audience::without_type(entry->answer().vary) ==
                                   policy::audience::without_type(asked_for_.variant.vary);
    return caller_.loop.spawn(Lease::publish(
        std::move(lease_), is_other_type ? asked_for_.variant : entry->answer().variant(), entry,
        std::max<Duration>(of_use, 0s) + time_to_collect, fill_.settings().max_variants));
  }
  // If the cause lies with this request or this node, such as credentials or a full queue, another node
  // tries.
  const cache::Progress progress = fill_.flight().progress();
  const Reason reason = progress.cause.reason;
  if (request.credentials) return release("");
  if (fill_.was_refused()) return release(fill_.was_refused_to_all() ? "unshared" : "refused");
  if (progress.step == Step::unshared || reason == Reason::too_large || reason == Reason::stream)
    return release("unshared");
  if (const cache::EntryPtr& notice = fill_.notice())
    return release(concat(notice->answer().status), cache::encode_record(request.key, *notice, now));
  release(progress.step == Step::failed && reason == Reason::origin_error ? concat(progress.status) : "");
}

}  // namespace

std::unique_ptr<tier::Claim> Node::claim(const tier::Caller& caller, cache::Fill& fill) {
  return std::make_unique<fleet::Claim>(*this, caller, fill);
}

}  // namespace herdless::fleet
