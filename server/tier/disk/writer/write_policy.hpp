#pragma once

#include "tier/disk/index/recent_hashes.hpp"
#include "tier/disk/index/shared_state.hpp"

namespace herdless::disk {

// Decides which of the store's entries are written, and when. A new page is written on arrival if the plan
// says so. Any other waits for the next save or for its eviction, as does a page that is replaced often or
// that a full disk rejected. Thread-safe.
class WritePolicy final : public cache::Backing {
 public:
  // It is the store's backing for as long as it lives.
  explicit WritePolicy(SharedState& shared);
  ~WritePolicy() override { shared_.store.set_backing(nullptr); }

  uint64_t room_for_a_file() const override {
    return shared_.state == State::off ? 0 : shared_.plan.largest_file;
  }
  bool may_have(std::string_view key) const override;
  std::optional<policy::Freshness> current_times(std::string_view key,
                                                 const cache::BackingCopy& copy) override;
  void note_change(const cache::Page& page, std::span<const cache::EntryPtr> before) override;
  bool note_eviction(const cache::Page& page) override;
  void wait_for_writes(Duration patience) override;

  // Gives the copies that one shard of the store has and the disk lacks. The caller writes them.
  std::vector<CopyId> save_shard(size_t index);
  // Call this once the index is loaded. It hides the copies that memory has replaced or lost meanwhile.
  void outdate_loaded_copies();

 private:
  enum class Occasion { arrival, eviction, save };

  // Gives the entry's id if it now waits to be written.
  std::optional<CopyId> offer(const cache::Page& page, const cache::EntryPtr& entry, Occasion occasion);
  bool is_admitted(const cache::Page& page, const cache::Entry& entry, CopyId id, Occasion occasion);

  SharedState& shared_;
  std::atomic<bool> is_slow_{false};  // The last wait for the writer ended with it still behind.
  RecentHashes rejected_;
};

}  // namespace herdless::disk
