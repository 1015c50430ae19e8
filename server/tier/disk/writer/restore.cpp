#include "tier/disk/writer/restore.hpp"

#include <filesystem>

#include "observe/log.hpp"
#include "policy/request/key.hpp"
#include "tier/disk/writer/first_snapshot.hpp"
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
  const std::string& snapshot = shelf_.settings.snapshot;
  if (is_there(snapshot) && is_first_snapshot(snapshot)) std::filesystem::rename(snapshot, first_snapshot());
}

bool Restore::has_earlier_files() const {
  const Settings& settings = shelf_.settings;
  return !settings.snapshot.empty() &&
         (is_there(first_snapshot()) || (!settings.is_snapshot() && is_there(settings.snapshot)));
}

void Restore::take_earlier_files(Volume& volume) {
  const bool is_first = is_there(first_snapshot());
  const std::string& name = shelf_.settings.snapshot;
  // An error of the volume's own index is then met again by the commit.
  try {
    if (is_first) {
      dropped_ += read_first_snapshot(first_snapshot(), clocks_(), [&](cache::Record& record) {
        if (const policy::Route* route = route_for(record))
          add(volume, record.key,
              *record.into_entry(shelf_.store.memory(), *route, 0, cache::Body::Place::heap));
      });
    } else {
      take_later_snapshot(volume);
    }
  } catch (const SQLite::Exception& error) {
    if (!sql::says_damaged(error)) throw;
    observe::log_error(concat("snapshot ", name, " cannot be read: ", error.what(), "; it is set aside as ",
                              set_aside(is_first ? first_snapshot() : name, name)));
  }
  volume.commit();
  if (!remove_earlier_files()) throw std::runtime_error(concat("cannot remove ", name, " after reading it"));
}

void Restore::take_later_snapshot(Volume& volume) {
  Shelf shelf(shelf_.settings.snapshot_alone(), shelf_.store);
  const Folder folder(shelf.settings);
  Volume snapshot(shelf, folder, clocks_);
  const Sweeper makes_purges_linger(shelf, snapshot);
  while (!snapshot.load_spots()) {
  }
  const Visit copy = [&](const Row& row, const cache::EntryPtr& entry) {
    if (const auto times = shelf.current_times(row.key, entry->answer(), entry->freshness, row.spot.place))
      add(volume, row.key, *entry->renewed(entry->answer(), *times));
  };
  for (Place from = nowhere; !visit_copies(snapshot, from, copy);) {
  }
}

bool Restore::remove_earlier_files() const {
  const Settings& settings = shelf_.settings;
  if (!has_earlier_files()) return true;
  if (!settings.is_snapshot()) {
    if (!Folder(settings.snapshot_alone()).empty()) return false;
    std::error_code has_other_files;
    std::filesystem::remove(settings.snapshot_alone().folder(), has_other_files);
  }
  return remove_database(first_snapshot());
}

void Restore::add(Volume& volume, std::string_view key, const cache::Entry& entry) const {
  const Unwritten copy{Name::of(key, entry.answer()), std::string(key), &entry, 0, false, {}};
  if (shelf_.directory.find(copy.name) || !shelf_.directory.add_unwritten(copy)) return;
  if (!volume.write(copy, entry.freshness)) shelf_.directory.drop_unwritten(copy.name, entry);
}

const policy::Route* Restore::route_for(const cache::Record& record) {
  const policy::Route& route = policy::route_of_key(*routes_, record.key);
  if (route.rules == record.answer.rules && !record.freshness.is_worthless(clocks_().steady) &&
      record.body.size() <= shelf_.store.settings().max_object)
    return &route;
  ++dropped_;
  return nullptr;
}

bool Restore::visit_copies(Volume& volume, Place& from, const Visit& visit) {
  const std::vector<Row> rows = volume.catalog().rows(from, volume.end(), copies_per_batch);
  std::string bytes;
  for (const Row& row : rows) {
    from = row.spot.place + 1;
    const std::optional<Frame> frame = volume.read(row.spot, bytes);
    if (!frame) ++dropped_;
    if (const policy::Route* route = frame ? route_for(frame->record) : nullptr)
      visit(row, frame->into_entry(shelf_.store.memory(), *route, cache::Body::Place::best));
  }
  return rows.size() < copies_per_batch;
}

bool Restore::fill_memory(Volume& volume) {
  return !shelf_.settings.is_snapshot() ||
         visit_copies(volume, filled_to_, [&](const Row& row, const cache::EntryPtr& entry) {
           cache::Store::PageLock(shelf_.store, row.key).restore({entry, row.spot.place});
           shelf_.store.evict();
         });
}

std::string Restore::take_summary(const Volume& volume) {
  filled_to_ = nowhere;
  const size_t restored =
      shelf_.settings.is_snapshot() ? shelf_.store.totals().entries : shelf_.directory.size();
  return concat(shelf_.settings.name(), ": ", restored, " entries restored, ",
                std::exchange(dropped_, 0) + volume.lost_count(), " dropped");
}

}  // namespace herdless::disk
