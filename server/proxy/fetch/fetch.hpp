#pragma once

#include "cache/flight/judge.hpp"
#include "origin/http1/call.hpp"
#include "proxy/worker.hpp"

namespace herdless::proxy {

// The one driver of every request to an origin. It queues, connects, sends, and reads the answer, and it
// times, counts and logs all that. It keeps no reference to the request, so it may outlive the client.
class Fetch {
 public:
  // Callbacks for whoever waits for the head. The defaults suit a background fetch: nobody waits, and the
  // request's head is sent unchanged.
  class Requester {
   public:
    virtual ~Requester() = default;
    // While the fetch is queued, `wake` must be called whenever the next two may have changed.
    virtual void on_change(const std::function<void()>& /*wake*/) {}
    virtual size_t waiters() { return 0; }
    // Only a queued fetch asks this, and it is cancelled if the answer is no.
    virtual bool is_wanted() { return true; }
    // The fetch has a slot, and sends what this returns.
    virtual origin::OutgoingRequest begin(const policy::Request& request) { return {request.head}; }
    virtual void on_sent() {}
    virtual Task<> on_interim(const http::ResponseHead& /*head*/) { co_return; }
  };

  Fetch(Worker& worker, std::shared_ptr<const Site> site, const policy::Request& request,
        observe::FetchKind kind);
  ~Fetch() { finish(); }

  // The caller may set the lane and the priority here before ask().
  origin::SlotRequest& slot_request() { return slot_request_; }
  // Waits up to `patience` for a slot, sends the request, and reads the final head into arrival().
  Task<net::Fault> ask(const policy::Request& request, Requester& requester, Duration patience = 10min);
  cache::Arrival& arrival() { return arrival_; }
  Task<net::Fault> send_body(std::string_view data, bool last) { return call_.send_body(data, last); }

  // Gives the part of the body that has arrived already, or Fault::again if there is none.
  net::BodyPiece take_body();
  // If `deadline` comes first, this gives Fault::body_timeout, but the fetch has not failed and can go on.
  Task<net::BodyPiece> read_body(Time deadline = net::never);
  // Makes the body seem to end after so many more bytes, and restarts deadline(). The rest is kept.
  void take_only(uint64_t bytes);
  // When the fetch has had all of origin.response_timeout, on the real clock.
  Time deadline() const { return deadline_; }

  // Call this once the fetch goes on at a client's pace, or without end.
  void give_slot_back();
  // The origin has done its work. The last bytes that were read stay valid.
  void finish();
  void abort() { call_.abort(); }

  bool was_sent() const { return deadline_ != Time(); }
  bool has_failed() const { return has_failed_; }
  // Explains a fault. The fetch's first is also logged and counted.
  net::Explanation report(net::Fault fault);

  // A pass that may yet be stored holds this, so that the log keeps every purge since it began.
  std::optional<cache::PurgeLog::Pin> purge_pin;

 private:
  origin::Origin& origin() const { return *target_.origin; }
  Task<net::Fault> wait_in_queue(Requester& requester, Duration patience);
  void prepare(const policy::Request& request, origin::OutgoingRequest outgoing);
  Task<net::Fault> connect();
  void note_sending(bool is_reused);
  void note_head(const policy::Request& request);
  void note_piece(const net::BodyPiece& piece);
  net::BodyPiece next_piece();

  Worker& worker_;
  std::shared_ptr<const Site> site_;
  const policy::Route& route_;
  const Site::Target& target_;
  observe::RouteCounters& counters_;
  observe::FetchKind kind_;
  origin::SlotRequest slot_request_;
  cache::Reservation read_buffer_;
  origin::Http1Call http1_{target_.settings, worker_.pool,
                           site_->limits};  // It is here to save an allocation.
  origin::Call& call_ = http1_;
  std::optional<origin::Admission::Ticket> ticket_;
  cache::Arrival arrival_;
  std::unique_ptr<observe::Sampler::Draft> draft_;
  std::unique_ptr<observe::Trace> trace_;
  net::BodyPiece unread_;
  uint64_t bytes_left_ = UINT64_MAX;  // of those that take_only() allows
  Time deadline_;
  Time silent_until_ = net::never;  // set once a caller's deadline has cut a read short
  bool is_limited_ = false;         // by take_only(), so an earlier end is a fault
  bool is_rendering_ = false;
  bool has_head_ = false;
  bool has_failed_ = false;
  bool overloaded_ = false;
};

// Why a request goes without the origin's answer after this fault.
policy::Reason reason_for(net::Fault fault);

}  // namespace herdless::proxy
