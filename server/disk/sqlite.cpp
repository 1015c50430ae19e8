#include "disk/sqlite.hpp"

#include <sqlite3.h>

namespace herdless::disk::sqlite {
namespace {

void check(int code) {
  if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return;
  // Our statements are fixed, so a plain error means that the tables are not what they should be.
  const bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR;
  throw Error(damaged               ? Error::Kind::damaged
              : code == SQLITE_BUSY ? Error::Kind::in_use
                                    : Error::Kind::other,
              sqlite3_errstr(code));
}

}  // namespace

Statement::Statement(sqlite3* database, std::string_view sql) : statement_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* prepared = nullptr;
  check(sqlite3_prepare_v2(database, sql.data(), static_cast<int>(sql.size()), &prepared, nullptr));
  statement_.reset(prepared);
}

bool Statement::next_row() {
  const int code = sqlite3_step(statement_.get());
  if (code != SQLITE_ROW) sqlite3_reset(statement_.get());
  check(code);
  return code == SQLITE_ROW;
}

int64_t Statement::number(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

std::string_view Statement::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return {data, static_cast<size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

void Statement::bind(int index, int64_t value) {
  check(sqlite3_bind_int64(statement_.get(), index, value));
}

void Statement::bind(int index, std::string_view value) {
  check(sqlite3_bind_blob64(statement_.get(), index, value.data(), value.size(), SQLITE_STATIC));
}

Database::Database(const std::string& path) : database_(nullptr, sqlite3_close_v2) {
  sqlite3* opened = nullptr;
  const int code = sqlite3_open_v2(path.c_str(), &opened, SQLITE_OPEN_READWRITE, nullptr);
  database_.reset(opened);
  check(code);
}

int64_t Database::number(std::string_view sql) const {
  Statement statement = prepare(sql);
  return statement.next_row() ? statement.number(0) : 0;
}

}  // namespace herdless::disk::sqlite
