// The least that a server can do: one read and one canned reply, with no parsing, timers or cache.

#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <iostream>
#include <span>
#include <string_view>
#include <vector>

#include "system.hpp"

namespace bench {
namespace {

constexpr off_t sendfile_from = 32 << 10;

class Floor {
 public:
  Floor(int port, const std::string& path) {
    const std::string body = read_file(path);
    text_ = "HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n";
    size_ = std::ssize(text_) + std::ssize(body);
    if (std::ssize(body) < sendfile_from) text_ += body;
    file_ = checked(open(path.c_str(), O_RDONLY), "open");

    const sockaddr_in address = loopback(port);
    switch_on(listener_, SOL_SOCKET, SO_REUSEADDR);
    switch_on(listener_, IPPROTO_TCP, TCP_NODELAY);  // which accepted sockets inherit
    checked(bind(listener_, reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind");
    checked(listen(listener_, SOMAXCONN), "listen");
    watch(poller_, listener_, EPOLLIN, {.fd = listener_});
  }

  [[noreturn]] void run() {
    std::array<epoll_event, 256> events{};
    for (;;) {
      const int count = epoll_wait(poller_, events.data(), events.size(), -1);
      for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
        if (event.data.fd == listener_) {
          accept_one();
        } else if (!serve(event.data.fd, event.events)) {
          close(event.data.fd);
        }
      }
    }
  }

 private:
  struct Client {
    off_t unsent = 0;
    bool closing = false;
  };

  void accept_one() {
    const int socket = accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK);
    if (socket < 0) return;
    if (socket >= std::ssize(clients_)) clients_.resize(socket + 1);
    clients_[socket] = {};
    watch(poller_, socket, EPOLLIN | EPOLLOUT | EPOLLET, {.fd = socket});
  }

  // Returns whether the connection stays open. Takes each read for one whole request.
  bool serve(int socket, std::uint32_t events) {
    Client& client = clients_[socket];
    if (events & EPOLLIN) {
      const ssize_t size = recv(socket, request_.data(), request_.size(), 0);
      if (size <= 0) return false;
      client = {size_, std::string_view(request_.data(), size).ends_with("Connection: close\r\n\r\n")};
    }
    while (client.unsent > 0) {
      const ssize_t sent = send_from(socket, size_ - client.unsent);
      if (sent <= 0) return errno == EAGAIN;
      client.unsent -= sent;
    }
    return !client.closing;
  }

  ssize_t send_from(int socket, off_t offset) const {
    const off_t in_memory = std::ssize(text_);
    if (offset < in_memory) {
      return send(socket, text_.data() + offset, in_memory - offset, in_memory < size_ ? MSG_MORE : 0);
    }
    off_t in_file = offset - in_memory;
    return sendfile(socket, file_, &in_file, size_ - offset);
  }

  int poller_ = checked(epoll_create1(0), "epoll_create1");
  int listener_ = checked(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "socket");
  int file_ = -1;
  std::string text_;  // the head, and the body if it is small
  off_t size_ = 0;
  std::array<char, 4096> request_{};
  std::vector<Client> clients_;  // by descriptor
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: bench_floor PORT BODY_FILE");
  std::signal(SIGPIPE, SIG_IGN);
  bench::Floor(std::stoi(argv[1]), argv[2]).run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
