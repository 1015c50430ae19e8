#pragma once

#include <string>

#include "policy/lifetime/time.hpp"

namespace herdless::origin {

enum class Lane {
  fill,  // A shared fetch.
  pass,
  upload,     // A pass with a large body, which its client may send slowly.
  long_poll,  // It waits at the origin without working, so it takes no slot.
  observed,   // In observe mode a request takes no slot, but its time is recorded.
};

// Who asks for a slot, and what for.
struct SlotRequest {
  Lane lane = Lane::fill;
  std::string client = {};
  size_t agent = 0;  // A hash of the User-Agent.
  std::string_view route = {};
  std::string family = {};
  size_t route_limit = 0;  // Zero means no limit.

  size_t waiters = 1;              // Zero means background work.
  bool is_known_page = false;      // Someone has asked for the page before.
  Time urgent_from = Time::max();  // When the copy of a busy page is about to expire.
  Time waiter_gives_up_at = Time::max();
  std::string_view agent_name = {};  // The User-Agent. It is read only while the ticket is being made.
};

}  // namespace herdless::origin
