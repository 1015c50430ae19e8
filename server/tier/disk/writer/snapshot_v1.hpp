#pragma once

#include "cache/object/record.hpp"
#include "tier/disk/index/timeline.hpp"

namespace herdless::disk {

// The snapshot of format 1, which release 0.1.0 wrote. Both throw SQLite::Exception.

// This also folds the write-ahead log into the file, so that it can be renamed. A damaged file gives false.
bool is_snapshot_v1(const std::string& path);
// Visits each entry that the file's purges leave, the newest first. Gives the number of the others.
size_t read_snapshot_v1(const std::string& path, const Instant& now,
                        const std::function<void(cache::Record&)>& visit);

}  // namespace herdless::disk
