#pragma once

#include <array>
#include <functional>
#include <mutex>
#include <shared_mutex>

#include "cache/purge/log.hpp"
#include "cache/store/backing.hpp"
#include "cache/store/families.hpp"
#include "cache/store/page_table.hpp"
#include "cache/store/recent_visitors.hpp"

namespace herdless::cache {

struct Settings {
  size_t max_memory{};
  size_t max_object{};
  size_t max_variants{};
  size_t max_waiters{};
};

// The pages, in shards, within one memory budget. Thread-safe.
class Store {
  struct alignas(64) Shard {
    std::mutex mutex;  // guards the next four, and the pages
    PageTable pages;
    size_t walkers = 0;
    uint64_t purges_seen = 0;  // every page has been checked against the purges up to this one
    Popularity::Ghosts ghosts;
    // Written under the lock, and read without it.
    std::atomic<size_t> entries{0};
    std::atomic<size_t> flights{0};
    std::atomic<uint64_t> evictions{0};
    // It changes whenever a page's entries do. It has its own cache line, since every lookup writes the
    // lock's.
    alignas(64) std::atomic<uint64_t> version{0};
  };

 public:
  static constexpr size_t shard_count = 256;
  class PageLock;

  struct Totals {
    size_t entries;
    size_t flights;
    uint64_t evictions;
  };

  explicit Store(const Settings& settings);

  Settings settings() const { return {memory_.limit(), max_object_, max_variants_, max_waiters_}; }
  void set_settings(const Settings& settings);
  Memory& memory() { return memory_; }
  PurgeLog& purges() { return purges_; }
  Families& families() { return families_; }
  RecentVisitors& visitors() { return visitors_; }
  TagIndex& tags() { return tags_; }
  // Whether any key has ever differed from its normal form. Such a page has that form as a tag.
  bool has_odd_keys() const { return has_odd_keys_; }
  bool is_busy(const Page& page) const { return popularity_.is_busy(page.standing); }
  Totals totals() const;

  bool has_room_for(size_t bytes);
  // Evicts until the budget holds, with `spare` bytes left. Returns false if bytes that cannot be evicted
  // exceed the budget. It may take long, so workers leave it to the Evictor. Call it with no PageLock held.
  bool evict(size_t spare = 0);
  // The caller has taken memory, and false tells it to take no more. This evicts on the caller's thread
  // unless on_growth() has set another reaction.
  bool note_growth() { return on_growth_(); }
  void on_growth(std::function<bool()> react) { on_growth_ = std::move(react); }

  // The former tier gets no call once this returns.
  void set_backing(Backing* backing);
  Backing* backing() const { return backing_.load(std::memory_order_acquire); }

  // Call it with a PageLock held, or on a worker.
  uint64_t room_for_a_file() const { return backing() != nullptr ? backing()->room_for_a_file() : 0; }

  std::vector<EntryPtr> entries_of(std::string_view key);
  // While the version stays the same, an entry that was found under that hash is still current.
  uint64_t version_of(size_t hash) { return shard_of(hash).version.load(); }
  // Visits every page of one shard, a batch at a time under its lock. A page may be visited twice.
  void for_each_in_shard(size_t index, const std::function<void(PageLock&)>& visit);
  // Applies the purges up to that number to every page of one shard.
  void follow_purges_in_shard(size_t index, uint64_t number);

  // Drops what has expired for good, one shard for each call.
  void sweep(Time now);
  // Returns about how much of the heap its pages keep resident.
  size_t heap_needed() const;
  // The process was measured to hold this much more than it may, besides its pages. The pages make room.
  void set_excess(size_t bytes) { excess_.store(bytes, std::memory_order_relaxed); }

 private:
  // The position at which the search for a page to evict goes on.
  struct alignas(64) Hand {
    std::mutex mutex;  // comes before a shard's
    size_t shard = 0;
    size_t bucket = 0;
  };

  Shard& shard_of(size_t hash) { return shards_[(hash >> 32U) % shard_count]; }

  void wait_for_backing(Duration patience);
  void evict_page(std::string_view key);
  std::optional<std::string> choose_victim();
  size_t allowed_bytes();
  size_t heap_bytes() const;
  size_t heap_holes();

  std::function<bool()> on_growth_ = [this] { return evict(); };
  std::atomic<Backing*> backing_{nullptr};
  std::shared_mutex backing_mutex_;  // shared by those who wait for the tier, which must outlive them
  std::atomic<size_t> max_object_{0};
  std::atomic<size_t> max_variants_{0};
  std::atomic<size_t> max_waiters_{0};
  alignas(64) Memory memory_;
  std::atomic<size_t> pages_{0};
  Popularity popularity_{memory_, pages_};
  PurgeLog purges_{0};
  Families families_;
  RecentVisitors visitors_;
  TagIndex tags_;
  std::atomic<bool> has_odd_keys_{false};
  std::array<Shard, shard_count> shards_;
  std::array<Hand, 8> hands_;  // one for each thread that can evict at once
  std::atomic<size_t> next_sweep_{0};
  std::atomic<size_t> heap_extent_{0};  // how far the heap has spread
  std::atomic<size_t> excess_{0};
};

// Locks one key's page for as long as it lives, so all that is done through it is one atomic step. It first
// applies the purges that the page has not been checked against.
class Store::PageLock {
 public:
  PageLock(Store& store, std::string_view key);
  ~PageLock();

  const Page* page() const { return page_; }
  // Makes the page if there is none. A page that is left empty is removed again.
  Page& edit();
  // Stores the copy again, unless the page has that variant or the copy is no longer current.
  void restore(const BackingCopy& copy);
  // Calls Popularity::count_request(). The page must exist.
  bool count_request() { return store_.popularity_.count_request(page_->standing); }
  uint64_t version() const { return shard_.version.load(); }

 private:
  friend class Store;
  // The caller has locked the shard already.
  PageLock(Store& store, Shard& shard, Page& page) : store_(store), shard_(shard), page_(&page) {
    follow_purges();
  }

  void follow_purges();
  void apply_purges();
  void index_tags();
  void tell_backing();
  // True means that the backing tier has yet to write one of the entries.
  bool evict();

  Store& store_;
  std::string_view key_;
  size_t hash_ = 0;
  Shard& shard_;
  std::vector<EntryPtr> entries_before_;  // outlives the lock, so that bodies are freed outside it
  EntryPtr restored_;
  size_t flights_before_ = 0;
  size_t footprint_before_ = 0;
  std::unique_lock<std::mutex> lock_;
  Page* page_ = nullptr;
  bool edited_ = false;
  bool is_evicted_ = false;
};

}  // namespace herdless::cache
