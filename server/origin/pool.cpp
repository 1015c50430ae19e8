#include "origin/pool.hpp"

namespace herdless::origin {
namespace {

constexpr size_t max_idle = 128;  // for each origin

bool is_quiet(Connection& connection) {
  connection.stream.when_readable(nullptr);
  return !connection.stream.may_have_input() ||
         connection.reader.try_fill(connection.stream, net::MessageReader::head_read_size) ==
             net::Fault::again;
}

}  // namespace

std::unique_ptr<Connection> Pool::take(uint64_t generation) {
  auto& idle = idle_[generation];
  while (!idle.empty()) {
    auto connection = std::move(idle.back());
    idle.pop_back();
    if (net::now() < connection->idle_until && is_quiet(*connection)) return connection;
  }
  return nullptr;
}

void Pool::put(std::unique_ptr<Connection> connection, Duration idle_timeout) {
  if (idle_timeout == 0s) return;
  auto& idle = idle_[connection->generation];
  if (idle.size() >= max_idle) idle.pop_front();
  connection->idle_until = net::now() + idle_timeout;
  // Keeps may_have_input() up to date.
  connection->stream.when_readable([] {});
  idle.push_back(std::move(connection));
}

Task<> Pool::run() {
  for (bool running = true; running;) {
    running = co_await net::sleep_for(loop_, 1s);
    const Time now = net::now();
    for (auto& group : idle_) {
      std::erase_if(group.second, [&](const auto& connection) { return now >= connection->idle_until; });
    }
    std::erase_if(idle_, [](const auto& group) { return group.second.empty(); });
  }
  idle_.clear();
}

}  // namespace herdless::origin
