#pragma once

#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

#include "support/wire.hpp"

namespace herdless::test {

// Tests stop a server and expect refusals, or start another one on its port. A socket that is bound and does
// not listen allows both, and keeps the kernel from giving that port to a test that runs beside this one.
net::Address reserve_port(const net::Address& wanted = *net::Address::parse("127.0.0.1", 0));

// Holds threads until a test lets them through. It starts open.
class Gate {
 public:
  void close();
  void open();
  // Lets through this many of those who wait or come, first come first served, and stays closed.
  void admit(size_t count);
  void pass();
  size_t waiting() const;

 private:
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  size_t arrived_ = 0;
  size_t admitted_ = SIZE_MAX;
};

// One request, as the origin's handler sees it.
struct Render {
  Wire& wire;
  Message request;  // its body is read when the handler asks
  size_t number;    // from 1

  const std::string& body();
  void reply(int status, const Lines& headers, const std::string& text) const;
  // A 200 whose body is `render N`.
  void page(const Lines& headers = {}) const { reply(200, headers, "render " + std::to_string(number)); }
};

// A real server on loopback, with a thread for each connection. Every request stops at `gate`.
class TestOrigin {
 public:
  using Handler = std::function<void(Render&)>;

  explicit TestOrigin(const std::string& host = "127.0.0.1", uint16_t port = 0);
  ~TestOrigin();

  void handle(Handler handler);
  void serve_pages(const Lines& headers);
  const net::Address& address() const { return address_; }
  std::string url() const { return "http://" + address_.text(); }

  size_t renders() const;
  size_t connections() const;
  size_t open_connections() const;
  Message request(size_t number) const;
  Message last_request() const { return request(renders()); }
  void close_connections();
  // Closes the connections, waits for their handlers and drops all record of them. A test whose handler
  // refers to its locals ends with this.
  void forget();

  Gate gate;
  Gate body_gate;  // for handlers that pause in the middle

 private:
  void serve(int socket, int spare);

  int listener_;
  net::Address address_;
  mutable std::mutex mutex_;  // guards all below
  Handler handler_ = [](Render& render) { render.page(); };
  std::vector<Message> requests_;
  std::set<int> sockets_;
  std::vector<std::thread> threads_;
  std::thread acceptor_;
};

}  // namespace herdless::test
