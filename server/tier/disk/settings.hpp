#pragma once

#include <string>

#include "policy/lifetime/time.hpp"

namespace herdless::disk {

// The keys cache.disk, cache.snapshot and cache.snapshot_interval, as they were written.
struct Settings {
  std::string path;  // the folder of cache.disk, or empty
  size_t max_size{};
  std::string snapshot;  // the file of cache.snapshot, or empty
  Duration interval{};

  bool is_on() const { return !path.empty() || !snapshot.empty(); }
  bool operator==(const Settings&) const = default;
};

// How the tier is set up. A disk and a snapshot are the same tier, with different files, a different size and
// a different time to write.
struct Plan {
  static Plan of(const Settings& settings);

  std::string key;   // the setting, for errors
  std::string name;  // for the log
  std::string folder;
  std::string index_file;
  std::string index_from_folder;  // relative, if the index moves with the folder
  // 0 means that the size follows max_memory. The tier then holds the pages that memory holds, and no others.
  size_t max_size = 0;
  bool writes_on_arrival = false;  // otherwise a page waits for the next save
  Duration save_interval{};
  std::string snapshot;  // an earlier release or configuration may have left pages in this file

  bool keeps_evicted() const { return max_size > 0; }
  bool index_is_snapshot() const { return index_file == snapshot; }
};

// Throws unless the files can be where the settings say.
void check_paths(const Settings& settings);

}  // namespace herdless::disk
