#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <vector>

#include "net/limits.hpp"
#include "observe/metrics.hpp"
#include "origin/connector.hpp"
#include "origin/origin.hpp"
#include "proxy/acme/challenges.hpp"
#include "proxy/purge/settings.hpp"
#include "proxy/trusted_proxies.hpp"

namespace herdless::proxy {

// A configuration that is ready to serve. It never changes, and a request keeps the one that it began with.
struct Site {
  struct Target {
    origin::Origin* origin;
    origin::Connector* connector;
    origin::Settings settings;
    std::vector<observe::RouteCounters>* counters;  // one for each worker
  };

  policy::Routes routes;
  std::vector<std::shared_ptr<origin::Origin>> origins;
  std::vector<std::shared_ptr<origin::Connector>> connectors;
  std::vector<Target> targets;  // one for each route
  TrustedProxies trusted_proxies;
  net::Limits limits;
  PurgeSettings purge;
  std::shared_ptr<Challenges> challenges;  // with acme_challenges
  std::vector<uint16_t> ports;             // of the listeners
  bool has_only_local_visitors = false;    // it listens on loopback alone, and trusts no proxy
  mutable std::atomic<uint64_t> purge_senders_with_browsers{0};          // see purge/senders.hpp
  mutable std::array<std::atomic<size_t>, 8192> requests_without_esi{};  // see client/pass.cpp
  mutable std::atomic_flag warned_of_forwarding;
};

}  // namespace herdless::proxy
