#pragma once

#include <map>

#include "tier/fleet/redis/script.hpp"
#include "tier/fleet/redis/shard.hpp"
#include "tier/fleet/redis/slots.hpp"

namespace herdless::fleet {

struct Command {
  // `script` must last for ever.
  static Command step(const Script& script, const Words& keys, const Words& arguments) {
    return {script.command(keys, arguments), slot_of(keys.front()), &script};
  }
  // The second word must be the key.
  static Command plain(const Words& words, Shard::Lane lane = Shard::Lane::quick) {
    return {encode_command(words), slot_of(words[1]), nullptr, lane};
  }

  std::string text;
  size_t slot = 0;
  const Script* script = nullptr;
  Shard::Lane lane = Shard::Lane::quick;
};

// Takes each command to the master that has its slot, through failovers and migrations. One server is a
// cluster of one. It belongs to the node's loop, except where noted.
class Router {
 public:
  // `changed` is called when a slot has become usable or unusable, or a master has come or gone.
  Router(const Dialler& dialler, std::function<void()> changed)
      : dialler_(dialler), changed_(std::move(changed)) {}

  Task<> run();
  // Fails at once if that master is not connected.
  Task<Reply> call(Command command);
  Task<> send(Command command, Link::Done done = nullptr);

  // Any thread may call these two.
  bool is_usable(size_t slot) const { return usable_[slot].load(std::memory_order_relaxed); }
  // This stays false for a while after a server has been full, so that an alert holds.
  bool is_healthy() const { return net::now() >= healthy_from_.load(); }

  bool has_been_tried() const { return has_been_tried_; }
  // Returns the slot's shard if it is connected, or else any connected shard.
  std::shared_ptr<Shard> connected_shard(size_t preferred_slot) const;
  const Shard* connected_owner(size_t slot) const {
    return owners_[slot] != nullptr && owners_[slot]->is_connected() ? owners_[slot] : nullptr;
  }
  std::shared_ptr<Shard> owner_of(size_t slot) const {
    return owners_[slot] != nullptr ? shards_.at(owners_[slot]->address().endpoint.url) : nullptr;
  }
  bool has(const Shard& shard) const;

 private:
  Shard& shard_at(const origin::Endpoint& endpoint);
  void take_ranges(const std::vector<Locator::Range>& ranges);
  void review();
  void report(const std::string& trouble);
  // Reads the address in a MOVED or an ASK.
  std::shared_ptr<Shard> shard_named_in(std::string_view redirection, Shard& source);

  const Dialler& dialler_;
  std::function<void()> changed_;
  Locator locator_{dialler_};
  net::Event attention_{dialler_.loop};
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
