#pragma once

#include "net/exchange.hpp"
#include "policy/routing/header_rules.hpp"
#include "proxy/client/worker_context.hpp"

namespace herdless::proxy {

// What one assembled page has taken.
struct PageBytes {
  size_t left;          // of limits.max_esi_bytes
  size_t unstored = 0;  // that are held for it alone
};

// How a page's request gets an entry from that for one of its fragments.
struct FragmentOrder {
  PageBytes& bytes;
  cache::EntryPtr entry = {};
  Duration age{};
  policy::ServedCopy terms = {};
  std::optional<Duration> browser_ttl = {};
  int status = 0;
  bool was_shed = false;
};

// One request, from its head to its line in the log. Every response leaves through here, so the headers,
// the counters and the log cannot disagree about its outcome.
class Visit {
 public:
  Visit(WorkerContext& context, net::Exchange& exchange);
  // For a request that herdless makes itself. Its head is taken as it is, and it is neither counted nor
  // logged.
  Visit(Worker& serving, net::Exchange& exchange, bool is_fragment = false);
  // For a fragment of a visitor's page. It is counted, but has no line in the log.
  Visit(const Visit& page, net::Exchange& exchange, FragmentOrder& ordered);
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit();

  // As those of net::Exchange, with the fields that are this request's own.
  Task<net::Fault> respond(const http::HeadView& head, http::Bytes body,
                           std::optional<Duration> age = std::nullopt) {
    return client.respond(with_own_fields(head, age), body);
  }
  Task<net::Fault> respond(const http::HeadView& head, std::optional<uint64_t> length, net::BodySource& body,
                           std::optional<Duration> age = std::nullopt) {
    return client.respond(with_own_fields(head, age), length, body);
  }
  std::optional<observe::Counted> count_as_waiting();
  // Instead of responding, for a fragment.
  Task<net::Fault> yield(const cache::Entry& entry, std::optional<Duration> age);
  // Says that the answer is this copy.
  void note_copy_served(const cache::Answer& copy, bool is_expired, bool shows_address = false);
  // Whether `browser_ttl` would let an outer cache give the answer to clients at other addresses.
  bool may_be_kept_by_outer_cache() const;
  // For a request that may have to wait for the origin.
  void begin_waiting();
  // `describe` gives the text, and is called only if somebody traces this request.
  template <typename Describe>
  void trace(const Describe& describe) {
    if (trace_) trace_->note(describe());
  }

  WorkerContext& context() const { return *context_; }
  bool may_meet_esi() const {
    return order != nullptr || (request.route->esi != policy::Esi::off && context_ != nullptr);
  }

  Worker& worker;
  net::Exchange& client;
  const std::shared_ptr<const Site> site;
  const Time started;  // on the worker's clock
  policy::Request request;
  policy::Report report;
  policy::ServedCopy terms;    // of the answer
  std::string unknown_header;  // one that has kept this request from a copy
  std::string own_cookies;     // Set-Cookie lines that a shared answer has for this request alone
  // Both are for a large file that changed before its first byte was sent.
  bool has_met_new_version = false;
  bool must_look_again = false;
  FragmentOrder* const order = nullptr;

 private:
  // Valid until this thread's next response.
  http::HeadView with_own_fields(const http::HeadView& head, std::optional<Duration> age);
  http::HeadView edited(const http::HeadView& head, std::optional<Duration> age);
  void begin_trace(std::string_view title);
  void blame_unknown_header();
  void count(int status);

  WorkerContext* context_ = nullptr;

  int status_ = 0;

  Duration waited_{};
  Unanswered unanswered_;
  std::unique_ptr<observe::Trace> trace_;
};

}  // namespace herdless::proxy
