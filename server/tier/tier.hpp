#pragma once

#include <memory>

#include "cache/flight/fill.hpp"
#include "net/loop.hpp"

namespace herdless::tier {

// What a flight's thread lends to a tier.
struct Caller {
  net::Loop& loop;
  const Clock& now;
  Random& random;
};

// One flight's dealings with one tier, on the flight's thread. What it still holds when it goes is given up.
class Claim {
 public:
  virtual ~Claim() = default;

  // Ends the flight with the tier's page, which it may wait for. Otherwise the page is this flight's to make.
  virtual Task<> look_up() = 0;
  // Whether the tier may by now have a later render than this flight's.
  virtual Task<bool> is_superseded() = 0;
  // Once the flight is out of the table: gives the tier its entry, or says why there is none.
  virtual void publish() = 0;
};

// What an operator must be told of a purge. Both are empty once the tier is sure to keep it.
struct Receipt {
  std::string_view delay;        // it will get there later
  std::string_view danger;       // a crash could undo it
  size_t entries_elsewhere = 0;  // that the last of them removed on other nodes
  size_t entries_on_disk = 0;    // and on disk alone
};

// A place between memory and the origin that has pages too. Thread-safe.
class Tier {
 public:
  virtual ~Tier() = default;

  // Nothing if the tier takes no part in flights. The fill must outlive the claim.
  virtual std::unique_ptr<Claim> claim(const Caller& caller, cache::Fill& fill) = 0;

  // Says that the store's purge log has grown, by a purge of this node's or by another's.
  virtual void follow_purges(bool is_own) = 0;
  // Waits, for a bounded time, until the tier has the log up to that number.
  virtual Task<Receipt> confirm_purges(net::Loop& loop, uint64_t number) = 0;
};

}  // namespace herdless::tier
