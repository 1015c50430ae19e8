#pragma once

#include "cache/object/record.hpp"
#include "tier/disk/index/timeline.hpp"

namespace herdless::disk {

// The snapshot of format 1, which release 0.1.0 wrote. Both throw SQLite::Exception.

// Also folds its write-ahead log into it, so that it can be renamed. False for a damaged file.
bool is_first_snapshot(const std::string& path);
// Visits each entry that the file's purges leave, the newest first. Gives the number of the others.
size_t read_first_snapshot(const std::string& path, const Instant& now,
                           const std::function<void(cache::Record&)>& visit);

}  // namespace herdless::disk
