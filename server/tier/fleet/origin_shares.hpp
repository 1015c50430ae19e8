#pragma once

#include "origin/origin.hpp"
#include "tier/fleet/redis/router.hpp"

namespace herdless::fleet {

// Keeps this node's part of `fleet.max_concurrency` at each origin in step with its demand. A node reports
// what it holds and wants, and takes more only from what nobody holds, so the parts never add up to more than
// the whole. It belongs to the node's loop.
class OriginShares {
 public:
  using Origins = std::vector<std::shared_ptr<origin::Origin>>;

  OriginShares(const LinkContext& context, Router& router, std::string id, std::function<Origins()> origins,
               Clock clock)
      : context_(context),
        router_(router),
        id_(std::move(id)),
        origins_(std::move(origins)),
        clock_(std::move(clock)) {}

  // A node that is short of its part says so here, and the others look at theirs.
  std::string channel() const { return context_.settings.channel("shares"); }
  // Any thread may call the result.
  const std::function<void()>& waker() const { return wake_; }

  Task<> run();
  void leave();

 private:
  struct OriginShare {
    std::weak_ptr<origin::Origin> origin;
    std::string name;
    std::string id;    // The node holds its share under this id.
    size_t nodes = 0;  // The size of the fleet, as Redis last gave it.
    std::optional<Time> lost_at = {};
    Time back_at = {};
  };

  void note_origins();
  // Reports the demand and takes the new share. Returns the time until the next report.
  Task<Duration> settle(OriginShare& state);
  size_t part_without_redis(OriginShare& state, size_t share) const;
  Command step(const OriginShare& state, const Words& arguments) const;

  const LinkContext& context_;
  Router& router_;
  const std::string id_;
  const size_t limit_ = context_.settings.max_concurrency;
  std::function<Origins()> origins_;
  Clock clock_;
  std::list<OriginShare> shares_;
  size_t origins_seen_ = 0;
  net::Event attention_{context_.loop};
  const std::function<void()> wake_ = attention_.notifier();
  bool has_left_ = false;
};

}  // namespace herdless::fleet
