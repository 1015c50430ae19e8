#pragma once

#include "policy/routing/routes.hpp"
#include "tier/disk/index/timeline.hpp"
#include "tier/disk/settings.hpp"
#include "tier/tier.hpp"

namespace herdless::disk {

struct Totals {
  bool is_up = false;
  uint64_t entries = 0;
  uint64_t bytes = 0;
  uint64_t limit_bytes = 0;
  uint64_t hits = 0;
  uint64_t written_bytes = 0;
  uint64_t evictions = 0;
  uint64_t skipped = 0;
  uint64_t failures = 0;
  uint64_t saves = 0;
};

// The disk tier. The store writes its entries to it, and a request for a page that memory lacks reads it
// before any flight starts. Thread-safe.
class Disk final : public tier::Tier {
 public:
  // Throws only if another process uses the folder, or if a snapshot's own folder is missing. The new process
  // of an upgrade passes `is_successor`, and leaves the folder alone until take_over().
  Disk(const Settings& settings, cache::Store& store, std::shared_ptr<const policy::Routes> routes,
       Clocks clocks, bool is_successor);
  Disk(const Disk&) = delete;
  Disk& operator=(const Disk&) = delete;
  // Saves the pages that memory has.
  ~Disk() override;

  // In an upgrade the old process releases the folder, which it may still read, and the new one takes it
  // over.
  void release();
  void take_over();
  Totals totals() const;

  bool has(std::string_view key) const override;
  Task<> read(const tier::Read& read, tier::Copy& copy) override;
  Task<> read_all(net::Loop& loop, std::string key, std::shared_ptr<const policy::Route> route,
                  std::vector<cache::EntryPtr>& found) override;
  Task<> wait_for_writes(net::Loop& loop, Duration longest) override;
  std::unique_ptr<tier::Claim> claim(const tier::Caller& caller, cache::Fill& fill) override;
  void follow_purges(bool is_own) override;
  Task<tier::Receipt> confirm_purges(net::Loop& loop, uint64_t number) override;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace herdless::disk
