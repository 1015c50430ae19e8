#include "origin/address_book.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "http/text/text.hpp"
#include "observe/log.hpp"

namespace herdless::origin {
namespace {

constexpr Duration shortest_interval = 250ms;

// A generation is unique across books, so that it also tells one origin's connections from another's.
std::atomic<uint64_t> last_generation{0};

}  // namespace

struct AddressBook::State {
  void take(const std::vector<net::Address>& found) {
    const auto is_withdrawn = [&](const net::Address& address) {
      return std::ranges::count(found, address) == 0;
    };
    // The order is kept, since it records which addresses answer.
    if (std::erase_if(known, is_withdrawn) > 0) generation = ++last_generation;
    for (const net::Address& address : found) {
      if (std::ranges::count(known, address) == 0) known.push_back(address);
    }
  }

  void follow(const Endpoint& endpoint, const Resolver& resolver) {
    for (;;) {
      const std::vector<net::Address> found = resolver.resolve(endpoint.host, endpoint.port);
      std::unique_lock lock(mutex);
      if (stopping) return;
      if (found.empty()) {
        observe::log_warning("resolve", concat("the name of origin ", endpoint.url, " does not resolve"));
      } else {
        take(found);
      }
      for (const auto& wake : waiters) wake();
      wanted = false;
      changed.wait_for(lock, std::min(shortest_interval, resolver.interval), [&] { return stopping; });
      changed.wait_for(lock, resolver.interval, [&] { return stopping || wanted; });
      if (stopping) return;
    }
  }

  std::atomic<uint64_t> generation{++last_generation};
  std::mutex mutex;  // guards all below
  std::condition_variable changed;
  std::vector<net::Address> known;
  std::list<std::function<void()>> waiters;
  bool wanted = false;
  bool stopping = false;
};

AddressBook::AddressBook(const Endpoint& endpoint, const Resolver& resolver)
    : state_(std::make_shared<State>()) {
  const std::string& host = endpoint.host;
  const auto literal =
      host.starts_with('/') ? net::Address::of_unix_socket(host) : net::Address::parse(host, endpoint.port);
  if (literal) {
    state_->known.push_back(*literal);
  } else {
    // The thread is detached, since a lookup cannot be interrupted and must not hold up a shutdown.
    std::thread([state = state_, endpoint, resolver] { state->follow(endpoint, resolver); }).detach();
  }
}

AddressBook::~AddressBook() {
  const std::lock_guard lock(state_->mutex);
  state_->stopping = true;
  state_->changed.notify_one();
}

Task<std::vector<net::Address>> AddressBook::addresses(net::Loop& loop, Time deadline) {
  std::unique_lock lock(state_->mutex);
  if (state_->known.empty()) {
    net::Event looked_up(loop);
    const auto waiter = state_->waiters.insert(state_->waiters.end(), looked_up.notifier());
    state_->wanted = true;
    state_->changed.notify_one();
    lock.unlock();
    co_await looked_up.wait(deadline);
    lock.lock();
    state_->waiters.erase(waiter);
  }
  co_return state_->known;
}

uint64_t AddressBook::generation() const {
  return state_->generation.load();
}

void AddressBook::report_unreachable(const net::Address& address) {
  const std::lock_guard lock(state_->mutex);
  std::stable_partition(state_->known.begin(), state_->known.end(),
                        [&](const net::Address& other) { return other != address; });
  state_->wanted = true;
  state_->changed.notify_one();
}

}  // namespace herdless::origin
