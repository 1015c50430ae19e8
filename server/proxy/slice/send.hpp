#pragma once

#include "cache/object/outline.hpp"
#include "proxy/client/visit.hpp"

namespace herdless::proxy {

// For warming. False if one could not be had, or the file would take over half of the disk.
Task<bool> fetch_all_slices(Visit& visit, const cache::Entry& file);

}  // namespace herdless::proxy
