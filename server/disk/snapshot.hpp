#pragma once

#include <SQLiteCpp/Database.h>

#include <functional>
#include <optional>

#include "cache/purge/sweep.hpp"

namespace herdless::disk {

// One instant on both clocks. Only the wall clock can say how long a process was down.
struct Instant {
  Time steady;
  std::chrono::system_clock::time_point wall;
};

// The store's copy in an SQLite file. For one thread at a time. Methods throw SQLite::Exception.
//
// A save writes only what changed since the last. A purge is written to a log at once, and applied to
// the older rows when they are loaded, so it holds however a save and a crash interleave with it.
class Snapshot {
 public:
  static constexpr int64_t format_version = 1;
  using Clock = std::function<Instant()>;

  // Creates the file if there is none. One of another format counts as damaged.
  Snapshot(const std::string& path, cache::Store& store, Clock clock);

  struct Loaded {
    size_t restored = 0;
    size_t dropped = 0;  // purged, expired for good, or stored under other rules
  };
  Loaded load(const policy::Routes& routes);
  // In place of load(), where the store has the pages already. The next save replaces all rows.
  void adopt();

  // `between_batches` runs outside any transaction, and may call log_purges().
  void save(const std::function<void()>& between_batches);

  // When it returns, all that the store's purge log held is on the disk.
  void log_purges();

  static bool says_damaged(const SQLite::Exception& error);
  static bool says_in_use(const SQLite::Exception& error);

  // Both act on a file that is not open, and on its write-ahead log.
  static std::string set_aside(const std::string& path);
  static bool remove(const std::string& path);

 private:
  void create_or_check();
  int64_t number(const char* query) { return database_.execAndGet(query).getInt64(); }

  SQLite::Database database_;
  cache::Store& store_;
  Clock clock_;
  std::vector<std::pair<uint64_t, int64_t>> saved_;  // the serial and the row of each entry, sorted
  int64_t next_row_ = 1;
  uint64_t logged_through_;  // in the store's purge log
  std::string bookmark_;
  bool rows_are_void_ = false;  // so that the next save writes every entry again
};

}  // namespace herdless::disk
