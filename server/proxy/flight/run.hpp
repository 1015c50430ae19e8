#pragma once

#include <deque>

#include "proxy/fetch.hpp"

namespace herdless::proxy {

// What a flight has for the request that caused it and for nobody else. Both are on one thread.
struct Handover {
  std::deque<http::ResponseHead> interim;
  std::string cookies;           // the Set-Cookie lines of a head that is shared without them
  std::unique_ptr<Fetch> fetch;  // with a head that cannot be shared, and its body unread
  cache::BodyPtr body;           // the stored body, if that head came from a 304

  cache::Waker wake;
};

// Runs a flight to its end, whoever is still reading. With `begun`, it goes on from that fetch's head.
Task<> run_flight(Worker& worker, std::shared_ptr<const Site> site, cache::Fill fill,
                  std::weak_ptr<Handover> cause, std::unique_ptr<Fetch> begun = nullptr);

}  // namespace herdless::proxy
