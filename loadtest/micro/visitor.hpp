#pragma once

#include "cache/flight/lookup.hpp"
#include "config/config.hpp"

namespace herdless::micro {

inline cache::Settings cache_of(size_t max_memory) {
  cache::Settings settings = config::defaults().cache;
  settings.max_memory = max_memory;
  return settings;
}

// Asks a real store for numbered pages, and plays the origin where it misses. The clock stands still.
class Visitor {
 public:
  explicit Visitor(cache::Store& store) : store_(store) {
    policy::Route route = config::defaults().routes.back();
    route.ttl = 1h;
    routes_.add(route);
    head_.fields.add("Host", "site.test");
  }

  // Valid until the next call.
  const policy::Request& request_for(size_t page) {
    head_.target = concat("/page/", page);
    request_ = policy::classify(head_, {}, routes_);
    return request_;
  }

  // True for a hit.
  bool visit(size_t page, size_t size, Duration render_time) {
    cache::Hint hint;
    cache::Lookup lookup = cache::look_up(store_, request_for(page), hint, now, random);
    if (!lookup.fill) return lookup.action == cache::Lookup::Action::serve;
    cache::Arrival arrival{http::ResponseHead::with_status(200), size, now - render_time, now, {}};
    lookup.fill->queue();
    lookup.fill->begin();
    lookup.fill->take_head(arrival, random);
    body_.resize(size, 'x');
    lookup.fill->append(body_, true, now, random);
    return false;
  }

  const Time now{};
  Random random{1};

 private:
  cache::Store& store_;
  policy::Routes routes_;
  http::RequestHead head_{"GET", "/", 11, {}};
  policy::Request request_;
  std::string body_;
};

}  // namespace herdless::micro
