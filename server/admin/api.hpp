#pragma once

#include "admin/figures.hpp"
#include "advice/surveyor.hpp"
#include "config/config.hpp"
#include "net/exchange.hpp"
#include "proxy/worker.hpp"
#include "tier/fleet/node.hpp"

namespace herdless::admin {

enum class Condition { serving, leaving, stuck };

// What the API needs of the rest of the process. It is called on the admin thread.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual proxy::Worker& admin_worker() = 0;
  // Returns null outside a fleet.
  virtual fleet::Node* fleet() = 0;
  virtual Condition condition() const = 0;
  virtual Figures figures() = 0;
  virtual const History& history() const = 0;
  virtual const config::Config& running() const = 0;
  virtual advice::Surveyor& surveyor() = 0;
  virtual Task<Reloaded> reload() = 0;
};

Task<> serve(Backend& backend, net::Exchange& client);

// Answers what /entry and /refresh ask on another node of the fleet.
Task<> answer_other_node(Backend& backend, std::string question, fleet::Members::Respond respond);

}  // namespace herdless::admin
