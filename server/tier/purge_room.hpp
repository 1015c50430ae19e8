#pragma once

#include "cache/purge/log.hpp"
#include "net/loop.hpp"

namespace herdless::tier {

// Waits while a follower of the purge log is far behind, but no longer than `patience`. The caller purges
// either way, since the log grows rather than lose a purge.
inline Task<> wait_for_purge_room(net::Loop& loop, cache::PurgeLog& log, const Clock& clock,
                                  Duration patience) {
  const Time deadline = net::now() + patience;
  net::Event room(loop);
  for (net::Wake wake = net::Wake::ready;
       wake == net::Wake::ready && !log.has_room(clock(), room.notifier());)
    wake = co_await room.wait(deadline);
}

}  // namespace herdless::tier
