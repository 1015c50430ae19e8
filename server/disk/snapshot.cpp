#include "disk/snapshot.hpp"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <set>

#include "cache/object/record.hpp"
#include "policy/key.hpp"

namespace herdless::disk {
namespace {

constexpr int64_t application_id = 0x48726c73;  // "Hrls"
constexpr size_t batch_bytes = size_t{4} << 20U;
constexpr size_t largest_saved_body = 900'000'000;  // SQLite's rows end at a billion bytes
constexpr uint64_t no_entry = 0;

int64_t microseconds_of(const Instant& instant) {
  return instant.wall.time_since_epoch() / 1us;
}

// A wall clock that was set back must not make anything younger.
Time steady_time_of(int64_t wall_microseconds, const Instant& now) {
  const int64_t then = std::clamp<int64_t>(wall_microseconds, 0, microseconds_of(now));
  return now.steady - std::chrono::microseconds(microseconds_of(now) - then);
}

// Stored pages are nobody else's business, and SQLite would make the file readable by all.
const std::string& created(const std::string& path) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file >= 0) close(file);
  return path;
}

SQLite::Exception damaged(const std::string& why) {
  return {why, SQLITE_CORRUPT};
}

std::string_view bytes_in(const SQLite::Column& column) {
  const auto* data = static_cast<const char*>(column.getBlob());
  return {data, static_cast<size_t>(column.getBytes())};
}

void bind_value(SQLite::Statement& statement, int index, int64_t number) {
  statement.bind(index, number);
}

void bind_value(SQLite::Statement& statement, int index, const std::string& bytes) {
  statement.bindNoCopy(index, bytes.data(), static_cast<int>(bytes.size()));
}

// Text goes in as a blob.
template <typename... Values>
void run(SQLite::Statement& statement, const Values&... values) {
  int index = 0;
  (bind_value(statement, ++index, values), ...);
  statement.exec();
  statement.reset();
}

// The logged purges. Each applies to the rows before its own place.
class LoggedPurges {
 public:
  LoggedPurges(const SQLite::Database& database, const Instant& now) {
    SQLite::Statement rows(
        database,
        "SELECT before_row, scope, text, soft, from_us FROM purges LEFT JOIN spared USING (number, "
        "before_row) "
        "ORDER BY number");
    while (rows.executeStep()) {
      cache::Purge order{static_cast<cache::Purge::Scope>(rows.getColumn(1).getInt64()),
                         std::string(bytes_in(rows.getColumn(2))), rows.getColumn(3).getInt64() != 0};
      if (rows.getColumn(4).getInt64() > 0)
        order.spare_from = steady_time_of(rows.getColumn(4).getInt64(), now);
      log_.swept(log_.add(std::move(order), now.steady + 1s));
      before_rows_.push_back(rows.getColumn(0).getInt64());
    }
  }

  // False if the record has been purged for good.
  bool apply(int64_t row, cache::Record& record, Time now) const {
    bool stays = true;
    if (before_rows_.empty()) return stays;
    log_.for_each_covering(0, record.answer.traits(record.key), [&](const cache::PurgeLog::Item& item) {
      if (row >= before_rows_[item.number - 1] || record.freshness.fetch_began() >= item.order.spare_from)
        return;
      stays &= item.order.soft;
      record.freshness = cache::softly_purged(record.freshness, now);
    });
    return stays;
  }

 private:
  cache::PurgeLog log_{SIZE_MAX};
  std::vector<int64_t> before_rows_;
};

}  // namespace

Snapshot::Snapshot(const std::string& path, cache::Store& store, Clock clock)
    : database_(created(path), SQLite::OPEN_READWRITE),
      store_(store),
      clock_(std::move(clock)),
      logged_through_(store.purges().head()) {
  database_.exec("PRAGMA locking_mode = EXCLUSIVE");
  create_or_check();
  database_.exec("PRAGMA journal_mode = WAL");
  database_.exec("PRAGMA synchronous = FULL");
  database_.exec("PRAGMA journal_size_limit = 16777216");
  // Release 0.1.0 has neither, and overlooks them.
  database_.exec(
      "CREATE TABLE IF NOT EXISTS spared (number INTEGER PRIMARY KEY, before_row INTEGER, from_us INTEGER)");
  database_.exec("CREATE TABLE IF NOT EXISTS bookmark (only INTEGER PRIMARY KEY, text BLOB)");
  next_row_ =
      1 + std::max(number("SELECT max(row) FROM entries"), number("SELECT max(before_row) FROM purges"));
}

void Snapshot::create_or_check() {
  if (number("SELECT count(*) FROM sqlite_schema") == 0) {
    database_.exec("BEGIN");
    database_.exec(concat("PRAGMA application_id = ", application_id));
    database_.exec(concat("PRAGMA user_version = ", format_version));
    database_.exec("CREATE TABLE entries (row INTEGER PRIMARY KEY, written_us INTEGER, record BLOB)");
    database_.exec(
        "CREATE TABLE purges (number INTEGER PRIMARY KEY, before_row INTEGER, scope INTEGER, text BLOB, soft "
        "INTEGER)");
    database_.exec("COMMIT");
  }
  if (number("PRAGMA application_id") != application_id) throw damaged("it is not a herdless snapshot");
  if (const int64_t version = number("PRAGMA user_version"); version != format_version) {
    throw damaged(concat("it is of the newer format ", version, ", and this release reads ", format_version));
  }
}

Snapshot::Loaded Snapshot::load(const policy::Routes& routes) {
  const Instant now = clock_();
  const LoggedPurges purges(database_, now);
  for (SQLite::Statement row(database_, "SELECT text FROM bookmark"); row.executeStep();)
    bookmark_ = bytes_in(row.getColumn(0));
  store_.purges().set_bookmark(bookmark_);
  Loaded loaded;
  SQLite::Statement rows(database_, "SELECT row, written_us, record FROM entries ORDER BY row");
  while (rows.executeStep()) {
    auto record =
        cache::decode_record(bytes_in(rows.getColumn(2)), steady_time_of(rows.getColumn(1).getInt64(), now));
    if (!record) throw damaged("an entry fails its checksum");
    const Time expiry_as_saved = record->freshness.expires_at;
    const policy::Route& route = policy::route_of_key(routes, record->key);
    const bool wanted = route.rules == record->answer.rules &&
                        record->body.size() <= store_.settings().max_object &&
                        purges.apply(rows.getColumn(0).getInt64(), *record, now.steady) &&
                        !record->freshness.is_worthless(now.steady);
    uint64_t serial = no_entry;
    if (wanted) {
      const std::string_view key = record->key;
      cache::EntryPtr entry = record->into_entry(store_.memory(), route);
      // One that a logged purge softened differs from its row, so the next save must write it again.
      if (entry->freshness.expires_at == expiry_as_saved) serial = entry->serial;
      cache::Store::Slot(store_, key).edit().put_entry(std::move(entry), store_.settings().max_variants);
      store_.evict();
    }
    ++(wanted ? loaded.restored : loaded.dropped);
    saved_.emplace_back(serial, rows.getColumn(0).getInt64());
  }
  std::sort(saved_.begin(), saved_.end());
  return loaded;
}

void Snapshot::adopt() {
  for (SQLite::Statement rows(database_, "SELECT row FROM entries"); rows.executeStep();)
    saved_.emplace_back(no_entry, rows.getColumn(0).getInt64());
  logged_through_ = 0;
}

void Snapshot::save(const std::function<void()>& between_batches) {
  log_purges();
  if (std::exchange(rows_are_void_, false)) {
    for (auto& [serial, row] : saved_) serial = no_entry;
  }
  const int64_t last_purge = number("SELECT max(number) FROM purges");
  SQLite::Statement insert(database_, "INSERT INTO entries VALUES (?, ?, ?)");
  std::vector<bool> still_stored(saved_.size());
  std::vector<std::pair<uint64_t, int64_t>> now_saved;
  size_t uncommitted = 0;
  database_.exec("BEGIN");
  for (size_t shard = 0; shard < cache::Store::shard_count; ++shard) {
    std::vector<std::pair<std::string, cache::EntryPtr>> unsaved;
    store_.for_each_in_shard(shard, [&](const cache::Store::Slot& slot) {
      const std::span<const cache::EntryPtr> entries = slot.page()->entries();
      // Oldest first, which is the order in which loading puts them back.
      for (size_t i = entries.size(); i-- > 0;) {
        const cache::EntryPtr& entry = entries[i];
        const auto found =
            std::lower_bound(saved_.begin(), saved_.end(), std::pair(entry->serial, int64_t{0}));
        if (found != saved_.end() && found->first == entry->serial) {
          still_stored[static_cast<size_t>(found - saved_.begin())] = true;
        } else if (entry->body().size <= largest_saved_body) {
          unsaved.emplace_back(slot.page()->key(), entry);
        }
      }
    });
    std::set<uint64_t> written;
    // These get their rows before any later purge is logged, which is what lets that purge cover them.
    for (const auto& [key, entry] : unsaved) {
      if (!written.insert(entry->serial).second) continue;
      const Instant now = clock_();
      const std::string record = cache::encode_record(key, *entry, now.steady);
      run(insert, next_row_, microseconds_of(now), record);
      now_saved.emplace_back(entry->serial, next_row_++);
      uncommitted += record.size();
    }
    if (uncommitted < batch_bytes) continue;
    uncommitted = 0;
    database_.exec("COMMIT");
    between_batches();
    database_.exec("BEGIN");
  }

  SQLite::Statement erase(database_, "DELETE FROM entries WHERE row = ?");
  for (size_t i = 0; i < saved_.size(); ++i) {
    if (still_stored[i]) {
      now_saved.push_back(saved_[i]);
    } else {
      run(erase, saved_[i].second);
    }
  }
  database_.exec(concat("DELETE FROM purges WHERE number <= ", last_purge));
  database_.exec(concat("DELETE FROM spared WHERE number <= ", last_purge));
  database_.exec("COMMIT");
  std::sort(now_saved.begin(), now_saved.end());
  saved_ = std::move(now_saved);
}

void Snapshot::log_purges() {
  cache::PurgeLog::Tail tail = store_.purges().after(logged_through_);
  if (tail.through == logged_through_ && tail.bookmark == bookmark_) return;
  if (!tail.is_whole) {
    // Memory has met the purges that the log has forgotten, and the rows never will.
    tail.items.assign(1, {});
    rows_are_void_ = true;
  }
  const Instant now = clock_();
  SQLite::Statement insert(database_, "INSERT INTO purges VALUES (NULL, ?, ?, ?, ?)");
  SQLite::Statement spare(database_, "REPLACE INTO spared VALUES (last_insert_rowid(), ?, ?)");
  database_.exec("BEGIN");
  for (const cache::PurgeLog::Item& item : tail.items) {
    const cache::Purge& order = item.order;
    if (order.spare_from == cache::Purge::spare_all) continue;
    run(insert, next_row_, static_cast<int64_t>(order.scope), order.text, int64_t{order.soft});
    if (order.spare_from < now.steady)
      run(spare, next_row_, microseconds_of(now) - (now.steady - order.spare_from) / 1us);
  }
  SQLite::Statement bookmark(database_, "REPLACE INTO bookmark VALUES (1, ?)");
  run(bookmark, tail.bookmark);
  database_.exec("COMMIT");
  logged_through_ = tail.through;
  bookmark_ = std::move(tail.bookmark);
  // SQLite drops a damaged write-ahead log without a word, so a purge does not stay there.
  database_.exec("PRAGMA wal_checkpoint(TRUNCATE)");
}

bool Snapshot::says_damaged(const SQLite::Exception& error) {
  // Our statements are fixed, so a plain error means that the tables are not what they should be.
  const int code = error.getErrorCode();
  return code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR;
}

bool Snapshot::says_in_use(const SQLite::Exception& error) {
  return error.getErrorCode() == SQLITE_BUSY;
}

std::string Snapshot::set_aside(const std::string& path) {
  std::string aside = path + ".unreadable";
  for (int number = 2; std::filesystem::exists(aside); ++number) aside = concat(path, ".unreadable-", number);
  std::error_code absent;
  std::filesystem::rename(path + "-wal", aside + "-wal", absent);
  std::filesystem::rename(path, aside);
  return aside;
}

bool Snapshot::remove(const std::string& path) {
  // The file first: without its log, it would lack the latest purges.
  if (unlink(path.c_str()) != 0 && errno != ENOENT) return false;
  for (const char* suffix : {"-wal", "-journal"}) unlink((path + suffix).c_str());
  return true;
}

}  // namespace herdless::disk
