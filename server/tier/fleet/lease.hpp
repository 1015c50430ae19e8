#pragma once

#include "tier/fleet/node.hpp"

namespace herdless::fleet {

// One flight's dealings with the fleet, about one variant of one key. It belongs to the flight's loop.
// A lease that is still held when this goes is given up, so that another node may try.
class Lease {
 public:
  // `tags` are those that the page is expected to have.
  Lease(Node& node, net::Loop& loop, std::string_view key, std::string_view tags);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  struct Offer {
    enum class Kind {
      granted,   // this node renders, and the lease is renewed from now on
      entry,     // see record_of()
      vary,      // ask again, for the variant under the Vary in `text`
      held,      // another node is rendering
      failed,    // the render that we waited for ended with `status`, and `text` may be a record of its page
      unshared,  // the last answer could not be shared, so each node fetches for itself
      absent,    // Redis is not there to ask
    };
    Kind kind = Kind::absent;
    std::string text;
    PurgeRelay::Position stamp;
    uint64_t id = 0;  // of the entry
    Duration time{};  // since the entry was written, or until the holder's lease runs out
    int status = 0;
    std::optional<std::string> large_field = {};  // of the hash, where the record was too large for Lua
  };

  // The entry `unwanted` is not offered. A failure is reported only to one who has waited.
  // Where there is none, one under the `former_values` of the variant may be.
  Task<Offer> ask(policy::Variant variant, std::string former_values, uint64_t unwanted, bool has_waited);
  // The record of an offer, which for a large one takes further commands. Empty if it has gone.
  Task<std::string> record_of(Offer& offer, size_t max_object);
  // Returns when the lease that ask() found has ended, or after a while in case word of it was lost.
  Task<bool> wait(Duration time_left);

  bool is_granted() const { return holding_ != nullptr; }
  uint64_t id() const { return id_; }
  // Whether this process stood still until its lease was gone. A lease that was lost only because Redis
  // was does not count, or an outage would cost a second render.
  Task<bool> is_superseded();

  void publish(const policy::Variant& variant, std::string record, Duration life, size_t max_variants);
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
  std::optional<Node::Waiters::iterator> seat_;
  std::shared_ptr<Holding> holding_;
};

}  // namespace herdless::fleet
