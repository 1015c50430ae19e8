#pragma once

#include <nghttp2/nghttp2.h>

#include <deque>
#include <map>
#include <mutex>

#include "support/wire.hpp"

namespace herdless::test {

// HTTP/2 by prior knowledge, on a socket that someone else owns. It sends whatever fields it is given.
// Thread-safe, and no wait is longer than 20 s.
class Http2Client {
 public:
  using Fields = std::vector<std::pair<std::string, std::string>>;
  struct Stream {
    std::deque<Message> heads;  // with start lines as HTTP/1.1 has them
    std::string body;           // that has not been taken
    bool has_ended = false;
    std::optional<uint32_t> closed_with;
    std::string unsent;
    bool unsent_is_last = false;
  };

  explicit Http2Client(int socket);
  Http2Client(const Http2Client&) = delete;
  Http2Client& operator=(const Http2Client&) = delete;
  ~Http2Client() { nghttp2_session_del(session_); }

  static Fields request(const std::string& target, const Fields& more = {},
                        const std::string& method = "GET");
  int32_t open(const Fields& fields, bool has_body = false);
  // Sends them all before it reads anything.
  std::vector<int32_t> open_all(const Fields& fields, size_t count, bool has_body);
  size_t stream_limit() const {
    return nghttp2_session_get_remote_settings(session_, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
  }
  // Returns at once; the rest goes out as the window allows, during later calls.
  void send_data(int32_t id, std::string_view data, bool last);
  void reset(int32_t id);

  // The condition is asked under the lock. False if the connection ends first, or time runs out.
  bool wait_until(const std::function<bool()>& condition,
                  std::chrono::milliseconds patience = std::chrono::seconds(20));
  // A stream's window opens again only by this. Call it under the lock, or on the only thread.
  std::string take_body(int32_t id);
  Message response(int32_t id);

  std::map<int32_t, Stream> streams;
  std::vector<std::pair<int32_t, uint32_t>> goaways;  // the last stream and the code of each
  bool is_closed = false;

 private:
  void exchange_bytes();
  void take_frame(const nghttp2_frame& frame);

  int socket_;
  std::recursive_mutex mutex_;
  nghttp2_session* session_ = nullptr;
  std::string out_;
  Message head_;  // that is being read
};

}  // namespace herdless::test
