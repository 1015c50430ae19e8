#pragma once

#include "tier/disk/index/recent_hashes.hpp"
#include "tier/disk/index/shared_state.hpp"
#include "tier/disk/writer/work_queue.hpp"

namespace herdless::disk {

// Decides which of the store's entries are written, and when. A new page is written on arrival if the plan
// says so. Any other waits for the next save or for its eviction, as does a page that is replaced often or
// that a full disk turned away. Thread-safe.
class WritePolicy final : public cache::Backing {
 public:
  WritePolicy(SharedState& shared, WorkQueue& queue);

  uint64_t room_for_a_file() const override {
    return shared_.state == SharedState::State::off ? 0 : shared_.plan.max_size / 2;
  }
  bool may_have(std::string_view key) const override;
  std::optional<policy::Freshness> current_times(std::string_view key,
                                                 const cache::BackingCopy& copy) override;
  void note_change(const cache::Page& page, std::span<const cache::EntryPtr> before) override;
  bool note_eviction(const cache::Page& page) override;
  void wait_for_writes(Duration patience) override;

  // Gives the copies that one shard of the store has and the disk lacks. The caller writes them.
  std::vector<CopyId> save_shard(size_t index);
  // Call this once the index is loaded, since memory's entries are then the newer ones.
  void outdate_what_memory_has();
  // The copy is not served again, not even after a restart.
  void discard(CopyId id);

 private:
  enum class Occasion { arrival, eviction, save };

  // Gives the entry's id if it now waits to be written.
  std::optional<CopyId> offer(const cache::Page& page, const cache::EntryPtr& entry, Occasion occasion);
  // An entry leaves memory unwritten, so an older copy on disk must not take its place.
  void lose(CopyId id);
  bool earns_room(const cache::Page& page, const cache::Entry& entry, CopyId id, Occasion occasion);

  SharedState& shared_;
  WorkQueue& queue_;
  RecentHashes turned_away_;
  std::mutex mutex_;                        // guards the next
  std::vector<CopyId> lost_while_opening_;  // their older copies may yet be loaded
};

}  // namespace herdless::disk
