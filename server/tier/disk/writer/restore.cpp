#include "tier/disk/writer/restore.hpp"

#include <unistd.h>

#include <filesystem>

#include "observe/log.hpp"
#include "policy/request/key.hpp"
#include "tier/disk/writer/snapshot_v1.hpp"
#include "tier/disk/writer/sweeper.hpp"

namespace herdless::disk {
namespace {

constexpr size_t copies_per_batch = 200;

bool is_there(const std::string& path) {
  std::error_code unknown;
  return std::filesystem::exists(path, unknown);
}

}  // namespace

Restore::Restore(SharedState& shared, const policy::Routes& routes) : shared_(shared), routes_(routes) {
  const std::string& v1 = shared.plan.snapshot_v1;
  if (is_there(v1) && is_snapshot_v1(v1)) std::filesystem::rename(v1, renamed_v1_);
  shared.is_importing = (!v1.empty() && is_there(renamed_v1_)) || is_there(shared.plan.snapshot_v2);
}

void Restore::import_snapshots(Volume& volume) {
  const bool is_v1 = is_there(renamed_v1_);
  const std::string& name = shared_.plan.snapshot_v1;
  const Plan v2 = Plan::of({"", 0, name});
  const auto add_record = [&](cache::Record& record) {
    if (const policy::Route* route = route_for(record))
      add(volume, record.key, record.into_entry(shared_.store.memory(), *route, 0, cache::Body::Place::heap));
  };
  // If the error came from the volume's own catalog, the commit below throws it again.
  try {
    if (is_v1) dropped_ += read_snapshot_v1(renamed_v1_, shared_.timeline.clocks(), add_record);
    if (!is_v1) import_v2(volume, v2);
  } catch (const SQLite::Exception& error) {
    if (!sql::says_damaged(error)) throw;
    observe::log_error(concat("snapshot ", name, " cannot be read: ", error.what(), "; it is set aside as ",
                              set_aside(is_v1 ? renamed_v1_ : name, name)));
  }
  volume.commit();
  const bool has_v2 = !shared_.plan.snapshot_v2.empty();
  if ((has_v2 && !Folder(v2).delete_files()) || !remove_database(renamed_v1_))
    throw std::runtime_error(concat("cannot remove ", name, " after reading it"));
  if (has_v2) rmdir(v2.folder.c_str());
}

void Restore::import_v2(Volume& volume, const Plan& plan) {
  SharedState shared(plan, shared_.store, shared_.timeline.clocks);
  const Folder folder(plan);
  Volume snapshot(shared, folder);
  Sweeper sweeper(shared, snapshot);
  sweeper.take_missed(folder);
  while (!snapshot.load_index()) {
  }
  snapshot.catalog().for_each(no_position, snapshot.end(), [&](const Row& row) {
    const cache::EntryPtr entry = read(snapshot, row);
    if (!entry) return;
    const auto times = shared.current_times(row.key, entry->answer(), entry->freshness, row.info.position);
    if (times) add(volume, row.key, entry->renewed(entry->answer(), *times));
  });
}

void Restore::add(Volume& volume, std::string_view key, const cache::EntryPtr& entry) const {
  const Unwritten copy{CopyId::of(key, entry->answer()), std::string(key), entry, 0, false, {}};
  if (shared_.index.find(copy.id) || !shared_.index.add_unwritten(copy)) return;
  if (!volume.write(copy, entry->freshness)) shared_.index.drop_unwritten(copy);
}

bool Restore::preload(Volume& volume) {
  const std::vector<Row> rows = volume.catalog().rows(preloaded_to_, volume.end(), copies_per_batch);
  for (const Row& row : rows) {
    preloaded_to_ = row.info.position + 1;
    if (const cache::EntryPtr entry = read(volume, row)) {
      cache::Store::PageLock(shared_.store, row.key).restore({entry, row.info.position});
    } else {
      volume.remove(row);
    }
    shared_.store.evict();
  }
  return rows.size() < copies_per_batch;
}

cache::EntryPtr Restore::read(const Volume& volume, const Row& row) {
  std::string bytes;
  const std::optional<Frame> frame = volume.read(row.info, bytes);
  if (!frame) return ++dropped_, nullptr;
  const policy::Route* route = route_for(frame->record);
  return route != nullptr ? frame->into_entry(shared_.store.memory(), *route, cache::Body::Place::best)
                          : nullptr;
}

const policy::Route* Restore::route_for(const cache::Record& record) {
  const policy::Route& route = policy::route_of_key(routes_, record.key);
  if (route.rules == record.answer.rules && !record.freshness.is_worthless(shared_.timeline.now()) &&
      record.body.size() <= shared_.store.settings().max_object)
    return &route;
  ++dropped_;
  return nullptr;
}

}  // namespace herdless::disk
