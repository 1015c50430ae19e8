#pragma once

#include "support/http2_client.hpp"

namespace herdless::test {

// Lets a test write and read HTTP/1.1 text while HTTP/2 goes over the socket. Each request is a stream, and a
// stream that is reset reads as the end of the connection.
class Http2Translator {
 public:
  explicit Http2Translator(int socket) : client_(socket) {}

  // Whether the text begins with a whole head that HTTP/2 has words for.
  static bool can_say(std::string_view text);

  bool send(std::string_view text);
  // Appends what has come. False at the end, and after `patience`.
  bool receive(std::string& text, std::chrono::milliseconds patience);
  bool has_timed_out() const { return has_timed_out_; }

 private:
  bool send_head();
  bool send_body();
  void translate(std::string& text);

  Http2Client client_;

  std::string unsent_;
  int32_t uploading_ = 0;
  std::optional<size_t> upload_left_;  // empty if it is chunked

  int32_t reading_ = 1;
  bool is_chunked_ = false;
  bool has_ended_ = false;
  bool has_timed_out_ = false;
};

}  // namespace herdless::test
