#pragma once

#include <future>
#include <map>
#include <thread>

#include "fleet/link.hpp"
#include "fleet/purge_relay.hpp"
#include "tier/tier.hpp"

namespace herdless::fleet {

// This process as a member of the fleet. A thread of its own holds the two connections, one for commands
// and one for notifications, and rejoins whenever they fail. Thread-safe.
class Node final : public tier::Tier {
 public:
  struct Counts {
    std::atomic<uint64_t> found{0};      // entries taken from Redis
    std::atomic<uint64_t> published{0};  // entries sent to it
    std::atomic<uint64_t> waits{0};      // flights that waited for another node's render
    std::atomic<uint64_t> fallbacks{0};  // flights that went on without Redis
    std::atomic<uint64_t> lost_leases{0};
  };
  using Waiters = std::multimap<std::string, std::function<void()>, std::less<>>;

  Node(Settings settings, const origin::Resolver& resolver, cache::PurgeLog& log, cache::Purger& purger,
       Clock clock);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node() override;

  // Returns after a first try at joining.
  void start();

  std::unique_ptr<tier::Claim> claim(const tier::Caller& caller, cache::Fill& fill) override;
  // A purge that Redis cannot take now is sent when it can.
  void follow_purges(bool is_own) override;
  Task<tier::Receipt> confirm_purges(net::Loop& loop, uint64_t number) override;

  const Settings& settings() const { return settings_; }
  // While it is not, nobody should wait for Redis.
  bool is_up() const { return joined_ && net::now() >= resting_until_.load(); }
  const PurgeRelay& purges() const { return purges_; }
  const std::string& channel() const { return channel_; }
  std::string new_token() { return concat(id_, '-', ++tokens_); }

  // Runs a step of the script. `done` is called on the node's thread, within the timeout.
  void run_step(const Words& keys, const Words& arguments, Link::Done done = nullptr);

  // `wake` is called when the lease ends, and when Redis is lost.
  Waiters::iterator watch(const std::string& lease, std::function<void()> wake);
  Waiters::iterator watch_purges(std::function<void()> wake) {
    return watch(purge_channel_, std::move(wake));
  }
  void unwatch(Waiters::iterator seat);

  Counts counts;

 private:
  Task<> stay_joined();
  Task<> join();
  Task<> exchange_purges();
  void take_message(const Reply& message);
  void note_error(const std::string& text);
  void wake_watchers(std::optional<std::string_view> lease);
  std::string step_command(const Words& keys, const Words& arguments) const;
  std::string exchange_command();

  const Settings settings_;
  cache::PurgeLog& log_;
  const std::shared_ptr<const net::TlsContext> tls_;
  const std::string id_;
  const std::string channel_;
  const std::string purge_channel_;
  origin::AddressBook book_;
  PurgeRelay purges_;
  std::atomic<uint64_t> tokens_{0};
  std::atomic<bool> joined_{false};
  std::atomic<Time> resting_until_{Time()};

  net::Loop loop_;  // the next five belong to it
  net::Event attention_{loop_};
  std::shared_ptr<Link> commands_;
  std::shared_ptr<Link> messages_;
  std::optional<std::promise<void>> first_try_{std::in_place};
  std::string last_failure_;

  const std::function<void()> wake_ = attention_.notifier();

  std::mutex mutex_;  // guards `watchers_`
  Waiters watchers_;
  std::thread thread_;
};

}  // namespace herdless::fleet
