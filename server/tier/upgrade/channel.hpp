#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "cache/budget/transit.hpp"
#include "policy/lifetime/time.hpp"

namespace herdless::upgrade {

// The next release must understand these, and docs/architecture.md has their texts. An unknown kind is
// skipped.
enum class Kind : char {
  hello = 'H',    // from the new process, with its version of this protocol
  welcome = 'W',  // with how far the fleet's log has been read
  entry = 'E',
  rendering = 'R',  // a key
  rendered = 'D',   // that key again, after its entries
  copied = 'C',
  serving = 'S',
  released = 'L',  // The old process has closed the disk or the snapshot.
  owed = 'O',      // a purge that has not reached Redis yet
  purge = 'P',     // these three go both ways
  sync = '?',
  synced = '!',
};
constexpr std::string_view protocol_version = "1";

struct Message {
  Kind kind;
  std::string text;
  cache::Reservation held = {};  // Each thread has one page on its way at most, so nobody waits for room.
};

// Both processes have the same monotonic clock.
std::string text_of(Time time);
Time take_time(std::string_view& text);

// Messages between the two processes of an upgrade. Thread-safe.
class Channel {
 public:
  // The channel breaks if the other side reads nothing for this long.
  static constexpr Duration patience = 30s;

  // Takes ownership of the socket.
  Channel(int socket, cache::Transit& transit) : socket_(socket), transit_(transit) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  // Sends the messages that are still queued.
  ~Channel();

  // Call this before listen(). It returns nothing if the other side has gone, or after `patience`.
  std::optional<Message> receive_first() const;
  // `take` runs on a thread of its own, and gets nothing when the other side has gone.
  void listen(std::function<void(std::optional<Message>)> take);

  // Never waits.
  void post(Kind kind, std::string text = {});
  // Blocks until little is left to send. Returns false if the other side has gone.
  bool wait_for_room();

 private:
  std::optional<Message> receive() const;
  void send_all();

  int socket_;
  cache::Transit& transit_;
  std::mutex mutex_;  // guards the next four
  std::deque<Message> outbox_;
  size_t outbox_bytes_ = 0;
  bool is_closing_ = false;
  bool is_broken_ = false;
  std::condition_variable changed_;
  std::thread receiver_;
  std::thread sender_{[this] { send_all(); }};
};

}  // namespace herdless::upgrade
