// Load for one server on loopback, with every byte of every body checked. hits/load.py drives it.
//
// It connects, prints "ready" and waits for a line. Then it runs, prints its figures as JSON, and keeps its
// connections until its input ends. So the caller can read a server's CPU clock around the requests alone.

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <csignal>
#include <iostream>
#include <map>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "connection.hpp"
#include "system.hpp"

namespace bench {
namespace {

using Arguments = std::map<std::string, std::string>;

// The clock of Python's time.monotonic.
double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

class Load {
 public:
  explicit Load(const Arguments& arguments)
      : port_(std::stoi(arguments.at("port"))),
        keys_(std::stol(arguments.at("keys"))),
        reconnect_(arguments.at("request").ends_with("Connection: close\r\n\r\n")),
        spin_(arguments.at("spin") == "1"),
        clients_(std::stoul(arguments.at("connections"))) {
    const std::string& request = arguments.at("request");
    before_key_ = request.substr(0, request.find("{}"));
    after_key_ = request.substr(before_key_.size() + 2);
    for (long digit = 0; digit < std::min(keys_, 10L); ++digit) {
      bodies_.push_back(read_file(arguments.at("bodies") + "/" + std::to_string(digit)));
    }
    if (const double exponent = std::stod(arguments.at("zipf")); exponent > 0) {
      const auto count = static_cast<size_t>(keys_);
      popular_.emplace(count, 0.5, static_cast<double>(count) + 0.5,
                       [&](double rank) { return std::pow(rank, -exponent); });
    }
    if (arguments.at("tls") == "1") tls_ = make_tls_context();
    for (Client& client : clients_) idle_.push_back(&client);
  }

  // One request on each connection, so that handshakes and first allocations are not measured.
  void warm_up() {
    ask_on_all();
    drain();
    latencies_.clear();
  }

  void ask_on_all() {
    while (!idle_.empty()) ask(any_key(), now());
  }

  void each_key_once() {
    for (long key = 0; key < keys_; ++key) {
      while (idle_.empty()) collect(patience_ms);
      ask(key, now());
    }
  }

  void closed_loop(double seconds) {
    for (const double end = now() + seconds; now() < end; collect(spin_ ? 0 : patience_ms)) ask_on_all();
  }

  // Poisson arrivals. Latency counts from when a request was due, even if no connection was free then.
  // It spins, because a sleep would end later than the latencies that it is to measure.
  void open_loop(double seconds, double rate) {
    std::exponential_distribution<double> gap(rate);
    const double start = now();
    for (double due = start; due < start + seconds; due += gap(chance_)) {
      do collect(now() < due || !idle_.empty() ? 0 : patience_ms);
      while (now() < due || idle_.empty());
      ask(any_key(), due);
    }
  }

  void drain() {
    while (idle_.size() < clients_.size()) collect(patience_ms);
  }

  void report(double started, bool with_latencies) {
    std::cout << std::fixed << R"({"requests": )" << latencies_.size() << R"(, "started": )" << started
              << R"(, "ended": )" << last_reply_ << R"(, "latencies": [)";
    for (size_t i = 0; with_latencies && i < latencies_.size(); ++i)
      std::cout << (i > 0 ? "," : "") << latencies_[i];
    std::cout << "]}" << std::endl;
  }

 private:
  static constexpr int patience_ms = 30'000;

  struct Client {
    std::optional<Connection> connection;
    double due = 0;
  };

  long any_key() {
    return popular_ ? (*popular_)(chance_) : std::uniform_int_distribution<long>(0, keys_ - 1)(chance_);
  }

  void ask(long key, double due) {
    Client& client = *idle_.back();
    idle_.pop_back();
    Connection& connection = client.connection ? *client.connection : connect(client);
    client.due = due;
    request_.assign(before_key_).append(std::to_string(key)).append(after_key_);
    connection.ask(request_, bodies_[key % 10]);
  }

  Connection& connect(Client& client) {
    Connection& connection = client.connection.emplace(port_, tls_.get());
    watch(poller_, connection.descriptor(), EPOLLIN, {.ptr = &client});
    return connection;
  }

  void collect(int timeout_ms) {
    const int count = checked(epoll_wait(poller_, events_.data(), batch, timeout_ms), "epoll_wait");
    if (count == 0 && timeout_ms > 0) throw std::runtime_error("the server stopped answering");
    for (const epoll_event& event : std::span(events_).first(count)) {
      Client& client = *static_cast<Client*>(event.data.ptr);
      if (!receive(client.connection)) continue;
      last_reply_ = now();
      latencies_.push_back(last_reply_ - client.due);
      idle_.push_back(&client);
    }
  }

  // Returns whether the request is over.
  bool receive(std::optional<Connection>& connection) const {
    if (!connection) return false;
    if (connection->receive()) return connection->answered() && !reconnect_;
    if (!reconnect_) throw std::runtime_error("the server closed a kept connection");
    // The server has closed first, so TIME_WAIT does not use up our ports.
    connection.reset();
    return true;
  }

  static constexpr int batch = 256;
  int port_;
  long keys_;
  bool reconnect_;
  bool spin_;
  std::string before_key_, after_key_, request_;
  std::vector<std::string> bodies_;  // by a key's last digit
  TlsContext tls_{nullptr, SSL_CTX_free};
  int poller_ = checked(epoll_create1(0), "epoll_create1");
  std::array<epoll_event, batch> events_{};
  std::vector<Client> clients_;
  std::vector<Client*> idle_;
  std::mt19937_64 chance_{std::random_device()()};
  std::optional<std::discrete_distribution<long>> popular_;
  std::vector<double> latencies_;
  double last_reply_ = 0;
};

void run(const Arguments& arguments) {
  const std::string& shape = arguments.at("shape");
  Load load(arguments);
  if (shape == "closed" || shape == "open") load.warm_up();
  if (shape == "herd") load.ask_on_all();
  std::cout << "ready" << std::endl;
  std::string line;
  if (!std::getline(std::cin, line)) return;

  const double started = now();
  if (shape == "fill") load.each_key_once();
  if (shape == "closed") load.closed_loop(std::stod(arguments.at("seconds")));
  if (shape == "open") load.open_loop(std::stod(arguments.at("seconds")), std::stod(arguments.at("rate")));
  load.drain();
  load.report(started, shape == "open");
  std::getline(std::cin, line);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  if (argc < 2) {
    throw std::invalid_argument(
        "usage: bench_load shape fill|closed|open|herd port N connections N tls 0|1 spin 0|1 request TEXT "
        "keys N zipf EXPONENT "
        "bodies FOLDER [seconds N] [rate N]");
  }
  std::signal(SIGPIPE, SIG_IGN);
  bench::Arguments arguments;
  for (int at = 1; at + 1 < argc; at += 2) arguments[argv[at]] = argv[at + 1];
  bench::run(arguments);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
