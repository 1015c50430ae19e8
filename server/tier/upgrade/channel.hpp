#pragma once

#include <condition_variable>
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
  gone = 0,  // This is never sent. The channel gives it when the other side has gone.
};
constexpr std::string_view protocol_version = "1";

struct Message {
  Kind kind = Kind::gone;
  std::string text = {};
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

  // Call this before listen(). The other side counts as gone after `patience`.
  Message receive_first() const;
  // `take` runs on a thread of its own, and its last message is `gone`.
  void listen(std::function<void(const Message&)> take);

  // This never waits. The message has both texts.
  void post(Kind kind, std::string_view text = {}, std::string_view more = {});
  // Blocks until little is left to send. Returns false if the other side has gone.
  bool wait_for_room();

 private:
  Message receive() const;
  void send_all();

  int socket_;
  cache::Transit& transit_;
  std::mutex mutex_;  // guards the next four
  std::string outbox_;
  cache::Reservation unsent_{transit_, "upgrade", cache::Purpose::tier_write};  // also for what is being sent
  bool is_closing_ = false;
  bool is_broken_ = false;
  std::condition_variable changed_;
  std::thread receiver_;
  std::thread sender_{[this] { send_all(); }};
};

}  // namespace herdless::upgrade
