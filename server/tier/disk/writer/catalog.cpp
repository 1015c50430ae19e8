#include "tier/disk/writer/catalog.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <boost/endian/arithmetic.hpp>

#include "policy/request/key.hpp"

namespace herdless::disk {
namespace {

constexpr size_t rows_per_load = 20'000;
constexpr size_t rows_per_visit = 1000;
constexpr size_t most_tag_changes = size_t{1} << 16U;
constexpr size_t database_page_bytes = 4096;
// Stored times are cut to this many microseconds, so that a damaged one cannot overflow.
constexpr int64_t time_span = int64_t{1} << 52U;

// Apart from its position a row has one column, since each column slows the loading. That column has these
// facts, and then the row's texts.
struct Facts {
  boost::endian::little_int64_t fetch_began;
  boost::endian::little_int64_t worthless_from;
  boost::endian::little_uint32_t variant;
  boost::endian::little_uint32_t size;
  boost::endian::little_uint32_t softened_at;
  boost::endian::little_uint32_t key_size;
  boost::endian::little_uint32_t tags_size;
  uint8_t vary;
  int8_t cost_score;
  int8_t hit_score;
  uint8_t has_forms;
};
static_assert(sizeof(Facts) == 40);

std::string packed(const Row& row) {
  const CopyInfo& info = row.info;
  const Facts facts{row.fetch_began,
                    row.worthless_from,
                    info.variant,
                    info.size,
                    info.softened_at,
                    static_cast<uint32_t>(row.key.size()),
                    static_cast<uint32_t>(row.tags.size()),
                    info.vary,
                    info.cost_score,
                    info.hit_score,
                    info.has_forms};
  return concat(std::string_view(reinterpret_cast<const char*>(&facts), sizeof(facts)), row.key, row.tags,
                row.type);
}

// A row's parts. They point into the statement's current row.
struct Unpacked {
  explicit Unpacked(SQLite::Statement& row)
      : position(static_cast<Position>(sql::number_in(row, 0))), bytes(sql::bytes_in(row, 1)), type(bytes) {
    type.remove_prefix(type.copy(reinterpret_cast<char*>(&facts), sizeof(facts)));
    type.remove_prefix((key = type.substr(0, facts.key_size)).size());
    type.remove_prefix((tags = type.substr(0, facts.tags_size)).size());
  }
  CopyInfo info() const {
    return {hash_of(key), position,         facts.variant,   facts.size,          facts.softened_at,
            facts.vary,   facts.cost_score, facts.hit_score, facts.has_forms != 0};
  }

  Position position;
  Facts facts{};
  std::string_view bytes, key, tags, type;
};

uint64_t hash_of_tag_row(uint64_t tag, Position position) {
  return hash_of("tag", tag ^ hash_of("place", position));
}

std::vector<uint64_t> tag_hashes_of(const Row& row) {
  std::vector<uint64_t> hashes;
  const std::string tags = cache::normal_text(cache::Purge::Scope::tag, row.tags);
  for (std::string_view rest = tags; !rest.empty();) hashes.push_back(hash_of(http::take_until(rest, ' ')));
  if (const std::string normal = policy::normal_form(row.key); normal != row.key)
    hashes.push_back(hash_of(normal));
  std::ranges::sort(hashes);
  hashes.erase(std::unique(hashes.begin(), hashes.end()), hashes.end());
  return hashes;
}

// SQLite would create the file readable by all users.
const std::string& created(const std::string& path) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file >= 0) close(file);
  return path;
}

void require_sum(uint64_t found, uint64_t written) {
  if (found != written) throw sql::damaged("its index fails its checksum");
}

}  // namespace

Catalog::Catalog(const std::string& path, Timeline& timeline)
    : timeline_(timeline), database_(created(path), SQLite::OPEN_READWRITE | SQLite::OPEN_NOMUTEX) {
  const Instant now = timeline_.clocks();
  int64_t own_time = now.wall_microseconds();
  uint64_t rest_sum = 0;
  for (SQLite::Statement row(database_, "SELECT * FROM summary"); row.executeStep();) {
    const auto number = [&](int column) { return static_cast<uint64_t>(sql::number_in(row, column)); };
    bookmark_ = sql::bytes_in(row, 3);
    rows_sum_ = number(4);
    tags_sum_ = number(5);
    rest_sum = number(6) - hash_of(concat(number(1), ' ', number(2), ' ', bookmark_));
    const auto wall_now = static_cast<uint64_t>(own_time);
    own_time = static_cast<int64_t>((number(1) + wall_now - std::min(number(2), wall_now)) % time_span);
  }
  timeline_.set(now.steady, own_time);

  for (SQLite::Statement row(database_, "SELECT * FROM purges ORDER BY id"); row.executeStep();) {
    const auto number = [&](int column) { return sql::number_in(row, column); };
    const auto time = [&](int column) {
      return number(column) == INT64_MAX ? Time::max() : timeline_.time_of(number(column) % time_span);
    };
    cache::Purge order{static_cast<cache::Purge::Scope>(number(2)), std::string(sql::bytes_in(row, 3)),
                       number(4) != 0, time(6)};
    purges_at_start_.push_back({number(0), static_cast<Position>(number(1)), std::move(order), time(5)});
    purges_sum_ += hash_of_purge(purges_at_start_.back());
  }
  require_sum(purges_sum_, rest_sum);
}

SQLite::Database& Catalog::prepared() {
  database_.exec("PRAGMA locking_mode = EXCLUSIVE");
  if (sql::number_of(database_, "SELECT count(*) FROM sqlite_schema") == 0) {
    database_.exec(concat(
        "PRAGMA auto_vacuum = FULL; BEGIN; PRAGMA application_id = ", application_id,
        "; PRAGMA user_version = ", format_version, ";",
        "CREATE TABLE pages (place INTEGER PRIMARY KEY, row BLOB) WITHOUT ROWID;"
        "CREATE TABLE tags (tag INTEGER, place INTEGER, PRIMARY KEY (tag, place)) WITHOUT ROWID;"
        "CREATE TABLE purges (id INTEGER PRIMARY KEY, before INTEGER, scope INTEGER, text BLOB, soft INTEGER,"
        " at INTEGER, spare_from INTEGER) WITHOUT ROWID;"
        "CREATE TABLE summary (only INTEGER PRIMARY KEY, own_time INTEGER, wall_time INTEGER, bookmark BLOB,"
        " pages_sum INTEGER, tags_sum INTEGER, rest_sum INTEGER); COMMIT"));
  }
  if (sql::number_of(database_, "PRAGMA application_id") != application_id &&
      !database_.tableExists("summary"))
    throw ForeignFile(concat(database_.getFilename(), " is another program's"));
  if (const int64_t version = sql::number_of(database_, "PRAGMA user_version"); version != format_version) {
    throw sql::damaged(
        concat("it is of the newer format ", version, ", and this release reads ", format_version));
  }
  // Debian's build would write each deleted row once more.
  database_.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF");
  return database_;
}

bool Catalog::load_rows(const std::function<void(const CopyInfo&, int64_t)>& take) {
  size_t count = 0;
  for (sql::with(rows_, loaded_.position + 1, INT64_MAX, rows_per_load); rows_.executeStep(); ++count) {
    const Unpacked row(rows_);
    if (row.position <= loaded_.position) throw sql::damaged("its index is out of order");
    loaded_.position = row.position;
    loaded_.sum += hash_of(row.bytes, row.position);
    take(row.info(), row.facts.worthless_from);
  }
  if (count == rows_per_load) return false;
  require_sum(std::exchange(loaded_, {}).sum, rows_sum_);
  return true;
}

bool Catalog::check_tags() {
  SQLite::Statement rows(database_,
                         "SELECT * FROM tags WHERE (tag, place) > (?, ?) ORDER BY tag, place LIMIT ?");
  size_t count = 0;
  for (sql::with(rows, loaded_.tag, loaded_.position, rows_per_load); rows.executeStep(); ++count) {
    const std::pair next(sql::number_in(rows, 0), static_cast<Position>(sql::number_in(rows, 1)));
    if (next <= std::pair(loaded_.tag, loaded_.position)) throw sql::damaged("its index is out of order");
    std::tie(loaded_.tag, loaded_.position) = next;
    ++tag_rows_;
    loaded_.sum += hash_of_tag_row(static_cast<uint64_t>(loaded_.tag), loaded_.position);
  }
  if (count == rows_per_load) return false;
  require_sum(loaded_.sum, tags_sum_);
  return true;
}

void Catalog::change_row(const Row& row, bool is_added) {
  const Position position = row.info.position;
  const std::vector<uint64_t> tags = tag_hashes_of(row);
  // New rows lie together, but each deletion may change a page of its own.
  change(2 * (sizeof(Facts) + row.key.size() + row.tags.size() + row.type.size()) +
         (is_added ? tags.size() * tag_row_bytes : database_page_bytes));
  const uint64_t sign = is_added ? 1 : UINT64_MAX;
  const std::string bytes = packed(row);
  (is_added ? sql::with(add_row_, position, bytes) : sql::with(remove_row_, position)).exec();
  rows_sum_ += sign * hash_of(bytes, position);
  for (const uint64_t tag : tags) {
    tag_changes_.push_back({static_cast<int64_t>(tag), position, is_added});
    tags_sum_ += sign * hash_of_tag_row(tag, position);
  }
  tag_rows_ += sign * tags.size();
  if (tag_changes_.size() >= most_tag_changes) write_tag_changes();
}

void Catalog::write_tag_changes() {
  std::ranges::stable_sort(tag_changes_, {}, &TagChange::tag);
  for (const auto& [tag, position, is_added] : std::exchange(tag_changes_, {}))
    sql::with(is_added ? add_tag_ : remove_tag_, tag, position).exec();
}

std::optional<Row> Catalog::find(Position position) {
  std::vector<Row> found = rows(position, position + 1, 1);
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

std::vector<Row> Catalog::rows(Position from, Position before, size_t most) {
  std::vector<Row> found;
  for (sql::with(rows_, from, before, most); rows_.executeStep();) {
    const Unpacked row(rows_);
    found.push_back({row.info(), row.facts.fetch_began, row.facts.worthless_from, std::string(row.key),
                     std::string(row.tags), std::string(row.type)});
  }
  return found;
}

void Catalog::for_each(Position from, Position before, const std::function<void(const Row&)>& visit) {
  for (std::vector<Row> batch; !(batch = rows(from, before, rows_per_visit)).empty();) {
    from = batch.back().info.position + 1;
    std::ranges::for_each(batch, visit);
  }
}

std::vector<Position> Catalog::tagged(std::string_view tag, Position from, Position before, size_t most) {
  write_tag_changes();
  std::vector<Position> positions;
  for (sql::with(tagged_, hash_of(tag), from, before, most); tagged_.executeStep();)
    positions.push_back(static_cast<Position>(sql::number_in(tagged_, 0)));
  return positions;
}

uint64_t Catalog::hash_of_purge(const DiskPurge& purge) const {
  const cache::Purge& order = purge.order;
  return hash_of(concat(purge.id, ' ', purge.before, ' ', static_cast<int>(order.scope),
                        order.soft ? " 1 " : " 0 ", timeline_.own_time_of(purge.at), ' ',
                        timeline_.own_time_of(order.spare_from), ' ', order.text));
}

void Catalog::add(const DiskPurge& purge) {
  const cache::Purge& order = purge.order;
  change(2 * order.text.size() + 64);
  SQLite::Statement insert(database_, "INSERT INTO purges VALUES (?, ?, ?, ?, ?, ?, ?)");
  sql::with(insert, purge.id, purge.before, static_cast<int>(order.scope), order.text, order.soft,
            timeline_.own_time_of(purge.at), timeline_.own_time_of(order.spare_from))
      .exec();
  purges_sum_ += hash_of_purge(purge);
}

void Catalog::remove(const DiskPurge& purge) {
  change(2 * purge.order.text.size() + 64);
  SQLite::Statement erase(database_, "DELETE FROM purges WHERE id = ?");
  sql::with(erase, purge.id).exec();
  purges_sum_ -= hash_of_purge(purge);
}

void Catalog::change(size_t bytes) {
  if (!std::exchange(is_changing_, true)) database_.exec("BEGIN");
  changed_bytes_ += bytes;
}

void Catalog::commit() {
  if (!is_changing_) return;
  write_tag_changes();
  const Instant now = timeline_.clocks();
  const int64_t own_time = timeline_.own_time_of(now.steady);
  const uint64_t rest = hash_of(concat(own_time, ' ', now.wall_microseconds(), ' ', bookmark_));
  SQLite::Statement summary(database_, "REPLACE INTO summary VALUES (1, ?, ?, ?, ?, ?, ?)");
  sql::with(summary, own_time, now.wall_microseconds(), bookmark_, rows_sum_, tags_sum_, purges_sum_ + rest)
      .exec();
  // SQLite drops a damaged write-ahead log silently, so no change is left in it.
  database_.exec("COMMIT; PRAGMA wal_checkpoint(TRUNCATE)");
  is_changing_ = false;
  changed_bytes_ = 0;
  bytes_ = static_cast<size_t>(sql::number_of(database_, "PRAGMA page_count")) * database_page_bytes;
}

}  // namespace herdless::disk
