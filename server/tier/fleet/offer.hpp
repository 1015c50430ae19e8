#pragma once

#include "tier/fleet/purge_relay.hpp"

namespace herdless::fleet {

// What a flight knows about an entry that Redis offers it.
struct OfferedEntry {
  policy::Freshness times;
  cache::Overtaken overtaken = cache::Overtaken::no;
  bool is_newer = true;              // than this node's own copy, if it has one
  bool was_awaited = false;          // The flight has waited for another node's render.
  bool began_after_waiting = false;  // That render began after every purge that the flight's readers know of.

  enum class Use { answer, serve_stale, keep_for_failure, ignore };
  Use use(bool is_background, Time now) const {
    const bool is_purged = overtaken == cache::Overtaken::hard;
    if (was_awaited ? !is_purged || began_after_waiting
                    : overtaken == cache::Overtaken::no && is_newer && times.is_fresh(now))
      return Use::answer;
    if (is_purged || !is_newer) return Use::ignore;
    if (!is_background && times_left(now).serves_while_revalidating(now)) return Use::serve_stale;
    return times_left(now).serves_on_error(now) ? Use::keep_for_failure : Use::ignore;
  }
  policy::Freshness times_left(Time now) const {
    return cache::PurgeEffect{overtaken, now}.applied_to(times).value_or(times);
  }
};

}  // namespace herdless::fleet
