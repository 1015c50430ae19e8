#pragma once

#include "cache/flight/fill.hpp"
#include "origin/call.hpp"
#include "proxy/worker.hpp"

namespace herdless::proxy {

// A call to the origin on behalf of a route: admitted, timed, counted and logged. Flights and passes both
// use it, so nothing reaches the origin past the queue.
class Fetch {
 public:
  // The request must outlive it.
  Fetch(Worker& worker, std::shared_ptr<const Site> site, const policy::Request& request,
        observe::FetchKind kind);
  Fetch(const Fetch&) = delete;
  Fetch& operator=(const Fetch&) = delete;
  ~Fetch() { finish(); }

  origin::Call& call() { return call_; }
  cache::Arrival& arrival() { return arrival_; }
  // When it has had all of origin.response_timeout, on the real clock.
  Time deadline() const { return deadline_; }

  // Whoever has an interest in a queued fetch.
  struct Demand {
    virtual ~Demand() = default;
    virtual void on_change(std::function<void()> wake) = 0;
    // How many are waiting, or nothing once the fetch is not wanted.
    virtual std::optional<size_t> waiters() = 0;
  };
  origin::Claim& claim() { return claim_; }
  // Waits for a slot. With no demand, it is background work.
  Task<net::Fault> queue(origin::Lane lane, Demand* demand = nullptr, Duration patience = 10min);

  // With the route's rules for the origin applied.
  void prepare(const http::RequestHead& request, const http::Framing& framing = {},
               std::string_view upgrade = {});
  // Connects and sends the head that prepare() was given.
  Task<net::Fault> start();
  // Reads the next head into arrival().
  Task<net::Fault> read_head();
  bool head_is_interim() const { return arrival_.head.status < 200 && arrival_.head.status != 101; }
  // For a body that goes to one client. An endless one may be silent for longer.
  Task<net::BodyPiece> relay_body(Time deadline);

  // Each piece that is taken from call() itself, in case this fetch is a sample.
  void note_body(const net::BodyPiece& piece);
  // For a fetch that now goes on at a client's pace, or without end.
  void give_slot_back();
  // The origin has done its work. The last bytes that were read stay valid.
  void finish();

  bool has_head() const { return has_head_; }
  // Whether the origin has been sent the request.
  bool was_sent() const { return deadline_ != Time(); }

  // Logs and counts a fault.
  net::Explanation report(net::Fault fault);

 private:
  origin::Origin& origin() const { return *target_.origin; }
  void tell_health(origin::Health::Event event) { ticket_->report(event, worker_.now()); }
  Task<net::Fault> connect();

  Worker& worker_;
  std::shared_ptr<const Site> site_;
  const policy::Request& request_;
  const policy::Route& route_;
  const Site::Target& target_;
  observe::RouteCounters& counters_;
  observe::FetchKind kind_;
  origin::Claim claim_;
  origin::Call call_;
  std::optional<origin::Admission::Ticket> ticket_;
  cache::Arrival arrival_;
  std::unique_ptr<observe::Sampler::Draft> draft_;
  std::unique_ptr<observe::Trace> trace_;
  Time deadline_;
  bool sent_ = false;
  bool has_head_ = false;
  bool overloaded_ = false;
};

// Why a request goes without the origin's answer after this fault.
policy::Reason reason_for(net::Fault fault);

}  // namespace herdless::proxy
