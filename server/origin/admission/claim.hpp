#pragma once

#include <string>

#include "policy/lifetime/time.hpp"

namespace herdless::origin {

enum class Lane {
  fill,  // a shared fetch
  pass,
  upload,     // a pass whose client may keep it waiting for a large body
  long_poll,  // it waits at the origin without working, and takes no slot
};

// Who asks for a slot, and what for.
struct Claim {
  Lane lane = Lane::fill;
  std::string client = {};
  size_t agent = 0;  // a hash
  std::string_view route = {};
  std::string family = {};
  size_t route_limit = 0;  // 0 for none

  size_t waiters = 1;              // none makes it background work
  bool is_known_page = false;      // someone has asked for it before
  Time urgent_from = Time::max();  // for the refresh of a busy page: once its copy is about to expire
  Time waiter_gives_up_at = Time::max();
};

}  // namespace herdless::origin
