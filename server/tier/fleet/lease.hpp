#pragma once

#include "net/reserve.hpp"
#include "tier/fleet/page_steps.hpp"
#include "tier/fleet/shared_page.hpp"

namespace herdless::fleet {

// One variant of one page in Redis.
struct SharedVariant {
  // No page's key holds a space, so this cannot be another page's.
  std::string key(std::string_view kind) const { return concat(entries, ' ', kind, ' ', variant.values); }

  Command step(const Words& arguments) const {
    static const Script script(page_steps);
    return Command::step(
        script, {entries, key("lease"), key("waiting"), key("overtaken"), key("refused"), key("notice")},
        arguments);
  }

  std::string entries;  // the key of the page's hash
  policy::Variant variant;
};

// The right to render a variant for the whole fleet. It belongs to the flight's loop. The tasks that renew
// and publish it may outlive the flight.
class Lease {
 public:
  Lease(Node& node, net::Loop& loop, const cache::Flight& flight, SharedVariant shared, uint64_t id,
        Time asked_at)
      : node_(node),
        loop_(loop),
        key_(flight.request.key),
        tags_(flight.previous ? flight.previous->answer().tags : ""),
        shared_(std::move(shared)),
        token_(concat(id)),
        tried_at_(asked_at) {}

  // Whether this process was paused until its lease expired. A lease that was lost along with Redis does not
  // count, or an outage would cost a second render.
  Task<bool> has_lapsed() {
    if (was_paused_ || is_overdue()) co_await renew();
    co_return was_paused_;
  }

  // `ending` is `unshared`, `refused`, a status, or empty.
  void release(std::string_view ending, std::string_view notice) {
    if (notice.size() > largest_record_in_lua) notice = {};
    if (!over_)
      node_.post(shared_.step({"release", shared_.variant.values, token_, ending, notice}),
                 remover_of_parts());
    end();
  }

  // The lease is still renewed while this waits for memory and writes the parts of a large record.
  static Task<> publish(std::shared_ptr<Lease> self, policy::Variant variant, cache::EntryPtr entry,
                        Duration life, size_t max_variants) {
    Node& node = self->node_;
    // The entry is held while a record of the same size is made from it.
    const auto held = std::make_shared<cache::Reservation>(node.reservation(cache::Purpose::tier_write));
    const bool has_room = co_await net::reserve(self->loop_, *held, 2 * entry->footprint(),
                                                net::now() + node.settings().lease, cache::Need::whole);
    if (!has_room) co_return self->release("", {});
    std::string record = cache::encode_record(self->key_, *entry, node.now());
    const cache::Charge record_bytes(node.memory(), record.size());
    entry.reset();
    const std::string own_parts = key_of_parts(self->shared_.entries, self->token_);
    const bool is_large = record.size() > largest_record_in_lua;
    if (is_large) record = co_await write_parts(node, self->loop_, own_parts, record, life);
    const auto tidy_up = [&node, own_parts, is_large, held,
                          remove_replaced = self->remover_of_parts()](const Reply& reply) {
      const bool is_published = reply[0] == "published";
      node.counts.published += is_published ? 1 : 0;
      remove_replaced(reply);
      if (is_large && !is_published) node.post(Command::plain({"UNLINK", own_parts}));
    };
    if (record.empty()) co_return tidy_up({}), self->release("", {});
    node.post(self->shared_.step({"publish", variant.values, self->token_, variant.vary, self->stamp_.stamp(),
                                  concat(life / 1ms), concat(max_variants), record}),
              tidy_up);
    self->end();
  }

  static Task<> keep_renewing(std::shared_ptr<Lease> self) {
    const Node::Watch watch = self->node_.watch_purges(self->attention_.notifier());
    while (!self->over_) {
      const Time due = self->tried_at_ + self->node_.settings().lease / 3;
      const net::Wake wake = co_await self->attention_.wait(due);
      if (wake == net::Wake::cancelled) break;
      if (!self->over_) co_await self->give_way_if_overtaken();
      if (!self->over_ && net::now() >= due) co_await self->renew();
    }
  }

 private:
  bool is_overdue() const { return net::now() > tried_at_ + node_.settings().lease; }

  Task<Reply> run(std::string_view step) {
    const std::string life = concat(node_.settings().lease / 1ms);
    return node_.call(loop_, shared_.step({step, token_, life}));
  }

  // Later requests cannot use a render that a purge has overtaken, so they should not wait for it.
  Task<> give_way_if_overtaken() {
    if (gave_way_ || node_.purges().since(stamp_, {key_, tags_}) != cache::Overtaken::hard) co_return;
    const Reply reply = co_await run("give_way");
    gave_way_ = reply[0] == "gave way";
  }

  Task<> renew() {
    was_paused_ |= is_overdue();
    const Time asked_at = tried_at_ = net::now();
    const Reply reply = co_await run("renew");
    // A reply from before a pause says nothing about the lease now.
    if (reply[0] == "held" && net::now() <= asked_at + node_.settings().lease) was_paused_ = false;
    if (reply[0] == "lost" && !std::exchange(over_, true)) ++node_.counts.lost_leases;
  }

  // A step that removes a large entry names it in its reply, and the node then deletes its parts.
  Link::Done remover_of_parts() const {
    return [&sender = node_, entries = shared_.entries](const Reply& reply) {
      if (!reply[1].empty()) sender.post(Command::plain({"UNLINK", key_of_parts(entries, reply[1])}));
    };
  }

  void end() {
    over_ = true;
    attention_.notifier()();
  }

  Node& node_;
  net::Loop& loop_;
  std::string key_;
  std::string tags_;  // The page is expected to have these.
  SharedVariant shared_;
  std::string token_;
  PurgeRelay::Position stamp_ = node_.purges().position();
  Time tried_at_;
  net::Event attention_{loop_};
  bool was_paused_ = false;  // It was paused for longer than the lease, and Redis has not renewed it since.
  bool gave_way_ = false;
  bool over_ = false;
};

}  // namespace herdless::fleet
