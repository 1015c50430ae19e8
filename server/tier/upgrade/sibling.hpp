#pragma once

#include <random>

#include "cache/purge/purger.hpp"
#include "tier/tier.hpp"
#include "tier/upgrade/channel.hpp"

namespace herdless::upgrade {

// The other process of an upgrade, while both run. A purge may reach either one while the other still serves,
// so each sends the other all of its purges. Thread-safe.
class Sibling : public tier::Tier {
 public:
  Sibling(cache::Store& store, cache::Purger& purger) : store_(store), purger_(purger) {}

  void follow_purges(bool is_own) override;
  Task<tier::Receipt> confirm_purges(net::Loop& loop, uint64_t number) override;

 protected:
  // The other process gets every purge from this call on, once it is connected.
  void start_following();
  void connect(std::shared_ptr<Channel> channel);
  // Hands over the purges that have not reached Redis, since this process may end before Redis is back.
  void post_owed_purges();
  // Call this before destruction. Once it returns, take() is not running.
  void disconnect();
  // This runs on the channel's thread.
  virtual void take(const Message& message) = 0;

  cache::Store& store_;

 private:
  void dispatch(const Message& message);
  void post_purges();
  void take_purge(const cache::Purge& order);

  cache::Purger& purger_;
  std::atomic<bool> is_connected_{false};
  std::mutex mutex_;  // guards all below
  std::shared_ptr<Channel> channel_;
  std::optional<cache::PurgeLog::Follower> follower_;
  std::deque<std::function<void(bool)>> syncs_;  // requests to confirm, oldest first
  Random random_{std::random_device()()};
};

}  // namespace herdless::upgrade
