#pragma once

#include <map>

#include "tier/fleet/redis/locator.hpp"
#include "tier/fleet/redis/shard.hpp"

namespace herdless::fleet {

// Makes a task that can be spawned from one that has a result.
template <typename Result>
Task<> send_result(Task<Result> work, std::function<void(Result)> done = {}) {
  Result result = co_await work;
  if (done) done(std::move(result));
}

// Takes each command to the master that has its slot, through failovers and migrations. One server is a
// cluster of one. It belongs to the node's loop, except where noted.
class Router {
 public:
  // `changed` is called when a slot has become usable or unusable, or a master has come or gone.
  Router(const LinkContext& context, std::function<void()> changed)
      : context_(context), changed_(std::move(changed)) {}

  Task<> run();
  // Fails at once if that master is not connected.
  Task<Reply> call(Command command);

  // Any thread may call these two.
  bool is_usable(size_t slot) const { return usable_[slot].load(std::memory_order_relaxed); }
  // This stays false for a while after a server has been full, so that an alert holds.
  bool is_healthy() const { return net::now() >= healthy_from_.load(); }

  bool has_been_tried() const { return has_been_tried_; }
  // Returns the slot's shard if it is connected, or else any connected shard.
  std::shared_ptr<Shard> connected_shard(size_t preferred_slot) const;
  // The result is null if the slot has no master.
  Shard* owner_of(size_t slot) const { return owners_[slot]; }

 private:
  Shard& shard_at(const origin::Endpoint& endpoint);
  void take_ranges(const std::vector<Locator::Range>& ranges);
  void review();
  void report(const std::string& trouble);
  // Reads the address in a MOVED or an ASK.
  Shard& shard_named_in(std::string_view redirection, Shard& source);

  const LinkContext& context_;
  std::function<void()> changed_;
  Locator locator_{context_};
  net::Event attention_{context_.loop};
  std::map<std::string, std::shared_ptr<Shard>> shards_;
  std::vector<Shard*> owners_ = std::vector<Shard*>(slot_count);
  std::vector<std::atomic<bool>> usable_ = std::vector<std::atomic<bool>>(slot_count);
  std::atomic<Time> healthy_from_{net::never};
  std::vector<std::pair<const Shard*, bool>> states_;  // whether each was connected at the last review
  Time refused_at_ = Time::min();
  bool has_been_tried_ = false;
  std::string trouble_;
  Time logged_at_;
  std::optional<std::string> logged_;
};

}  // namespace herdless::fleet
