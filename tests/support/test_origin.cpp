#include "support/test_origin.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <deque>
#include <stdexcept>
#include <utility>

namespace herdless::test {
namespace {

int bound_socket(const net::Address& address) {
  const int socket = open_socket_for(address);
  const int on = 1;
  setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  if (bind_to(socket, address) != 0) throw std::runtime_error("a test cannot bind to " + address.text());
  return socket;
}

}  // namespace

net::Address reserve_port(const net::Address& wanted) {
  constexpr size_t most_reserved = 64;
  static std::mutex mutex;
  static std::deque<Wire> reserved;
  const std::lock_guard lock(mutex);
  if (reserved.size() == most_reserved) reserved.pop_front();
  return local_end_of(reserved.emplace_back(bound_socket(wanted)).descriptor());
}

void Gate::close() {
  const std::lock_guard lock(mutex_);
  admitted_ = std::min(admitted_, arrived_);
}

void Gate::open() {
  const std::lock_guard lock(mutex_);
  admitted_ = SIZE_MAX;
  changed_.notify_all();
}

void Gate::admit(size_t count) {
  const std::lock_guard lock(mutex_);
  admitted_ += count;
  changed_.notify_all();
}

void Gate::pass() {
  std::unique_lock lock(mutex_);
  const size_t turn = arrived_++;
  changed_.wait(lock, [&] { return turn < admitted_; });
}

size_t Gate::waiting() const {
  const std::lock_guard lock(mutex_);
  return arrived_ - std::min(arrived_, admitted_);
}

const std::string& Render::body() {
  if (!request.complete) wire.read_body(request, false);
  return request.body;
}

void Render::reply(int status, const Lines& headers, const std::string& text) const {
  const std::string whole = response_text(status, headers, text);
  wire.send(whole.substr(0, whole.size() - (request.start_line.starts_with("HEAD") ? text.size() : 0)));
}

TestOrigin::TestOrigin(const std::string& host, uint16_t port) {
  address_ = reserve_port(net::Address::parse(host, port).value());
  listener_ = bound_socket(address_);
  if (listen(listener_, 4096) != 0)
    throw std::runtime_error("the test origin cannot listen on " + address_.text());
  acceptor_ = std::thread([this] {
    for (int socket = 0; (socket = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
      // A second descriptor, so that close_connections() never meets one that a handler has closed.
      const int spare = fcntl(socket, F_DUPFD_CLOEXEC, 0);
      const std::lock_guard lock(mutex_);
      sockets_.insert(spare);
      threads_.emplace_back([this, socket, spare] { serve(socket, spare); });
    }
  });
}

TestOrigin::~TestOrigin() {
  shutdown(listener_, SHUT_RDWR);
  acceptor_.join();
  close(listener_);
  gate.open();
  body_gate.open();
  forget();
}

void TestOrigin::forget() {
  std::unique_lock lock(mutex_);
  std::vector<std::thread> ending = std::exchange(threads_, {});
  requests_.clear();
  lock.unlock();
  close_connections();
  for (std::thread& thread : ending) thread.join();
}

void TestOrigin::serve(int socket, int spare) {
  std::unique_lock lock(mutex_, std::defer_lock);
  Wire wire(socket);
  // A test may leave a body unread for as long as it runs. close_connections() ends that wait.
  const timeval for_ever{};
  setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &for_ever, sizeof(for_ever));
  for (Message request = wire.read_head(); !request.start_line.empty(); request = wire.read_head()) {
    lock.lock();
    requests_.push_back(request);
    Render render{wire, request, requests_.size()};
    const Handler handler = handler_;
    lock.unlock();
    gate.pass();
    handler(render);
    render.body();
  }
  lock.lock();
  sockets_.erase(spare);
  close(spare);
}

void TestOrigin::handle(Handler handler) {
  const std::lock_guard lock(mutex_);
  handler_ = std::move(handler);
}

void TestOrigin::serve_pages(const Lines& headers) {
  handle([headers](Render& render) { render.page(headers); });
}

size_t TestOrigin::renders() const {
  const std::lock_guard lock(mutex_);
  return requests_.size();
}

size_t TestOrigin::connections() const {
  const std::lock_guard lock(mutex_);
  return threads_.size();
}

size_t TestOrigin::open_connections() const {
  const std::lock_guard lock(mutex_);
  return sockets_.size();
}

Message TestOrigin::request(size_t number) const {
  const std::lock_guard lock(mutex_);
  return requests_.at(number - 1);
}

void TestOrigin::close_connections() {
  const std::lock_guard lock(mutex_);
  for (const int socket : sockets_) shutdown(socket, SHUT_RDWR);
}

}  // namespace herdless::test
