#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "policy/lifetime/time.hpp"

namespace herdless::upgrade {

// Later releases must understand these; docs/architecture.md has their texts. One that is unknown is skipped.
enum class Kind : char {
  hello = 'H',    // from the new process, with its version of this protocol
  welcome = 'W',  // with how far the fleet's log has been read
  entry = 'E',
  rendering = 'R',  // a key
  rendered = 'D',   // that key again, after its entries
  copied = 'C',
  serving = 'S',
  released = 'L',  // the disk or the snapshot
  owed = 'O',      // a purge that the fleet has yet to hear of
  purge = 'P',     // these three go both ways
  sync = '?',
  synced = '!',
};
constexpr std::string_view protocol_version = "1";

struct Message {
  Kind kind;
  std::string text;
};

// Both processes have the same monotonic clock.
std::string text_of(Time time);
Time take_time(std::string_view& text);

// Messages between the two processes of an upgrade. Thread-safe.
class Channel {
 public:
  // Either side is given up if it takes no byte for this long.
  static constexpr Duration patience = 30s;

  // Owns the socket.
  explicit Channel(int socket);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  // Sends what is left.
  ~Channel();

  // Before listen(). Nothing at the end, or after `patience`.
  std::optional<Message> receive_first() const;
  // `take` runs on a thread of its own, and gets nothing at the end.
  void listen(std::function<void(std::optional<Message>)> take);

  // Never waits.
  void post(Kind kind, std::string text = {});
  // Until little is left to send. False if the other side has gone.
  bool wait_for_room();

 private:
  std::optional<Message> receive() const;
  void send_all();

  int socket_;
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
