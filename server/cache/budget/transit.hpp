#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <string_view>

namespace herdless::cache {

// Why bytes are held. No purpose can take the whole share, so bytes that are held for one purpose never keep
// another from going on.
enum class Purpose : uint8_t {
  // These bytes are in plain buffers, and the reservation is what counts them against max_memory.
  connection,  // request heads, the state of HTTP/2 streams, and other buffers of a connection
  upload,
  // These bytes are in a Body or an Entry, which counts itself. The reservation bounds how many there are.
  response,  // read from the origin and not yet sent, or kept in memory by a slow reader
  fill,
  large_fill,
  assembly,
  compression,
  tier_read,
  tier_write,
};

// Whether the caller could go on with a piece of what it asks for. Only `whole` may overdraw.
enum class Need : uint8_t { piece, whole };

class Memory;
class RoomWaiter;

// The share of max_memory for bytes that are on their way somewhere. It is thread-safe, takes a lock only
// while somebody waits, and must outlive its reservations.
class Transit {
 public:
  // A reservation may hold this much without asking, since each connection is allowed it anyway. A tier_write
  // belongs to no connection, so all its bytes are counted.
  static constexpr size_t allowance = size_t{16} << 10U;

  explicit Transit(const Memory* whole = nullptr) : whole_(whole) {}

  size_t limit() const { return limit_; }
  void set_limit(size_t limit);
  // These leave out allowances and overdrafts.
  size_t used() const;
  size_t used(Purpose purpose) const { return by_purpose_[static_cast<size_t>(purpose)]; }

 private:
  friend class Reservation;
  friend class RoomWaiter;
  static constexpr size_t purposes = static_cast<size_t>(Purpose::tier_write) + 1;
  static constexpr size_t client_accounts = 4096;

  void wake_next();
  bool is_exempt(Purpose purpose, size_t bytes) const;

  const Memory* whole_;
  std::atomic<size_t> limit_{0};
  std::atomic<bool> has_waiters_{false};
  std::mutex mutex_;  // guards waiters_
  std::list<const RoomWaiter*> waiters_;
  std::array<std::atomic<size_t>, purposes> by_purpose_{};
  std::array<std::atomic<bool>, purposes> is_overdrawn_{};
  // One account for each client and purpose, found by a hash. The few clients that collide share one.
  std::array<std::atomic<size_t>, client_accounts> accounts_{};
};

// The right to hold some bytes. One thread at a time may use it.
//
// An account may grow only if it would then hold less than the free space that is left. So a greedy client
// stops at under half of the share, and a newcomer finds room.
//
// An item that cannot be split may be larger than that, or than the whole share. Its holder asks with
// Need::whole. For each purpose, one such reservation at a time gets an overdraft of any size, which takes no
// room from the others. So of several holders that all wait to grow, one can always finish. A request must
// therefore keep all that it needs at once for one purpose in one reservation.
class Reservation {
 public:
  // This one belongs to no budget, and grants everything.
  Reservation() = default;
  // `client` is the client's address, or a fixed name for herdless's own work.
  Reservation(Transit& transit, std::string_view client, Purpose purpose);
  Reservation(Reservation&& other) noexcept;
  Reservation& operator=(Reservation&& other) noexcept;
  ~Reservation() { resize(0); }

  size_t bytes() const { return state_.bytes; }
  // Returns false, and changes nothing, if there is no room. Shrinking always succeeds. While half of
  // max_memory is free, a fill that finds no room gets true without reserving anything.
  [[nodiscard]] bool try_resize(size_t bytes, Need need = Need::piece);
  // Shrinks, or records bytes that have already arrived. The caller must bound those in another way.
  void resize(size_t bytes);

 private:
  friend class RoomWaiter;

  struct State {
    Transit* transit = nullptr;
    size_t bytes = 0;
    size_t counted = 0;  // the part of `bytes` that is in the account
    uint16_t account = 0;
    Purpose purpose = Purpose::connection;
    bool has_overdraft = false;

    size_t countable(size_t size) const;
    bool has_room_for(size_t size) const;
    std::atomic<bool>& is_overdrawn() const { return transit->is_overdrawn_[static_cast<size_t>(purpose)]; }
  };

  State state_;
};

// A place in the queue for room. The first waiter that fits is notified, and it notifies the next when it
// leaves. `notify` is called on any thread and under a lock, so it must only post.
class RoomWaiter {
 public:
  // Make it after `reservation.try_resize(bytes, need)` has failed.
  RoomWaiter(Reservation& reservation, size_t bytes, Need need, std::function<void()> notify);
  RoomWaiter(const RoomWaiter&) = delete;
  RoomWaiter& operator=(const RoomWaiter&) = delete;
  ~RoomWaiter();

  // Call this after each notification, since somebody else may have taken the room.
  [[nodiscard]] bool try_resize();

 private:
  friend class Transit;

  Reservation& reservation_;
  const Reservation::State state_;  // a copy that other threads may read
  const size_t bytes_;
  const Need need_;
  const std::function<void()> notify_;
  std::list<const RoomWaiter*>::iterator place_;
};

}  // namespace herdless::cache
