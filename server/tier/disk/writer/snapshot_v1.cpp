#include "tier/disk/writer/snapshot_v1.hpp"

#include "tier/disk/writer/catalog.hpp"

namespace herdless::disk {
namespace {

// A wall clock that was set back must not make anything younger.
Time steady_time_of(int64_t wall_microseconds, const Instant& now) {
  const int64_t then = std::clamp<int64_t>(wall_microseconds, 0, now.wall_microseconds());
  return now.steady - std::chrono::microseconds(now.wall_microseconds() - then);
}

// Each purge applies to the rows that were written before it.
void read_logged_purges(const SQLite::Database& database, const Instant& now, PendingPurges& purges) {
  SQLite::Statement rows(database,
                         database.tableExists("spared")
                             ? "SELECT before_row, scope, text, soft, from_us FROM purges"
                               " LEFT JOIN spared USING (number, before_row) ORDER BY number"
                             : "SELECT before_row, scope, text, soft, 0 FROM purges ORDER BY number");
  while (rows.executeStep()) {
    cache::Purge order{static_cast<cache::Purge::Scope>(sql::number_in(rows, 1)),
                       std::string(sql::bytes_in(rows, 2)), sql::number_in(rows, 3) != 0};
    if (const int64_t from = sql::number_in(rows, 4); from > 0) order.spare_from = steady_time_of(from, now);
    purges.add({1, static_cast<Position>(sql::number_in(rows, 0)), std::move(order), now.steady});
  }
}

}  // namespace

bool is_snapshot_v1(const std::string& path) {
  try {
    SQLite::Database database(path, SQLite::OPEN_READWRITE);
    database.exec("PRAGMA locking_mode = EXCLUSIVE");
    return sql::number_of(database, "PRAGMA application_id") == Catalog::application_id &&
           sql::number_of(database, "PRAGMA user_version") == 1;
  } catch (const SQLite::Exception& error) {
    if (sql::says_damaged(error)) return false;
    throw;
  }
}

size_t read_snapshot_v1(const std::string& path, const Instant& now,
                        const std::function<void(cache::Record&)>& visit) {
  SQLite::Database database(path, SQLite::OPEN_READWRITE);
  database.exec("PRAGMA locking_mode = EXCLUSIVE");
  PendingPurges purges;
  read_logged_purges(database, now, purges);
  size_t dropped = 0;
  for (SQLite::Statement rows(database, "SELECT row, written_us, record FROM entries ORDER BY row DESC");
       rows.executeStep();) {
    auto record = cache::decode_record(sql::bytes_in(rows, 2), steady_time_of(sql::number_in(rows, 1), now));
    if (!record) throw sql::damaged("an entry fails its checksum");
    const auto position = static_cast<Position>(sql::number_in(rows, 0));
    const auto times =
        purges.effect_on(position, record->answer.traits(record->key), record->freshness.fetch_began())
            .applied_to(record->freshness);
    if (times) record->freshness = *times;
    times ? visit(*record) : void(++dropped);
  }
  return dropped;
}

}  // namespace herdless::disk
