#pragma once

#include "tier/fleet/lease.hpp"

namespace herdless::fleet {

// Takes a flight's page from the fleet, waits for another node's render of it, or takes the lease.
class Claim final : public tier::Claim {
 public:
  Claim(Node& node, const tier::Caller& caller, cache::Fill& fill);

  Task<> look_up() override;
  Task<bool> is_superseded() override;
  void publish() override;

 private:
  bool take_entry(const Lease::Offer& offer, const std::optional<cache::Record>& record);
  void take_failure(const Lease::Offer& offer);
  Task<> begin_waiting();

  Node& node_;
  tier::Caller caller_;
  cache::Fill& fill_;
  Lease lease_;
  policy::Variant asked_for_;
  // Where the fleet's purge log stood when the flight began to wait for another node. A render that began
  // later still does for its readers, whatever has been purged since.
  std::optional<PurgeRelay::Position> waited_from_;
};

}  // namespace herdless::fleet
