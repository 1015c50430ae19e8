#include "support/wire.hpp"

#include <netinet/tcp.h>
#include <poll.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <boost/asio/ip/tcp.hpp>
#include <chrono>
#include <sstream>
#include <thread>
#include <utility>

#include "net/socket_state.hpp"
#include "support/http2_translator.hpp"

namespace herdless::test {
namespace {

bool is_line_of(const std::string& line, const std::string& name) {
  return strncasecmp(line.c_str(), (name + ':').c_str(), name.size() + 1) == 0;
}

}  // namespace

int Message::status() const {
  return start_line.starts_with("HTTP/1.") ? std::stoi(start_line.substr(9, 3)) : 0;
}

std::string Message::target() const {
  const size_t start = start_line.find(' ') + 1;
  return start_line.substr(start, start_line.rfind(' ') - start);
}

bool Message::has(const std::string& name) const {
  return std::any_of(lines.begin(), lines.end(),
                     [&](const std::string& line) { return is_line_of(line, name); });
}

std::string Message::header(const std::string& name) const {
  std::string joined;
  for (const std::string& line : lines) {
    if (is_line_of(line, name)) joined += (joined.empty() ? "" : ", ") + line.substr(name.size() + 2);
  }
  return joined;
}

int open_socket_for(const net::Address& address) {
  return socket(net::endpoint_of(address).protocol().family(), SOCK_STREAM | SOCK_CLOEXEC, 0);
}

int bind_to(int socket, const net::Address& address) {
  const auto endpoint = net::endpoint_of(address);
  return bind(socket, endpoint.data(), endpoint.size());
}

net::Address local_end_of(int socket) {
  boost::asio::ip::tcp::endpoint endpoint;
  socklen_t size = endpoint.capacity();
  getsockname(socket, endpoint.data(), &size);
  return {endpoint.address(), endpoint.port()};
}

Wire::Wire(int socket) : socket_(socket) {
  const timeval patience{20, 0};
  const int on = 1;
  setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
  setsockopt(socket_, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
  setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
}

Wire::Wire(const net::Address& address) : Wire(open_socket_for(address)) {
  const auto endpoint = net::endpoint_of(address);
  if (connect(socket_, endpoint.data(), endpoint.size()) != 0) close();
}

Wire::Wire(Wire&& other) noexcept
    : socket_(std::exchange(other.socket_, -1)),
      buffer_(std::move(other.buffer_)),
      prefers_http2_(other.prefers_http2_),
      http2_(std::move(other.http2_)) {}

Wire::~Wire() {
  close();
}

bool Wire::send(std::string_view bytes) const {
  if (prefers_http2_) {
    prefers_http2_ = false;
    if (Http2Translator::can_say(bytes)) http2_ = std::make_unique<Http2Translator>(socket_);
  }
  if (http2_) return http2_->send(bytes);
  return ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == static_cast<ssize_t>(bytes.size());
}

bool Wire::fill() {
  if (http2_) {
    const bool has_more = http2_->receive(buffer_, std::chrono::seconds(20));
    timed_out_ = http2_->has_timed_out();
    return has_more;
  }
  std::array<char, 65536> block;
  const ssize_t size = TEMP_FAILURE_RETRY(recv(socket_, block.data(), block.size(), 0));
  clean_end_ = size == 0;
  timed_out_ = size < 0 && errno == EAGAIN;
  if (size > 0) buffer_.append(block.data(), static_cast<size_t>(size));
  return size > 0;
}

std::string Wire::read(size_t size) {
  while (buffer_.size() < size && fill()) {
  }
  std::string taken = buffer_.substr(0, size);
  buffer_.erase(0, size);
  return taken;
}

// With its line ending, which is missing only if the input ends.
std::string Wire::read_line() {
  while (buffer_.find('\n') == std::string::npos) {
    if (!fill()) return "";
  }
  return read(buffer_.find('\n') + 1);
}

Message Wire::read_head() {
  Message message;
  for (std::string line = read_line(); line != "\r\n"; line = read_line()) {
    if (line.empty()) return {};
    line.resize(line.size() - 2);
    (message.start_line.empty() ? message.start_line : message.lines.emplace_back()) = line;
  }
  return message;
}

void Wire::read_body(Message& message, bool until_close) {
  if (message.has("Transfer-Encoding")) {
    for (std::string line = read_line(); !line.empty(); line = read_line()) {
      const size_t size = std::stoul(line, nullptr, 16);
      message.body += read(size);
      if (read_line() != "\r\n") return;
      message.complete = size == 0;
      if (message.complete) return;
    }
  } else if (message.has("Content-Length")) {
    const size_t size = std::stoul(message.header("Content-Length"));
    message.body += read(size - message.body.size());
    message.complete = message.body.size() == size;
  } else {
    if (until_close) message.body += read(SIZE_MAX);
    message.complete = !until_close || clean_end_;
  }
}

Message Wire::response() {
  Message message = read_head();
  const int status = message.status();
  message.complete = status != 0 && (status < 200 || status == 204 || status == 304);
  if (status != 0 && !message.complete) read_body(message, true);
  return message;
}

void Wire::drain_until_quiet(std::chrono::milliseconds silence) {
  pollfd input{socket_, POLLIN, 0};
  while (poll(&input, 1, static_cast<int>(silence.count())) == 1 && fill()) buffer_.clear();
}

void Wire::finish_writing() const {
  shutdown(socket_, SHUT_WR);
}

void Wire::close() {
  if (socket_ >= 0) ::close(std::exchange(socket_, -1));
}

void Wire::reset() {
  const linger at_once{1, 0};
  setsockopt(socket_, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
  close();
}

std::string request_text(const std::string& target, const Lines& headers, const std::string& method) {
  std::string text = method + ' ' + target + " HTTP/1.1\r\n";
  if (!Message{"", headers, ""}.has("Host")) text += "Host: site.test\r\n";
  for (const std::string& line : headers) text += line + "\r\n";
  return text + "\r\n";
}

std::string response_text(int status, const Lines& headers, const std::string& body) {
  std::string text = "HTTP/1.1 " + std::to_string(status) + " Status\r\n";
  for (const std::string& line : headers) text += line + "\r\n";
  if (status >= 200 && status != 204 && status != 304)
    text += "Content-Length: " + std::to_string(body.size()) + "\r\n";
  return text + "\r\n" + body;
}

std::string chunk(const std::string& data) {
  std::ostringstream text;
  text << std::hex << data.size() << "\r\n" << data << "\r\n";
  return text.str();
}

std::string patterned(size_t size) {
  std::string text;
  while (text.size() < size) text += std::to_string(text.size()) + std::string(500, '.');
  text.resize(size);
  return text;
}

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
  return true;
}

}  // namespace herdless::test
