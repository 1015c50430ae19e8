#pragma once

#include "tier/disk/index/pending_purges.hpp"
#include "tier/disk/index/timeline.hpp"
#include "tier/disk/writer/sql.hpp"

namespace herdless::disk {

// The catalog's description of one copy. It is enough to find the copy, and to purge it without reading it.
struct Row {
  CopyInfo info;
  int64_t fetch_began = 0;  // both on the Timeline
  int64_t worthless_from = 0;
  std::string key;
  std::string tags;
  std::string type;  // its Content-Type
};

// The index file is another program's database.
struct ForeignFile : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A folder's index on disk, in SQLite. Only one thread may use it. Its methods throw SQLite::Exception.
//
// SQLite does not notice a changed byte, which could undo a purge. So each table has a sum of its rows'
// hashes, which is checked when it is loaded, and none has a key that is not also part of a row.
class Catalog {
 public:
  static constexpr int64_t application_id = 0x48726c73;  // "Hrls"
  static constexpr int64_t format_version = 2;

  // Creates the file if there is none, and sets the timeline. A file of another format counts as damaged, and
  // another program's database gives ForeignFile.
  Catalog(const std::string& path, Timeline& timeline);

  const std::vector<DiskPurge>& purges_at_start() const { return purges_at_start_; }
  // Each does one batch, and gives true after the last. No row may change before both have.
  bool load_rows(const std::function<void(const CopyInfo&, int64_t worthless_from)>& take);
  bool check_tags();

  void add(const Row& row) { change_row(row, true); }
  void remove(const Row& row) { change_row(row, false); }
  std::optional<Row> find(Position position);
  // Gives the rows from one position up to the other, in order.
  std::vector<Row> rows(Position from, Position before, size_t most);
  // Visits the same rows, a batch at a time. The visitor may change the catalog.
  void for_each(Position from, Position before, const std::function<void(const Row&)>& visit);
  // Gives the copies that have the tag, and perhaps a few others. The tag is in its normal form. A key that
  // is not in its normal form has that form as a tag.
  std::vector<Position> tagged(std::string_view tag, Position from, Position before, size_t most);

  void add(const DiskPurge& purge);
  void remove(const DiskPurge& purge);

  // How far the fleet's log has been read. It must be committed together with the purges that it covers.
  const std::string& bookmark() const { return bookmark_; }
  void set_bookmark(const std::string& bookmark) {
    if (std::exchange(bookmark_, bookmark) != bookmark) touch();
  }

  // Makes the next commit record the time, even if nothing else has changed.
  void touch() { change(0); }
  // The most that a commit could write to the log, beyond the room that bytes() includes.
  size_t changed_bytes() const { return changed_bytes_; }
  // When it returns, the changes outlast a power cut.
  void commit();
  // This includes room in the log for the whole table of tags, since any commit may change all of it.
  size_t bytes() const { return bytes_ + tag_rows_ * tag_row_bytes; }

 private:
  static constexpr size_t tag_row_bytes = 32;
  struct TagChange {
    int64_t tag;
    Position position;
    bool is_added;
  };

  SQLite::Database& prepared();
  void write_tag_changes();
  void change(size_t bytes);
  void change_row(const Row& row, bool is_added);
  uint64_t hash_of_purge(const DiskPurge& purge) const;

  Timeline& timeline_;
  SQLite::Database database_;
  SQLite::Statement add_row_{prepared(), "INSERT INTO pages VALUES (?, ?)"};
  SQLite::Statement remove_row_{database_, "DELETE FROM pages WHERE place = ?"};
  SQLite::Statement rows_{database_,
                          "SELECT * FROM pages WHERE place >= ? AND place < ? ORDER BY place LIMIT ?"};
  SQLite::Statement add_tag_{database_, "INSERT INTO tags VALUES (?, ?)"};
  SQLite::Statement remove_tag_{database_, "DELETE FROM tags WHERE tag = ? AND place = ?"};
  SQLite::Statement tagged_{
      database_, "SELECT place FROM tags WHERE tag = ? AND place >= ? AND place < ? ORDER BY place LIMIT ?"};

  // Tags lie all over their table. In a sorted batch, each of its pages is changed only once.
  std::vector<TagChange> tag_changes_;
  size_t tag_rows_ = 0;
  uint64_t rows_sum_ = 0;
  uint64_t tags_sum_ = 0;
  uint64_t purges_sum_ = 0;
  std::string bookmark_;
  std::vector<DiskPurge> purges_at_start_;
  struct {
    int64_t tag = INT64_MIN;
    Position position = no_position;
    uint64_t sum = 0;
  } loaded_;
  bool is_changing_ = false;
  size_t changed_bytes_ = 0;
  size_t bytes_ = 0;
};

}  // namespace herdless::disk
