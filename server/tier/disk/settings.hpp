#pragma once

#include <string>

#include "policy/lifetime/time.hpp"

namespace herdless::disk {

struct Settings {
  static constexpr const char* index_name = "index.db";

  std::string path;  // of the tier's folder; empty for none
  size_t max_size{};
  std::string snapshot;  // a file; empty for none
  Duration interval{};

  bool is_on() const { return !path.empty() || !snapshot.empty(); }
  // A snapshot is a tier that holds what memory holds, and no more.
  bool is_snapshot() const { return path.empty(); }
  std::string index_file() const { return is_snapshot() ? snapshot : path + '/' + index_name; }
  std::string folder() const { return is_snapshot() ? snapshot + ".pages" : path; }
  // For messages.
  std::string name() const { return is_snapshot() ? "snapshot " + snapshot : "disk " + path; }
  Settings snapshot_alone() const { return {"", 0, snapshot, interval}; }
  bool operator==(const Settings&) const = default;
};

// Throws unless the files can be where it says.
void check_paths(const Settings& settings);

}  // namespace herdless::disk
