#pragma once

#include "tier/disk/index/lingering.hpp"
#include "tier/disk/index/timeline.hpp"
#include "tier/disk/writer/sql.hpp"

namespace herdless::disk {

// What the index has of one copy: enough to find it, and to purge it without reading it.
struct Row {
  Spot spot;
  int64_t fetch_began = 0;  // both on the Timeline
  int64_t worthless_from = 0;
  std::string key;
  std::string tags;
  std::string type;  // its Content-Type
};

struct NotOurs : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A folder's index, in SQLite. For one thread. Methods throw SQLite::Exception.
//
// SQLite does not notice a changed byte, and one could undo a purge. So each table has a sum of its rows'
// hashes, which is checked when it is loaded, and none has a key that is not also part of a row.
class Catalog {
 public:
  static constexpr int64_t application_id = 0x48726c73;  // "Hrls"
  static constexpr int64_t format_version = 2;

  // Creates the file if there is none, and sets the timeline. One of another format counts as damaged, and
  // another program's database gives NotOurs.
  Catalog(const std::string& path, Timeline& timeline, Clocks clocks);

  const std::vector<PlacedPurge>& purges_at_start() const { return purges_at_start_; }
  // Each does one batch, and gives true after the last. No row may change before both have.
  bool load_rows(const std::function<void(const Spot&, int64_t worthless_from)>& take);
  bool check_tags();

  void add(const Row& row);
  void remove(const Row& row);
  std::optional<Row> find(Place place);
  // In order, from the one place up to the other.
  std::vector<Row> rows(Place from, Place before, size_t most);
  // Those with a tag in its normal form, and perhaps a few others. A key that is not in its normal form has
  // that form as a tag.
  std::vector<Place> tagged(std::string_view tag, Place from, Place before, size_t most);

  void add(const PlacedPurge& purge);
  void remove(const PlacedPurge& purge);

  // How far the fleet's log has been read.
  const std::string& bookmark() const { return bookmark_; }
  void set_bookmark(std::string bookmark);

  // Has the next commit record the time, if nothing else.
  void touch() { change(0); }
  // The most that a commit could write to the log.
  size_t changed_bytes() const { return changed_bytes_; }
  // When it returns, the changes outlast a power cut.
  void commit();
  size_t bytes() const { return bytes_; }

 private:
  SQLite::Database& prepared();
  void read_summary();
  void change(size_t bytes);
  void count_row(const Row& row, bool is_added);
  uint64_t hash_of_purge(const PlacedPurge& purge) const;

  Timeline& timeline_;
  Clocks clocks_;
  SQLite::Database database_;
  SQLite::Statement add_row_{prepared(), "INSERT INTO pages VALUES (?, ?)"};
  SQLite::Statement remove_row_{database_, "DELETE FROM pages WHERE place = ?"};
  SQLite::Statement rows_{database_,
                          "SELECT * FROM pages WHERE place >= ? AND place < ? ORDER BY place LIMIT ?"};
  SQLite::Statement add_tag_{database_, "INSERT INTO tags VALUES (?, ?)"};
  SQLite::Statement remove_tag_{database_, "DELETE FROM tags WHERE tag = ? AND place = ?"};
  SQLite::Statement tagged_{
      database_, "SELECT place FROM tags WHERE tag = ? AND place >= ? AND place < ? ORDER BY place LIMIT ?"};

  uint64_t rows_sum_ = 0;
  uint64_t tags_sum_ = 0;
  uint64_t purges_sum_ = 0;
  std::string bookmark_;
  std::vector<PlacedPurge> purges_at_start_;
  struct {
    int64_t tag = INT64_MIN;
    Place place = nowhere;
    uint64_t sum = 0;
  } loaded_;
  bool is_changing_ = false;
  size_t changed_bytes_ = 0;
  size_t bytes_ = 0;
};

}  // namespace herdless::disk
