#pragma once

#include "cache/object/outline.hpp"
#include "proxy/client/visit.hpp"

namespace herdless::proxy {

// Sends what the request wants of a large file. If the origin turns out to have another version before the
// head has gone, it sends nothing and sets `visit.must_look_again`. The answer must outlive the task.
Task<net::Fault> send_sliced(Visit& visit, cache::Answer answer, cache::Outline outline,
                             std::optional<Duration> age);

// For warming. False if one could not be had, or the file would take over half of the disk.
Task<bool> fetch_all_slices(Visit& visit, const cache::Entry& file);

}  // namespace herdless::proxy
