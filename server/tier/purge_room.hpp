#pragma once

#include "cache/purge/log.hpp"
#include "net/loop.hpp"

namespace herdless::tier {

// Waits while a follower of the purge log is far behind, but no longer than `patience`. The caller purges
// either way, since the log grows rather than lose a purge.
inline Task<> wait_for_purge_room(net::Loop& loop, cache::PurgeLog& log, const Clock& clock,
                                  Duration patience) {
  const Time deadline = net::now() + patience;
  for (bool running = true; running && !log.has_room(clock()) && net::now() < deadline;)
    running = co_await net::sleep_for(loop, 2ms);
}

}  // namespace herdless::tier
