#pragma once

#include "cache/fill.hpp"
#include "proxy/worker.hpp"

namespace herdless::proxy {

// A call to the origin on behalf of a route, timed, counted and logged. Flights and passes both use it.
class Fetch {
 public:
  Fetch(Worker& worker, std::shared_ptr<const Site> site, const policy::Route& route,
        observe::FetchKind kind);
  Fetch(const Fetch&) = delete;
  Fetch& operator=(const Fetch&) = delete;
  ~Fetch();

  origin::Call& call() { return call_; }
  cache::Arrival& arrival() { return arrival_; }

  // When it has had all of origin.response_timeout, on the real clock.
  Time deadline() const { return deadline_; }

  // Connects and sends the head that call().prepare() was given.
  Task<net::Fault> start();
  // Reads the next head into arrival().
  Task<net::Fault> read_head();
  bool head_is_interim() const { return arrival_.head.status < 200 && arrival_.head.status != 101; }

  // For a body that goes to one client. An endless one may be silent for longer.
  Task<net::BodyPiece> relay_body();

  // Logs and counts a fault. Gives the status that stands for it.
  int report(net::Fault fault);

 private:
  Worker& worker_;
  std::shared_ptr<const Site> site_;
  observe::RouteCounters& counters_;
  observe::FetchKind kind_;
  origin::Call call_;
  cache::Arrival arrival_;
  Time deadline_;
  bool sent_ = false;
};

}  // namespace herdless::proxy
