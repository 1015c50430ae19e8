#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace herdless::disk::sqlite {

struct Error : std::runtime_error {
  enum class Kind { damaged, in_use, other };
  Error(Kind what_kind, const std::string& message) : std::runtime_error(message), kind(what_kind) {}
  Kind kind;
};

class Statement {
 public:
  Statement(sqlite3* database, std::string_view sql);

  // Text is bound as a blob, and must stay alive until the statement has run.
  template <typename... Values>
  void run(const Values&... values) {
    int index = 0;
    (bind(++index, values), ...);
    while (next_row()) {
    }
  }

  bool next_row();
  int64_t number(int column) const;
  std::string_view bytes(int column) const;

 private:
  void bind(int index, int64_t value);
  void bind(int index, std::string_view value);

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

class Database {
 public:
  explicit Database(const std::string& path);

  Statement prepare(std::string_view sql) const { return {database_.get(), sql}; }
  void execute(std::string_view sql) const { prepare(sql).run(); }
  int64_t number(std::string_view sql) const;

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
};

}  // namespace herdless::disk::sqlite
