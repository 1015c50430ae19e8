#include "tier/disk/writer/restore.hpp"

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

void Restore::make_way() const {
  const std::string& snapshot = shared_.plan.snapshot;
  if (is_there(snapshot) && is_snapshot_v1(snapshot)) std::filesystem::rename(snapshot, snapshot_v1());
}

bool Restore::has_earlier_files() const {
  const Plan& plan = shared_.plan;
  return !plan.snapshot.empty() &&
         (is_there(snapshot_v1()) || (!plan.index_is_snapshot() && is_there(plan.snapshot)));
}

void Restore::take_earlier_files(Volume& volume) {
  const bool is_first = is_there(snapshot_v1());
  const std::string& name = shared_.plan.snapshot;
  // If the error came from the volume's own catalog, the commit below throws it again.
  try {
    if (is_first) {
      dropped_ += read_snapshot_v1(snapshot_v1(), clocks_(), [&](cache::Record& record) {
        if (const policy::Route* route = route_for(record))
          add(volume, record.key,
              *record.into_entry(shared_.store.memory(), *route, 0, cache::Body::Place::heap));
      });
    } else {
      take_later_snapshot(volume);
    }
  } catch (const SQLite::Exception& error) {
    if (!sql::says_damaged(error)) throw;
    observe::log_error(concat("snapshot ", name, " cannot be read: ", error.what(), "; it is set aside as ",
                              set_aside(is_first ? snapshot_v1() : name, name)));
  }
  volume.commit();
  if (!remove_earlier_files()) throw std::runtime_error(concat("cannot remove ", name, " after reading it"));
}

void Restore::take_later_snapshot(Volume& volume) {
  SharedState shared(snapshot_plan(), shared_.store);
  const Folder folder(shared.plan);
  Volume snapshot(shared, folder, clocks_);
  Sweeper sweeper(shared, snapshot);
  for (const cache::Purge& order : folder.missed_purges())
    sweeper.take({.order = order, .at = snapshot.now()}, false);
  while (!snapshot.load_index()) {
  }
  const Visit copy = [&](const Row& row, const cache::EntryPtr& entry) {
    if (const auto times =
            shared.current_times(row.key, entry->answer(), entry->freshness, row.info.position))
      add(volume, row.key, *entry->renewed(entry->answer(), *times));
  };
  for (Position from = no_position; !visit_copies(snapshot, from, copy);) {
  }
}

bool Restore::remove_earlier_files() const {
  const Plan& plan = shared_.plan;
  if (!plan.index_is_snapshot()) {
    if (!Folder(snapshot_plan()).empty()) return false;
    std::error_code has_other_files;
    std::filesystem::remove(snapshot_plan().folder, has_other_files);
  }
  return remove_database(snapshot_v1());
}

void Restore::add(Volume& volume, std::string_view key, const cache::Entry& entry) const {
  const Unwritten copy{CopyId::of(key, entry.answer()), std::string(key), &entry, 0, false, {}};
  if (shared_.index.find(copy.id) || !shared_.index.add_unwritten(copy)) return;
  if (!volume.write(copy, entry.freshness)) shared_.index.drop_unwritten(copy.id, entry);
}

const policy::Route* Restore::route_for(const cache::Record& record) {
  const policy::Route& route = policy::route_of_key(*routes_, record.key);
  if (route.rules == record.answer.rules && !record.freshness.is_worthless(clocks_().steady) &&
      record.body.size() <= shared_.store.settings().max_object)
    return &route;
  ++dropped_;
  return nullptr;
}

bool Restore::visit_copies(Volume& volume, Position& from, const Visit& visit) {
  const std::vector<Row> rows = volume.catalog().rows(from, volume.end(), copies_per_batch);
  std::string bytes;
  for (const Row& row : rows) {
    from = row.info.position + 1;
    const std::optional<Frame> frame = volume.read(row.info, bytes);
    if (!frame) ++dropped_;
    if (const policy::Route* route = frame ? route_for(frame->record) : nullptr)
      visit(row, frame->into_entry(shared_.store.memory(), *route, cache::Body::Place::best));
  }
  return rows.size() < copies_per_batch;
}

bool Restore::fill_memory(Volume& volume) {
  return shared_.plan.keeps_evicted() ||
         visit_copies(volume, filled_to_, [&](const Row& row, const cache::EntryPtr& entry) {
           cache::Store::PageLock(shared_.store, row.key).restore({entry, row.info.position});
           shared_.store.evict();
         });
}

std::string Restore::take_summary(const Volume& volume) {
  filled_to_ = no_position;
  const size_t restored =
      shared_.plan.keeps_evicted() ? shared_.index.size() : shared_.store.totals().entries;
  return concat(shared_.plan.name, ": ", restored, " entries restored, ",
                std::exchange(dropped_, 0) + volume.lost_count(), " dropped");
}

}  // namespace herdless::disk
