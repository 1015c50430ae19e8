#pragma once

#include "tier/fleet/large_record.hpp"
#include "tier/fleet/offer.hpp"

namespace herdless::fleet {

// The commands that one flight sends to Redis about one variant of one key. It belongs to the flight's loop.
// Destroying it releases a lease that it still holds, so that another node may try.
class Lease {
 public:
  // `tags` are those that the page is expected to have.
  Lease(Node& node, net::Loop& loop, std::string_view key, std::string_view tags);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  // Redis does not offer the entry `unwanted`, and reports a failure only to a flight that has waited.
  // `former_values` name the variant as release 0.1.0 stored it. A granted lease is renewed until it ends.
  Task<Offer> ask(policy::Variant variant, std::string former_values, uint64_t unwanted, bool has_waited);
  // Returns the offer's record, or nothing if it has gone. A large record takes further commands.
  Task<std::string> record_of(Offer& offer, size_t max_object) {
    return read_parts(node_, loop_, key_of_parts(keys_.entries, concat(offer.id)), std::move(offer.text),
                      max_object, reading_);
  }
  // Returns when the other node's lease has ended, or after a while in case that message was lost.
  Task<bool> wait(Duration time_left);

  bool is_granted() const { return holding_ != nullptr; }
  uint64_t id() const { return id_; }
  // Whether this process was paused until its lease expired. A lease that was lost along with Redis does not
  // count, or an outage would cost a second render.
  Task<bool> is_superseded();

  void publish(const policy::Variant& variant, cache::EntryPtr entry, Duration life, size_t max_variants);
  // `ending` is `unshared`, `refused`, a status, or empty.
  void release(std::string_view ending, std::string_view notice = {});

 private:
  struct Holding;
  struct Keys {
    std::string entries;
    std::string lease = {};
    std::string waiting = {};
    std::string overtaken = {};
    std::string refused = {};
    std::string notice = {};

    Words all() const { return {entries, lease, waiting, overtaken, refused, notice}; }
  };

  Node& node_;
  net::Loop& loop_;
  uint64_t id_;
  std::string key_;
  std::string tags_;
  Keys keys_;
  std::string variant_;
  net::Event ended_{loop_};
  std::optional<Node::Waiters::iterator> watch_;
  cache::Reservation reading_ = node_.reservation(cache::Purpose::tier_read);
  std::shared_ptr<Holding> holding_;
};

}  // namespace herdless::fleet
