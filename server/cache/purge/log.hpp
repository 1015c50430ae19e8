#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "cache/purge/pattern.hpp"
#include "http/text/text_map.hpp"

namespace herdless::cache {

// The strongest purge that has come for a page since its fetch began.
enum class Overtaken { no, softly, hard };

// Every purge, numbered. A page and a fetch remember how far the log stood, and are checked against what has
// come since; the disk and the fleet read on from where they were. A purge that is repeated only gets a
// new number, so the log grows with the distinct ones alone. Thread-safe; its lock comes after all others.
class PurgeLog {
 public:
  using Tally = std::atomic<size_t>;

  // Where the fleet's own log has a purge.
  struct InFleet {
    uint64_t place = 0;
    size_t id = 0;  // a hash, by which one that is sent again is known
  };

  struct Item {
    Purge order;
    uint64_t number = 0;
    Time at;
    std::shared_ptr<Tally> tally;  // of the entries that it has met, until it is swept
    InFleet in_fleet;
    uint64_t own_number = 0;  // when this node last made it, if it did so in a fleet
    Time own_at;
    uint64_t awaiting_since = 0;  // the first of its own numbers that the fleet lacks, if any
    bool fleet_had_it = false;
  };

  struct Tail {
    std::vector<Item> items;
    uint64_t through = 0;
    bool is_whole = true;  // false if some have been forgotten
    std::string bookmark;
  };

  explicit PurgeLog(size_t max_bytes) : max_bytes_(max_bytes) {}
  void set_max_bytes(size_t max_bytes) { max_bytes_ = max_bytes; }
  size_t bytes() const { return bytes_.load(std::memory_order_relaxed); }

  uint64_t head() const { return head_.load(); }
  // A page that has not seen this number may hold what it should not. 0 once all are swept.
  uint64_t newest_unswept() const { return newest_unswept_.load(); }

  // It is in force from now on. Gives its number, for swept(); or 0 if it is another node's and nothing new.
  uint64_t add(Purge order, Time now, std::shared_ptr<Tally> tally = nullptr,
               std::optional<InFleet> from_fleet = std::nullopt);
  void swept(uint64_t number);

  // Visits those after that number which cover the page, the hard ones first. `visit` runs under the lock.
  void for_each_covering(uint64_t number, const Traits& page,
                         const std::function<void(const Item&)>& visit) const;
  Overtaken since(uint64_t number, const Traits& page) const;
  // What those after that number leave of a copy's times. Nothing if it is removed, or may have been.
  std::optional<policy::Freshness> apply_since(uint64_t number, const Traits& page,
                                               policy::Freshness times) const;
  Tail after(uint64_t number) const;
  // The newest first.
  std::vector<Item> latest(size_t most) const;
  // Whether none has ever been forgotten.
  bool is_whole() const;

  // The rest is for the fleet. From this call on, this node's purges await it.
  void share();
  // For a page whose render began at this place of the fleet's log.
  Overtaken since_place(uint64_t place, const Traits& page) const;
  std::vector<Item> awaiting_fleet(size_t most) const;
  // Whether any purge that this node made up to that number does.
  bool awaits_fleet(uint64_t through) const;
  void confirm(const Purge& order, uint64_t own_number, uint64_t place);
  void await_fleet_again();
  // How far the fleet's log has been read, kept so that the disk has it along with those purges.
  void set_bookmark(std::string bookmark);

 private:
  using Items = http::TextMap<Item>;

  uint64_t insert(Purge order, Time now, std::shared_ptr<Tally> tally, std::optional<InFleet> from_fleet);
  void set_awaiting(Item& item, uint64_t since);
  void give_up_number(uint64_t number);
  void forget_oldest(Time now);
  void visit_covering(uint64_t number, const Traits& page,
                      const std::function<void(const Item&)>& visit) const;

  std::atomic<size_t> max_bytes_;
  std::atomic<size_t> bytes_{0};
  alignas(64) std::atomic<uint64_t> head_{0};  // every lookup reads these two
  std::atomic<uint64_t> newest_unswept_{0};

  alignas(64) mutable std::mutex mutex_;  // guards all below
  Items items_;                           // by kind and normal text
  std::map<uint64_t, Items::value_type*> by_number_;
  std::map<size_t, size_t> prefix_lengths_;                      // and how many have each
  std::map<uint64_t, std::unique_ptr<const Pattern>> patterns_;  // by number
  size_t confined_tags_ = 0;
  std::set<uint64_t> unswept_;
  std::multimap<uint64_t, const Item*> awaiting_;  // by `awaiting_since`
  uint64_t forgotten_through_ = 0;
  uint64_t forgotten_place_ = 0;
  bool is_shared_ = false;
  std::string bookmark_;
};

}  // namespace herdless::cache
