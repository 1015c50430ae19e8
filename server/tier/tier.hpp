#pragma once

#include <memory>
#include <vector>

#include "cache/flight/fill.hpp"
#include "net/loop.hpp"

namespace herdless::tier {

// tier/read.hpp defines both.
struct Read;
struct Copy;

// What a tier may use on the thread of the flight that calls it.
struct Caller {
  net::Loop& loop;
  const Clock& now;
  Random& random;
};

// Through a claim, one flight gets either a tier's copy or the right to fetch the page for that tier. It is
// used on the flight's thread, and destroying it releases whatever it still holds.
class Claim {
 public:
  virtual ~Claim() = default;

  // Waits until the flight may fetch the page, or ends the flight with the tier's copy.
  virtual Task<> look_up() = 0;
  // Whether the tier may by now have a later render than this flight's.
  virtual Task<bool> is_superseded() { co_return false; }
  // Gives the tier the flight's entry, or says why there is none. The flight has left the store's table.
  virtual void publish() {}
};

// What an operator must be told about a purge. Both texts are empty once the tier is sure to keep it.
struct Receipt {
  std::string_view delay;        // why the purge will reach the tier only later
  std::string_view danger;       // why a crash could undo the purge
  size_t entries_elsewhere = 0;  // how many entries the purge removed on other nodes
  size_t entries_on_disk = 0;    // how many entries it removed that only the disk had
};

// A place between memory and the origin that also has pages: the disk, the fleet, or the other process of an
// upgrade. Thread-safe.
//
// A tier with an index in this process is read before any flight starts, and is written as the store changes
// (cache::Backing). A tier that has to be asked over a socket is read and written once for each flight,
// through its Claim, and keeps the defaults of the first four methods.
class Tier {
 public:
  virtual ~Tier() = default;

  // Whether the tier is known to have a copy under the key. This never waits.
  virtual bool has(std::string_view /*key*/) const { return false; }
  // Reads the variant that the request selects into `copy`.
  virtual Task<> read(const Read& /*read*/, Copy& /*copy*/) { co_return; }
  // Moves each variant of the page that memory lacks into the store, and adds it to `found`.
  virtual Task<> read_all(net::Loop& /*loop*/, std::string /*key*/,
                          std::shared_ptr<const policy::Route> /*route*/,
                          std::vector<cache::EntryPtr>& /*found*/) {
    co_return;
  }
  // Waits, for at most `longest`, while the tier is behind with writing what the store has given it.
  virtual Task<> wait_for_writes(net::Loop& /*loop*/, Duration /*longest*/) { co_return; }

  // Null means that the tier has no part in this flight. The fill must outlive the claim.
  virtual std::unique_ptr<Claim> claim(const Caller& caller, cache::Fill& fill) = 0;

  // Tells the tier that the store's purge log has grown, by a purge of this node's or by another node's.
  virtual void follow_purges(bool is_own) = 0;
  // Waits, for a bounded time, until the tier has the log up to that number.
  virtual Task<Receipt> confirm_purges(net::Loop& loop, uint64_t number) = 0;
};

// All the tiers of a process, in the order in which they are asked. Each method asks every tier. Tiers are
// added before the first purge or flight.
class Tiers {
 public:
  void add(Tier& tier) { tiers_.push_back(&tier); }
  auto begin() const { return tiers_.begin(); }
  auto end() const { return tiers_.end(); }

  bool has(std::string_view key) const {
    return std::ranges::any_of(tiers_, [&](const Tier* tier) { return tier->has(key); });
  }
  // Gives the entries that were read, which the store may have evicted again by then.
  Task<std::vector<cache::EntryPtr>> read_all(net::Loop& loop, std::string key,
                                              std::shared_ptr<const policy::Route> route) const {
    std::vector<cache::EntryPtr> found;
    for (Tier* tier : tiers_) co_await tier->read_all(loop, key, route, found);
    co_return found;
  }
  Task<> wait_for_writes(net::Loop& loop, Duration longest) const {
    for (Tier* tier : tiers_) co_await tier->wait_for_writes(loop, longest);
  }
  Task<Receipt> confirm_purges(net::Loop& loop, uint64_t number) const {
    Receipt worst;
    for (Tier* tier : tiers_) {
      const Receipt receipt = co_await tier->confirm_purges(loop, number);
      if (!receipt.delay.empty()) worst.delay = receipt.delay;
      if (!receipt.danger.empty()) worst.danger = receipt.danger;
      worst.entries_on_disk += receipt.entries_on_disk;
      worst.entries_elsewhere += receipt.entries_elsewhere;
    }
    co_return worst;
  }

 private:
  std::vector<Tier*> tiers_;
};

}  // namespace herdless::tier
