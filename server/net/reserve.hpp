#pragma once

#include "cache/budget/transit.hpp"
#include "net/loop.hpp"

namespace herdless::net {

// Resizes the reservation, and waits for room if there is none. Returns false, with the reservation
// unchanged, at the deadline or when the loop stops.
inline Task<bool> reserve(Loop& loop, cache::Reservation& reservation, size_t bytes, Time deadline,
                          cache::Need need = cache::Need::piece) {
  if (reservation.try_resize(bytes, need)) co_return true;
  Event room(loop);
  cache::RoomWaiter waiter(reservation, bytes, need, room.notifier());
  for (;;) {
    const Wake wake = co_await room.wait(deadline);
    if (wake != Wake::ready) co_return false;
    if (waiter.try_resize()) co_return true;
  }
}

}  // namespace herdless::net
