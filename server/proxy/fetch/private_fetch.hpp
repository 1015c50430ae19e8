#pragma once

#include "cache/flight/lookup.hpp"
#include "net/exchange.hpp"
#include "net/task_group.hpp"
#include "proxy/fetch/fetch.hpp"

namespace herdless::proxy {

// A fetch with one reader: the client whose request it sends as it came. The client's body goes to the origin
// beside the wait for the answer, which may come at any point. The owner must await stop() in the end.
class PrivateFetch final : Fetch::Requester {
 public:
  PrivateFetch(Worker& worker, const std::shared_ptr<const Site>& site, policy::Request& request,
               net::Exchange& client);

  // Reads the final head into fetch().arrival(). Interim heads go to the client.
  Task<net::Fault> ask(bool may_be_stored);
  Fetch& fetch() { return *fetch_; }
  // Lets the cache learn from the head, and gives the reason why the answer is not stored. If it can be
  // stored, a flight takes over fetch(), and `lookup.reader` is that flight's first reader.
  policy::Cause offer_to_cache(cache::Lookup& lookup);

  // After a 101, the caller starts this itself.
  void start_upload();
  // Waits until the client has ended its upload, or has sent nothing for limits.body_timeout.
  Task<> await_upload();
  Task<> stop();
  // Set if it was the client that failed. The fetch has then been aborted.
  net::Fault client_fault() const { return client_fault_; }

  // The Set-Cookie lines of an answer that a flight has taken over.
  std::string cookies;

 private:
  void on_change(const std::function<void()>& wake) override { client_.watch_for_departure(wake); }
  size_t waiters() override { return 1; }
  bool is_wanted() override { return !client_.has_left(); }
  origin::OutgoingRequest begin(const policy::Request& request) override;
  void on_sent() override;
  Task<> on_interim(const http::ResponseHead& head) override { return client_.send_interim(head); }
  Task<> upload();

  Worker& worker_;
  const std::shared_ptr<const Site>& site_;
  policy::Request& request_;
  net::Exchange& client_;
  std::unique_ptr<Fetch> fetch_;
  uint64_t began_after_ = 0;  // how far the purge log stood
  std::string whole_body_;
  bool is_uploading_ = false;
  net::TaskGroup tasks_;
  std::function<void()> on_progress_;
  net::Fault client_fault_ = net::Fault::none;
};

}  // namespace herdless::proxy
