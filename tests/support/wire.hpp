#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "net/address.hpp"

namespace herdless::test {

using Lines = std::vector<std::string>;

// An HTTP/1 message, read by code that shares nothing with the proxy's.
struct Message {
  std::string start_line;
  Lines lines;
  std::string body;
  bool complete = false;

  int status() const;
  std::string target() const;
  bool has(const std::string& name) const;
  std::string header(const std::string& name) const;  // all of its lines, joined
  std::string outcome() const { return header("X-Cache"); }
};

// As the system calls.
int open_socket_for(const net::Address& address);
int bind_to(int socket, const net::Address& address);
net::Address local_end_of(int socket);

class Http2Translator;

// A blocking socket on which nothing waits longer than 20 s.
class Wire {
 public:
  explicit Wire(int socket);
  explicit Wire(const net::Address& address);
  Wire(Wire&& other) noexcept;
  Wire& operator=(Wire&&) = delete;
  ~Wire();

  // From the first send() on, unless that is of something that only HTTP/1 can say.
  void prefer_http2() { prefers_http2_ = true; }

  bool send(std::string_view bytes) const;
  std::string read(size_t size);  // shorter only if the input ends
  Message read_head();
  void read_body(Message& message, bool until_close);
  Message response();
  // Whether the peer closes without sending anything more.
  bool is_closed() { return read(1).empty() && !timed_out_; }

  void drain_until_quiet(std::chrono::milliseconds silence);
  void finish_writing() const;
  void close();
  void reset();
  int descriptor() const { return socket_; }

 private:
  bool fill();
  std::string read_line();

  int socket_;
  std::string buffer_;
  bool clean_end_ = false;
  bool timed_out_ = false;
  mutable bool prefers_http2_ = false;
  mutable std::unique_ptr<Http2Translator> http2_;
};

std::string request_text(const std::string& target, const Lines& headers = {},
                         const std::string& method = "GET");
std::string response_text(int status, const Lines& headers, const std::string& body);
std::string chunk(const std::string& data);
// Bytes in which any loss, repeat or swap shows.
std::string patterned(size_t size);

// Waits for something that another thread is about to make true.
bool eventually(const std::function<bool()>& condition);

}  // namespace herdless::test
