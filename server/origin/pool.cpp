#include "origin/pool.hpp"

namespace herdless::origin {
namespace {

constexpr size_t max_idle = 128;  // for each origin
constexpr size_t kept_buffers = 8;
constexpr size_t max_closing = 128;
constexpr Duration time_to_close = 1s;

bool is_quiet(Connection& connection, bool must_be_sure) {
  connection.stream.when_readable(nullptr);
  if (!must_be_sure && !connection.stream.may_have_input()) return true;
  return connection.reader.try_fill(connection.stream, net::MessageReader::head_read_size) ==
         net::Fault::again;
}

}  // namespace

std::unique_ptr<Connection> Pool::take(uint64_t generation, bool must_be_sure) {
  auto& idle = idle_[generation];
  while (!idle.empty()) {
    auto connection = std::move(idle.back());
    idle.pop_back();
    if (net::now() < connection->idle_until && is_quiet(*connection, must_be_sure)) return connection;
  }
  return nullptr;
}

void Pool::put(std::unique_ptr<Connection> connection, Duration idle_timeout) {
  if (idle_timeout == 0s) return connection->stream.reset_on_close();
  auto& idle = idle_[connection->generation];
  if (idle.size() >= max_idle) {
    idle.front()->stream.reset_on_close();
    idle.pop_front();
  }
  connection->idle_until = net::now() + idle_timeout;
  // This keeps may_have_input() up to date, and later serves as the wait for the next answer.
  connection->stream.when_readable([] {}, false);
  idle.push_back(std::move(connection));
  if (idle.size() <= kept_buffers) return;
  // An idle connection has no reservation, so only the few that will be used next keep a large buffer.
  net::MessageReader& reader = idle[idle.size() - 1 - kept_buffers]->reader;
  if (reader.capacity() > net::MessageReader::body_read_size / 4) reader = {};
}

Task<> Pool::close_after_origin(std::unique_ptr<Connection> connection) {
  if (closing_ >= max_closing) co_return;
  ++closing_;
  const Time deadline = net::now() + time_to_close;
  std::array<char, 1> byte;
  for (net::Wake wake = net::Wake::ready;
       wake == net::Wake::ready && connection->stream.try_read(byte).fault == net::Fault::again;)
    wake = co_await connection->stream.readable(deadline);
  --closing_;
}

Task<> Pool::run() {
  for (bool running = true; running;) {
    running = co_await net::sleep_for(loop_, 1s);
    const Time now = net::now();
    for (auto& group : idle_)
      std::erase_if(group.second, [&](const auto& connection) { return now >= connection->idle_until; });
    std::erase_if(idle_, [](const auto& group) { return group.second.empty(); });
  }
  idle_.clear();
}

}  // namespace herdless::origin
