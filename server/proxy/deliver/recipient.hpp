#pragma once

#include "net/exchange.hpp"
#include "policy/routing/header_rules.hpp"
#include "proxy/deliver/source.hpp"
#include "proxy/worker.hpp"

namespace herdless::proxy {

class Recipient;

// A page's side of the request for one of its fragments.
class FragmentSink {
 public:
  // Takes a successful answer in place of a response.
  virtual Task<Delivered> take(Recipient& from, Source source) = 0;

  int status = 0;
  bool was_shed = false;

 protected:
  ~FragmentSink() = default;
};

// The request that an answer is delivered to. Delivery knows the client's side only through this class.
class Recipient {
 public:
  Recipient(const Recipient&) = delete;
  Recipient& operator=(const Recipient&) = delete;

  // These call net::Exchange::respond(), and add the fields that belong to this request alone.
  Task<net::Fault> respond(const http::HeadView& head, http::Bytes body,
                           std::optional<Duration> age = std::nullopt) {
    return client.respond(with_own_fields(head, age), body);
  }
  Task<net::Fault> respond(const http::HeadView& head, std::optional<uint64_t> length, net::BodySource& body,
                           std::optional<Duration> age = std::nullopt) {
    return client.respond(with_own_fields(head, age), length, body);
  }
  // Records the outcome. Only a request that ends without respond() needs to call it.
  virtual void count(int status) = 0;
  virtual std::optional<observe::Counted> count_as_waiting() = 0;
  // Serves one of this page's includes like any other request.
  virtual Task<> request_fragment(net::Exchange& subrequest, FragmentSink& page) = 0;
  cache::Reservation reservation(cache::Purpose purpose) const {
    return {worker.storage.store.memory().transit(), request.client(), purpose};
  }
  // herdless's own requests want the stored page, and do not assemble it.
  bool may_meet_esi() const {
    return sink != nullptr || (request.route->esi != policy::Esi::off && !request.is_own());
  }

  Worker& worker;
  net::Exchange& client;
  const std::shared_ptr<const Site> site;
  policy::Request request;
  policy::Report report;
  policy::ServedCopy terms;
  std::string own_cookies;           // Set-Cookie lines that a shared answer has for this request alone
  bool has_met_new_version = false;  // a large file changed before its first byte was sent
  FragmentSink* const sink;          // null unless this is the request for a fragment

 protected:
  // `classify` makes the request in place, which saves a hit the move.
  template <typename Classify>
  Recipient(Worker& serving, net::Exchange& exchange, const std::shared_ptr<const Site>& used,
            const Classify& classify, FragmentSink* page = nullptr)
      : worker(serving), client(exchange), site(used), request(classify()), sink(page) {
    request.site = site;
  }
  ~Recipient() = default;

  // The result is valid until this thread's next response.
  virtual http::HeadView with_own_fields(const http::HeadView& head, std::optional<Duration> age) = 0;
};

}  // namespace herdless::proxy
