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

// How the tier is set up. A disk and a snapshot differ only in these values, and only Plan::of() knows which
// of the two it is.
struct Plan {
  static Plan of(const Settings& settings);

  std::string key;   // the setting, for errors
  std::string name;  // for the log
  std::string folder;
  std::string index_file;  // a path from the folder, so that an index inside it moves with it
  // The tier's size is the larger of these two.
  size_t fixed_size = 0;
  double size_per_memory = 0;  // a multiple of max_memory
  size_t largest_file = 0;     // a larger one is not kept whole in slices
  Duration save_interval{};
  bool writes_on_arrival = true;  // otherwise a page waits for the next save
  bool keeps_evicted = true;      // otherwise a page leaves the tier when it leaves memory
  bool preloads = false;          // the tier's pages are read into memory at a start
  bool keeps_bad_index = false;   // an index that cannot be read is renamed, and not deleted
  // The tier imports the pages in these files, and deletes them. Either may be empty.
  std::string snapshot_v1 = {};
  std::string snapshot_v2 = {};

  std::string index_path() const {
    return index_file.starts_with('/') ? index_file : folder + '/' + index_file;
  }
};

// Throws unless the files can be where the settings say.
void check_paths(const Settings& settings);

}  // namespace herdless::disk
