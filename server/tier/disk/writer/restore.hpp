#pragma once

#include "policy/routing/routes.hpp"
#include "tier/disk/writer/volume.hpp"

namespace herdless::disk {

// Does the work of a start beyond loading the index, on the writer's thread. It imports the snapshots that
// the plan names, and preloads the tier's pages into memory.
class Restore {
 public:
  // Construct this before the Volume. It renames a snapshot of format 1, whose file name the index may need.
  Restore(SharedState& shared, const policy::Routes& routes);

  // Imports and deletes the snapshots. The volume must not have taken any of the store's purges yet, since
  // those apply to the imported copies too.
  void import_snapshots(Volume& volume);
  // Does one batch, and gives true after the last.
  bool preload(Volume& volume);
  // How many copies were damaged, purged or of no use under the current settings.
  size_t dropped() const { return dropped_; }

 private:
  void import_v2(Volume& volume, const Plan& plan);
  void add(Volume& volume, std::string_view key, const cache::EntryPtr& entry) const;
  // Both give null if the copy is dropped.
  cache::EntryPtr read(const Volume& volume, const Row& row);
  const policy::Route* route_for(const cache::Record& record);

  SharedState& shared_;
  const policy::Routes& routes_;
  const std::string renamed_v1_ = shared_.plan.snapshot_v1 + ".v1";
  Position preloaded_to_ = no_position;
  size_t dropped_ = 0;
};

}  // namespace herdless::disk
