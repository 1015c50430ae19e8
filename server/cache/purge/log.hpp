#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "cache/purge/archive.hpp"
#include "cache/purge/backlog.hpp"
#include "cache/purge/pattern.hpp"
#include "http/text/text_map.hpp"

namespace herdless::cache {

// Every purge, with a number. A page or a fetch remembers the log's head, and is later checked against the
// purges after it. A repeated purge only gets a new number, so only distinct purges take room.
//
// A purge stays whole until memory has been swept, every follower has read it and the fleet has it. It then
// moves to an archive, and the oldest archive is dropped once no fetch needs it. When one of these holds the
// log up, has_room() tells purgers to wait. Nobody waits for a Redis that is away: the purges for it then
// also go to a backlog. Thread-safe; its lock comes after all others.
class PurgeLog {
 public:
  using Tally = std::atomic<size_t>;

  // Where the fleet's own log has a purge.
  struct InFleet {
    uint64_t place = 0;
    size_t id = 0;  // A purge that is sent again has the same id.
  };

  struct Item {
    Purge order;
    uint64_t number = 0;
    Time at;
    std::shared_ptr<Tally> tally = nullptr;  // This counts the entries that it meets, until it is swept.
    InFleet in_fleet = {};
    uint64_t own_number = 0;  // This and `own_at` say when this node last made it, in a fleet.
    Time own_at = {};
    uint64_t first_unsent = 0;  // This node's earliest number for it that Redis has not confirmed, or 0.
  };
  // Says whether a purge counts. It runs under the log's lock. An archived purge comes without its text.
  using Filter = std::function<bool(const Item&)>;

  struct Tail {
    std::vector<Item> items;
    uint64_t through = 0;
    std::string bookmark;  // Store it together with these purges, and give it to set_bookmark() at a start.
  };

  // A part of this process that must see every purge from now on. Purgers wait while it is far behind.
  class Follower {
   public:
    explicit Follower(PurgeLog& log);
    Follower(const Follower&) = delete;
    Follower& operator=(const Follower&) = delete;
    ~Follower();

    // Returns the purges since the last call, except those that are older than all of this node's pages.
    Tail take(bool with_bookmark = true);
    // Skips that purge if it is the next one.
    void skip(uint64_t number);

   private:
    PurgeLog& log_;
    std::multiset<uint64_t>::iterator position_;
  };

  // While a fetch holds one of these, the log keeps the purges that come after it was made. It takes no lock
  // while the log has room.
  class Pin {
   public:
    explicit Pin(PurgeLog& log) : log_(log), count_(log.pins_[log.pin_side_]) { ++count_; }
    Pin(const Pin&) = delete;
    Pin& operator=(const Pin&) = delete;
    ~Pin();

   private:
    PurgeLog& log_;
    std::atomic<size_t>& count_;
  };

  explicit PurgeLog(size_t max_bytes) : max_bytes_(max_bytes) {}
  void set_max_bytes(size_t max_bytes) { max_bytes_ = max_bytes; }
  size_t bytes() const { return bytes_.load(std::memory_order_relaxed); }

  uint64_t head() const { return head_.load(); }
  // A page that has not seen this number may have purged entries. It is 0 once all purges are swept.
  uint64_t newest_unswept() const { return newest_unswept_.load(); }
  // Every page in memory has met the purges up to this number.
  uint64_t swept_through() const { return swept_through_.load(); }

  // False if purgers should wait. It takes no lock while there is room. After a false, `notify` is called
  // once there is room, on any thread and under the log's lock, so it must only post.
  bool has_room(Time now, const std::function<void()>& notify = nullptr);
  // Puts the purge in force. Returns its number, for swept(), or 0 if the fleet has sent it before.
  uint64_t add(Purge order, Time now, std::shared_ptr<Tally> tally = nullptr,
               std::optional<InFleet> from_fleet = std::nullopt);
  void swept(uint64_t number);

  // Works out what the purges after a number do to a copy. Memory and every tier use this one function.
  // The filter is called for each matching purge, hard ones first, until it accepts a hard one.
  PurgeEffect effect_on(const Traits& page, uint64_t after, Time fetch_began,
                        const Filter& counts = nullptr) const;
  Overtaken since(uint64_t number, const Traits& page) const {
    return effect_on(page, number, Time::min()).strength;
  }
  std::optional<policy::Freshness> apply_since(uint64_t number, const Traits& page,
                                               const policy::Freshness& times) const {
    return effect_on(page, number, times.fetch_began()).applied_to(times);
  }
  // Returns the newest purges first.
  std::vector<Item> latest(size_t most) const;

  // The rest is for the fleet. In a fleet, this node's purges are unsent until confirm().
  enum class Fleet { none, reachable, unreachable, left };
  void set_fleet(Fleet fleet);
  // As since(), for a page in Redis whose render began at this place of the fleet's log.
  Overtaken since_place(uint64_t place, const Traits& page) const;
  // The visitor runs under the log's lock. A copy of all unsent purges could take tens of megabytes.
  void for_each_unsent(size_t most, const std::function<void(const Item&)>& visit) const;
  bool has_unsent(uint64_t through) const;
  void confirm(const Purge& order, uint64_t own_number, uint64_t place);
  void mark_all_unsent();
  // Whether the backlog has lost a purge since the last call.
  bool take_overflow() { return has_overflowed_.exchange(false); }
  // A bookmark says how far the fleet's log has been read. A follower's has further lines, which are the
  // unsent purges.
  void set_bookmark(std::string bookmark);
  std::string bookmark() const;
  // Makes the purges in the bookmark unsent again, and removes them from it.
  void restore_unsent(Time now);

 private:
  using Items = http::TextMap<Item>;

  void advance(std::multiset<uint64_t>::iterator& follower, uint64_t number);
  void visit_unsent(size_t most, const std::function<void(const Item&)>& visit) const;
  uint64_t insert(Purge order, std::shared_ptr<Tally> tally, std::optional<InFleet> from_fleet);
  void set_unsent(Item& item, uint64_t since);
  void shrink();
  void archive_oldest();
  bool is_pinned(const PurgeArchive& archive);
  PurgeEffect find_effect(const Traits& page, PurgeArchive::Position after, const Filter& counts) const;

  std::atomic<size_t> max_bytes_;
  std::atomic<size_t> bytes_{0};
  alignas(64) std::atomic<uint64_t> head_{0};  // Every lookup reads this and the next.
  std::atomic<uint64_t> newest_unswept_{0};
  std::atomic<uint64_t> swept_through_{0};
  std::atomic<bool> is_full_{false};
  std::atomic<bool> has_overflowed_{false};
  // There are two counters of pins. New pins use one, and the two swap roles when the other reaches zero.
  alignas(64) std::array<std::atomic<size_t>, 2> pins_{};
  std::atomic<size_t> pin_side_{0};

  alignas(64) mutable std::mutex mutex_;  // guards all below
  Items items_;                           // by scope, strength and normal text
  std::map<uint64_t, Items::value_type*> by_number_;
  std::map<uint64_t, Pattern> patterns_;  // by number
  size_t item_bytes_ = 0;
  std::set<size_t> prefix_lengths_;
  bool has_confined_tags_ = false;
  std::set<uint64_t> unswept_;
  std::multiset<uint64_t> followers_;  // how far each has read
  std::deque<PurgeArchive> archives_;  // oldest first
  Item dropped_{};                     // a purge of everything, in place of the dropped archives
  uint64_t sides_changed_at_ = 0;
  uint64_t unpinned_through_ = 0;
  Fleet fleet_ = Fleet::none;
  std::multimap<uint64_t, const Item*> unsent_;  // by `first_unsent`
  PurgeBacklog backlog_;
  Time backlog_began_;  // Archives that end before this have no purge of the backlog.
  std::string bookmark_;
  std::deque<std::function<void()>> waiters_;
  Time now_;  // the last time that a caller gave
};

}  // namespace herdless::cache
