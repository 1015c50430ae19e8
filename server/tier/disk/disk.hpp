#pragma once

#include "policy/routing/routes.hpp"
#include "tier/disk/finder.hpp"
#include "tier/disk/writer/write_policy.hpp"

namespace herdless::disk {

class Writer;

struct Totals : Counts {
  bool is_up = false;
  uint64_t entries = 0;
  uint64_t bytes = 0;
  uint64_t limit_bytes = 0;
};

// The disk tier. The store writes its entries to it, and a request for a page that memory lacks reads it
// before any flight starts. Thread-safe.
class Disk final : public tier::Tier {
 public:
  // Throws only if another process uses the folder, or if a snapshot's own folder is missing. The new process
  // of an upgrade passes `is_successor`, and leaves the folder alone until take_over().
  Disk(const Settings& settings, cache::Store& store, std::shared_ptr<const policy::Routes> routes,
       Clocks clocks, bool is_successor);
  // Saves the pages that memory has.
  ~Disk() override;

  // In an upgrade the old process releases the folder, which it may still read, and the new one takes it
  // over.
  void release();
  void take_over() { shared_.queue.take_over(); }
  Totals totals() const {
    return {shared_.counts, shared_.state == State::open, shared_.index.size(), shared_.bytes,
            shared_.max_size()};
  }

  bool has(std::string_view key) const override { return shared_.index.has(hash_of(key)); }
  Task<> read(const tier::Read& read, tier::Copy& copy) override { return finder_.read(read, copy); }
  Task<> read_all(net::Loop& loop, std::string key, std::shared_ptr<const policy::Route> route,
                  std::vector<cache::EntryPtr>& found) override {
    return finder_.read_all(loop, std::move(key), std::move(route), found);
  }
  Task<> wait_for_writes(net::Loop& loop, Duration longest) override;
  std::unique_ptr<tier::Claim> claim(const tier::Caller& caller, cache::Fill& fill) override;
  void follow_purges(bool /*is_own*/) override { shared_.queue.wake(); }
  Task<tier::Receipt> confirm_purges(net::Loop& loop, uint64_t number) override;

 private:
  SharedState shared_;
  Finder finder_{shared_};
  WritePolicy write_policy_{shared_};
  std::unique_ptr<Writer> writer_;
};

}  // namespace herdless::disk
