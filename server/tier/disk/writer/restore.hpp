#pragma once

#include "policy/routing/routes.hpp"
#include "tier/disk/writer/volume.hpp"

namespace herdless::disk {

// What a start does beyond loading the index. It takes in earlier files: a snapshot of format 1, or one that
// cache.disk has replaced. And it brings a snapshot's pages back into memory. For the volume's thread.
class Restore {
 public:
  Restore(Shelf& shelf, std::shared_ptr<const policy::Routes> routes, Clocks clocks)
      : shelf_(shelf), routes_(std::move(routes)), clocks_(std::move(clocks)) {}

  // Before the index is opened, since a snapshot of format 1 has its name.
  void make_way() const;
  bool has_earlier_files() const;
  // Deletes them afterwards. They have met none of the store's purges, so the volume must not have either.
  void take_earlier_files(Volume& volume);
  // False if one is still there.
  bool remove_earlier_files() const;

  // Does one batch, and gives true after the last.
  bool fill_memory(Volume& volume);
  // For the log, and counts anew.
  std::string take_summary(const Volume& volume);

 private:
  using Visit = std::function<void(const Row&, const cache::EntryPtr&)>;

  std::string first_snapshot() const { return shelf_.settings.snapshot + ".v1"; }
  // Null if it is of no use under today's settings.
  const policy::Route* route_for(const cache::Record& record);
  void add(Volume& volume, std::string_view key, const cache::Entry& entry) const;
  void take_later_snapshot(Volume& volume);
  // Does one batch from that place on, and moves it. True after the last.
  bool visit_copies(Volume& volume, Place& from, const Visit& visit);

  Shelf& shelf_;
  std::shared_ptr<const policy::Routes> routes_;
  Clocks clocks_;
  Place filled_to_ = nowhere;
  size_t dropped_ = 0;
};

}  // namespace herdless::disk
