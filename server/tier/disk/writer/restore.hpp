#pragma once

#include "policy/routing/routes.hpp"
#include "tier/disk/writer/volume.hpp"

namespace herdless::disk {

// Does the work of a start beyond loading the index, on the writer's thread. It imports earlier files, which
// are a snapshot of format 1 or one that cache.disk has replaced. It also brings the pages of a tier that
// holds only memory's pages back into memory.
class Restore {
 public:
  Restore(SharedState& shared, std::shared_ptr<const policy::Routes> routes, Clocks clocks)
      : shared_(shared), routes_(std::move(routes)), clocks_(std::move(clocks)) {}

  // Renames a snapshot of format 1, which has the index's name. Call it before the index is opened.
  void make_way() const;
  bool has_earlier_files() const;
  // Imports and deletes them. The volume must not have taken any of the store's purges yet, since those apply
  // to the imported copies too.
  void take_earlier_files(Volume& volume);

  // Does one batch, and gives true after the last.
  bool fill_memory(Volume& volume);
  // Gives a line for the log, and resets the counts.
  std::string take_summary(const Volume& volume);

 private:
  using Visit = std::function<void(const Row&, const cache::EntryPtr&)>;

  // Gives false if one is still there.
  bool remove_earlier_files() const;
  Plan snapshot_plan() const { return Plan::of({"", 0, shared_.plan.snapshot}); }
  std::string snapshot_v1() const { return shared_.plan.snapshot + ".v1"; }
  // Gives null if the record is of no use under the current settings.
  const policy::Route* route_for(const cache::Record& record);
  void add(Volume& volume, std::string_view key, const cache::Entry& entry) const;
  void take_later_snapshot(Volume& volume);
  // Visits one batch, and advances `from`. Gives true after the last.
  bool visit_copies(Volume& volume, Position& from, const Visit& visit);

  SharedState& shared_;
  std::shared_ptr<const policy::Routes> routes_;
  Clocks clocks_;
  Position filled_to_ = no_position;
  size_t dropped_ = 0;
};

}  // namespace herdless::disk
