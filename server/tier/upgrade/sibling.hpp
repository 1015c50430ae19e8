#pragma once

#include <random>
#include "cache/purge/purger.hpp"
#include "tier/tier.hpp"
#include "tier/upgrade/channel.hpp"

namespace herdless::upgrade {

// The other process of an upgrade, for as long as both run. Either may be told of a purge while the other
// still serves, so each has all of the other's. Thread-safe.
class Sibling : public tier::Tier {
 public:
  Sibling(cache::Store& store, cache::Purger& purger) : store_(store), purger_(purger) {}

  void follow_purges(bool is_own) override;
  Task<tier::Receipt> confirm_purges(net::Loop& loop, uint64_t number) override;

 protected:
  // The other process gets every purge from this call on, once it is connected.
  void start_following();
  void connect(std::shared_ptr<Channel> channel);
  // The other makes them its own, since this process may end before Redis is back.
  void post_owed_purges();
  // Call it before this goes. No call of the next two is under way once it returns.
  void disconnect();
  // On the channel's thread.
  virtual void take(const Message& message) = 0;
  virtual void note_gone() = 0;

  cache::Store& store_;

 private:
  void dispatch(const std::optional<Message>& message);
  void post_purges();
  void take_purge(const cache::Purge& order);

  cache::Purger& purger_;
  std::atomic<bool> is_connected_{false};
  std::mutex mutex_;  // guards all below
  std::shared_ptr<Channel> channel_;
  std::optional<cache::PurgeLog::Follower> follower_;
  std::deque<std::function<void(bool)>> syncs_;  // that await their answers
  Random random_{std::random_device()()};
};

}  // namespace herdless::upgrade
