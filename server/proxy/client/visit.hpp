#pragma once

#include "proxy/client/worker_context.hpp"
#include "proxy/deliver/recipient.hpp"

namespace herdless::proxy {

// One request, from its head to its line in the log. Every response leaves through here, so the headers,
// the counters and the log cannot disagree about its outcome.
class Visit final : public Recipient {
 public:
  Visit(WorkerContext& context, net::Exchange& exchange);
  // A request that herdless makes itself keeps its head as it is, and is neither counted nor logged.
  Visit(Worker& serving, net::Exchange& exchange, bool is_fragment = false);
  // The request for a fragment of a visitor's page is counted, but has no line in the log.
  Visit(const Visit& page, net::Exchange& exchange, FragmentSink& page_sink);
  ~Visit();

  void count(int status) override;
  std::optional<observe::Counted> count_as_waiting() override;
  Task<> request_fragment(net::Exchange& subrequest, FragmentSink& page) override;
  // Records what browsers and outer caches must be told about this copy.
  void note_copy_served(const cache::Answer& copy, bool is_expired, bool shows_address = false);
  // Whether `browser_ttl` would let an outer cache give the answer to clients at other addresses.
  bool may_be_kept_by_outer_cache() const;
  // Call this when the request may have to wait for the origin.
  void begin_waiting();
  // `describe` gives the text, and is called only if somebody traces this request.
  template <typename Describe>
  void trace(const Describe& describe) {
    if (trace_) trace_->note(describe());
  }

  bool can_fall_back() const { return fallback && fallback->freshness.serves_on_error(worker.now()); }
  WorkerContext& context() const { return *context_; }

  const Time started = worker.now();
  std::string unknown_header;  // a request header that has kept this request from a copy
  // The stale copy to send if the delivery fails. It is released when a head goes out.
  cache::EntryPtr fallback;

 private:
  http::HeadView with_own_fields(const http::HeadView& head, std::optional<Duration> age) override;
  void begin_trace(std::string_view title);
  void blame_unknown_header();

  WorkerContext* context_ = nullptr;
  int status_ = 0;
  Duration waited_{};
  Unanswered unanswered_;
  std::unique_ptr<observe::Trace> trace_;
};

}  // namespace herdless::proxy
