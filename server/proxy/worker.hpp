#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "cache/compress/compressor.hpp"
#include "cache/purge/purger.hpp"
#include "cache/store/hot_entries.hpp"
#include "observe/access_log.hpp"
#include "observe/metrics.hpp"
#include "origin/call.hpp"
#include "origin/origin.hpp"
#include "proxy/trusted_proxies.hpp"

namespace herdless::fleet {
class Node;
}

namespace herdless::proxy {

// A configuration made ready to serve. It never changes; a request keeps the one it began with.
struct Site {
  struct Target {
    origin::Origin* origin;
    origin::Settings settings;
    std::vector<observe::RouteCounters>* counters;  // one for each worker
  };

  policy::Routes routes;
  std::vector<std::shared_ptr<origin::Origin>> origins;
  std::vector<Target> targets;  // one for each route
  TrustedProxies trusted_proxies;
  net::Limits limits;
  mutable std::atomic_flag warned_of_forwarding;
};

// The clock of lifetimes, markers and back-off. Network deadlines always use the real one.
using Clock = std::function<Time()>;

inline http::Date today() {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
}

// What one thread has at hand while it serves.
struct Worker {
  observe::RouteCounters& counters_of(const Site& used, const policy::Route& route) const {
    return (*used.targets[route.index].counters)[index];
  }

  size_t index;
  net::Loop& loop;
  cache::Store& store;
  cache::Compressor& compressor;
  observe::WorkerCounters& counters;
  observe::AccessLog& access_log;
  Clock now;
  cache::Purger& purger;
  Random random;
  origin::Pool pool;
  std::shared_ptr<const Site> site;
  fleet::Node* fleet = nullptr;
  cache::HotEntries hot_entries{store};
  policy::Request spare_request{};  // for its buffers
};

}  // namespace herdless::proxy
