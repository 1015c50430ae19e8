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

// A copy that can be sent from the page cache as it lies there. It must be used at once.
struct Cached {
  cache::Answer answer;
  policy::Freshness freshness;
  http::Bytes body;
  std::shared_ptr<const void> file;
};

// The disk tier, or the snapshot. It mirrors the store, and a page that memory lacks is recalled from it
// before a flight is thought of. From then on, it is a page like any other. Thread-safe.
class Disk final : public tier::Tier {
 public:
  // Throws only if the folder is another process's, or a snapshot has no folder. With `is_successor` it
  // is left alone until take_over().
  Disk(const Settings& settings, cache::Store& store, std::shared_ptr<const policy::Routes> routes,
       Clocks clocks, bool is_successor);
  Disk(const Disk&) = delete;
  Disk& operator=(const Disk&) = delete;
  // Saves what memory has.
  ~Disk() override;

  // For the two processes of an upgrade. The old one can go on reading.
  void release();
  void take_over();

  // Counts a request for a page that memory lacks, and says whether it should move up.
  bool is_popular(std::string_view key);
  // Never waits. It gives only what is quicker to send than to read, and has no better form for this request.
  std::optional<Cached> peek(const policy::Request& request, bool can_compress);
  Task<cache::BackingCopy> recall(net::Loop& loop, const policy::Request& request, cache::Body::Place place);
  // Puts into `found` each variant that it could read, and into the store those that it lacks.
  Task<> read_all(net::Loop& loop, std::string key, std::shared_ptr<const policy::Route> route,
                  std::vector<cache::EntryPtr>& found) override;
  bool has(std::string_view key) const override;
  // Whether more entries that come now might be evicted before they are written.
  bool is_behind() const;
  // Waits while it is, but not for a disk that has been so for long. That one is slow, and only loses pages.
  Task<> wait_for_writes(net::Loop& loop, Duration longest) override;

  std::unique_ptr<tier::Claim> claim(const tier::Caller&, cache::Fill&) override;
  void follow_purges(bool) override;
  Task<tier::Receipt> confirm_purges(net::Loop& loop, uint64_t number) override;

  Totals totals() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace herdless::disk
