#include "tier/fleet/lease.hpp"

#include "net/reserve.hpp"
#include "tier/fleet/page_steps.hpp"

namespace herdless::fleet {
namespace {

constexpr Duration slow_poll = 500ms;

Command page_step(const Words& keys, const Words& arguments) {
  static const Script script(page_steps);
  return Command::step(script, keys, arguments);
}

uint64_t new_lease_id() {
  thread_local std::mt19937_64 engine = [] {
    std::random_device source;
    std::seed_seq seed{source(), source(), source(), source()};
    return std::mt19937_64(seed);
  }();
  return engine() >> 1U | 1U;
}

}  // namespace

// The state of a granted lease. The tasks that renew and publish it may outlive the Lease.
struct Lease::Holding {
  Holding(const Lease& lease, Time asked_at)
      : node(lease.node_),
        loop(lease.loop_),
        key(lease.key_),
        tags(lease.tags_),
        keys(lease.keys_),
        variant(lease.variant_),
        token(concat(lease.id_)),
        stamp(node.purges().position()),
        tried_at(asked_at) {}

  bool is_overdue() const { return net::now() > tried_at + node.settings().lease; }

  Task<Reply> run(std::string_view step) {
    const std::string life = concat(node.settings().lease / 1ms);
    return node.call(loop, page_step(keys.all(), {step, token, life}));
  }

  // Later requests cannot use a render that a purge has overtaken, so they should not wait for it.
  Task<> give_way_if_overtaken() {
    if (gave_way || node.purges().since(stamp, {key, tags}) != cache::Overtaken::hard) co_return;
    const Reply reply = co_await run("give_way");
    gave_way = reply[0] == "gave way";
  }

  Task<> renew() {
    was_paused |= is_overdue();
    const Time asked_at = tried_at = net::now();
    const Reply reply = co_await run("renew");
    // A reply from before a pause says nothing about the lease now.
    if (reply[0] == "held" && net::now() <= asked_at + node.settings().lease) was_paused = false;
    if (reply[0] == "lost" && !std::exchange(over, true)) ++node.counts.lost_leases;
  }

  void release(std::string_view ending, std::string_view notice) {
    if (notice.size() > largest_record_in_lua) notice = {};
    if (!over)
      node.post(page_step(keys.all(), {"release", variant, token, ending, notice}), remover_of_parts());
    end();
  }

  // A step that removes a large entry names it in its reply, and the node then deletes its parts.
  Link::Done remover_of_parts() const {
    return [&sender = node, entries = keys.entries](const Reply& reply) {
      if (!reply[1].empty()) sender.post(Command::plain({"UNLINK", key_of_parts(entries, reply[1])}));
    };
  }

  void end() {
    over = true;
    attention.notifier()();
  }

  // The lease is still renewed while this waits for memory and writes the parts of a large record.
  static Task<> publish(std::shared_ptr<Holding> self, policy::Variant variant, cache::EntryPtr entry,
                        Duration life, size_t max_variants) {
    Node& node = self->node;
    // The entry is held while a record of the same size is made from it.
    const auto held = std::make_shared<cache::Reservation>(node.reservation(cache::Purpose::tier_write));
    const bool has_room = co_await net::reserve(self->loop, *held, 2 * entry->footprint(),
                                                net::now() + node.settings().lease, cache::Need::whole);
    if (!has_room) co_return self->release("", {});
    std::string record = cache::encode_record(self->key, *entry, node.now());
    cache::Charge record_bytes(node.memory());
    record_bytes.set(record.size());
    entry.reset();
    const std::string own_parts = key_of_parts(self->keys.entries, self->token);
    const bool is_large = record.size() > largest_record_in_lua;
    if (is_large) record = co_await write_parts(node, self->loop, own_parts, record, life);
    const auto tidy_up = [&node, own_parts, is_large, held,
                          remove_replaced = self->remover_of_parts()](const Reply& reply) {
      const bool is_published = reply[0] == "published";
      node.counts.published += is_published ? 1 : 0;
      remove_replaced(reply);
      if (is_large && !is_published) node.post(Command::plain({"UNLINK", own_parts}));
    };
    if (record.empty()) co_return tidy_up({}), self->release("", {});
    node.post(
        page_step(self->keys.all(), {"publish", variant.values, self->token, variant.vary,
                                     self->stamp.stamp(), concat(life / 1ms), concat(max_variants), record}),
        tidy_up);
    self->end();
  }

  static Task<> keep_renewing(std::shared_ptr<Holding> self) {
    const auto watch = self->node.watch_purges(self->attention.notifier());
    while (!self->over) {
      const Time due = self->tried_at + self->node.settings().lease / 3;
      const net::Wake wake = co_await self->attention.wait(due);
      if (wake == net::Wake::cancelled) break;
      if (!self->over) co_await self->give_way_if_overtaken();
      if (!self->over && net::now() >= due) co_await self->renew();
    }
    self->node.unwatch(watch);
  }

  Node& node;
  net::Loop& loop;
  std::string key;
  std::string tags;
  Keys keys;
  std::string variant;
  std::string token;
  PurgeRelay::Position stamp;
  Time tried_at;
  net::Event attention{loop};
  bool was_paused = false;  // It was paused for longer than the lease, and Redis has not renewed it since.
  bool gave_way = false;
  bool over = false;
};

Lease::Lease(Node& node, net::Loop& loop, std::string_view key, std::string_view tags)
    : node_(node),
      loop_(loop),
      id_(new_lease_id()),
      key_(key),
      tags_(tags),
      keys_{concat(node.settings().prefix, '{', key, '}')} {}

Lease::~Lease() {
  if (watch_) node_.unwatch(*watch_);
  release("");
}

Task<Offer> Lease::ask(policy::Variant variant, std::string former_values, uint64_t unwanted,
                       bool has_waited) {
  using Kind = Offer::Kind;
  Offer offer;
  co_await node_.await_catching_up(loop_);
  // Any reply may bring a record. If there is no room in time, asking still costs less than a render.
  co_await net::reserve(loop_, reading_, largest_record_in_lua, net::now() + longest_wait_for_memory,
                        cache::Need::whole);
  if (!node_.coordinates(keys_.entries)) co_return reading_.resize(0), offer;
  variant_ = std::move(variant.values);
  // No key holds a space, so these cannot be another page's keys.
  keys_.lease = concat(keys_.entries, " lease ", variant_);
  keys_.waiting = concat(keys_.entries, " waiting ", variant_);
  keys_.overtaken = concat(keys_.entries, " overtaken ", variant_);
  keys_.refused = concat(keys_.entries, " refused ", variant_);
  keys_.notice = concat(keys_.entries, " notice ", variant_);
  if (watch_) node_.unwatch(*watch_);
  watch_ = node_.watch(keys_.lease, ended_.notifier());

  const Time asked_at = net::now();
  const std::string token = concat(id_);
  const std::string life = concat(node_.settings().lease / 1ms);
  const std::string unwanted_id = concat(unwanted);
  Command claim = page_step(keys_.all(), {"claim", variant_, token, life, variant.vary, node_.channel(),
                                          unwanted_id, has_waited ? "1" : "0", former_values});
  Reply reply = co_await node_.call(loop_, std::move(claim));
  reading_.resize(reply[4].size());

  if (reply[0] == "granted") {
    offer.kind = Kind::granted;
    holding_ = std::make_shared<Holding>(*this, asked_at);
    loop_.spawn(Holding::keep_renewing(holding_));
  } else if (reply[0] == "entry" && reply.items.size() == 5) {
    offer = {Kind::entry, std::move(reply.items[4].text), PurgeRelay::Position::from_stamp(reply[3]),
             http::parse_decimal(reply[1]).value_or(0), std::chrono::milliseconds(reply.number(2))};
  } else if (reply[0] == "vary") {
    offer = {Kind::vary, std::string(reply[1])};
  } else if (reply[0] == "held") {
    offer = {.kind = Kind::held, .time = std::chrono::milliseconds(reply.number(1))};
  } else if (reply[0] == "failed") {
    offer = {Kind::failed, std::string(reply[2])};
    offer.status = static_cast<int>(std::clamp<int64_t>(reply.number(1), 400, 599));
  } else if (reply[0] == "unshared") {
    offer.kind = Kind::unshared;
  }
  co_return offer;
}

Task<bool> Lease::wait(Duration time_left) {
  const net::Wake wake = co_await ended_.wait(net::now() + std::min<Duration>(time_left + 2ms, slow_poll));
  co_return wake != net::Wake::cancelled;
}

Task<bool> Lease::is_superseded() {
  if (!holding_) co_return false;
  if (holding_->was_paused || holding_->is_overdue()) co_await holding_->renew();
  co_return holding_->was_paused;
}

void Lease::publish(const policy::Variant& variant, cache::EntryPtr entry, Duration life,
                    size_t max_variants) {
  if (holding_)
    loop_.spawn(Holding::publish(std::move(holding_), variant, std::move(entry), life, max_variants));
}

void Lease::release(std::string_view ending, std::string_view notice) {
  if (holding_) std::exchange(holding_, nullptr)->release(ending, notice);
}

}  // namespace herdless::fleet
