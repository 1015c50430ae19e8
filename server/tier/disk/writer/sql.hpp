#pragma once

#include <SQLiteCpp/SQLiteCpp.h>
#include <sqlite3.h>

#include <string_view>

namespace herdless::disk::sql {

inline SQLite::Exception damaged(const std::string& why) {
  return {why, SQLITE_CORRUPT};
}
inline bool says_damaged(const SQLite::Exception& error) {
  // Our statements are fixed, so a plain error means that the tables are not what they should be.
  const int code = error.getErrorCode();
  return code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR || code == SQLITE_CONSTRAINT;
}

inline int64_t number_of(SQLite::Database& database, const char* query) {
  return database.execAndGet(query).getInt64();
}
inline int64_t number_in(SQLite::Statement& row, int column) {
  return row.getColumn(column).getInt64();
}
// The result is valid until the statement's next step.
inline std::string_view bytes_in(SQLite::Statement& row, int column) {
  const SQLite::Column value = row.getColumn(column);
  const auto* data = static_cast<const char*>(value.getBlob());
  return {data, static_cast<size_t>(value.getBytes())};
}

inline void bind_value(SQLite::Statement& statement, int index, std::integral auto number) {
  statement.bind(index, static_cast<int64_t>(number));
}
inline void bind_value(SQLite::Statement& statement, int index, std::string_view bytes) {
  statement.bind(index, bytes.empty() ? "" : static_cast<const void*>(bytes.data()),
                 static_cast<int>(bytes.size()));
}

// Resets the statement and binds the values. It binds text as a blob.
SQLite::Statement& with(SQLite::Statement& statement, const auto&... values) {
  statement.tryReset();
  int index = 0;
  (bind_value(statement, ++index, values), ...);
  return statement;
}

}  // namespace herdless::disk::sql
