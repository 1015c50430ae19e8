#pragma once

#include "tier/disk/index/shelf.hpp"
#include "tier/disk/index/sieve.hpp"
#include "tier/disk/writer/agenda.hpp"

namespace herdless::disk {

// Decides which of the store's entries are written, and when. A new page is written at once. One that is
// replaced often, or that a full disk did not want at first, waits for the next save or its eviction.
// Thread-safe.
class Intake final : public cache::Backing {
 public:
  Intake(Shelf& shelf, Agenda& agenda);

  uint64_t room_for_a_file() const override {
    return shelf_.settings.is_snapshot() || shelf_.state == Shelf::State::off ? 0 : shelf_.max_size() / 2;
  }
  bool may_have(std::string_view key) const override;
  std::optional<policy::Freshness> current_times(std::string_view key,
                                                 const cache::BackingCopy& copy) override;
  void note_change(const cache::Page& page, std::span<const cache::EntryPtr> before) override;
  bool note_eviction(const cache::Page& page) override;
  void wait_for_writes(Duration) override {}

  // Gives those of one shard of the store that are now unwritten, for the caller to write.
  std::vector<Name> save_shard(size_t index);
  // For spots that have just been loaded.
  void outdate_what_memory_has();
  // Its copy is not to be served again, nor after a restart.
  void doom(Name name);

 private:
  enum class Occasion { arrival, eviction, save };

  // Gives its name, if it is now unwritten.
  std::optional<Name> offer(const cache::Page& page, const cache::EntryPtr& entry, Occasion occasion);
  void lose(Name name);
  bool earns_room(const cache::Page& page, const cache::Entry& entry, Name name, Occasion occasion);

  Shelf& shelf_;
  Agenda& agenda_;
  Sieve turned_away_;
  std::mutex mutex_;                      // guards the next
  std::vector<Name> lost_while_opening_;  // whose earlier copies may yet be loaded
};

}  // namespace herdless::disk
