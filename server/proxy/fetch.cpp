#include "proxy/fetch.hpp"

#include "observe/log.hpp"

namespace herdless::proxy {

using net::Fault;

Fetch::Fetch(Worker& worker, std::shared_ptr<const Site> site, const policy::Route& route,
             observe::FetchKind kind)
    : worker_(worker),
      site_(std::move(site)),
      counters_(worker.counters_of(*site_, route)),
      kind_(kind),
      call_(*site_->targets[route.index].origin, worker.pool, site_->limits) {}

Fetch::~Fetch() {
  if (sent_) counters_.origin_time.add(worker_.now() - arrival_.sent_at);
}

Task<Fault> Fetch::start() {
  counters_.fetches[static_cast<size_t>(kind_)].add();
  Fault fault = co_await call_.connect();
  if (fault != Fault::none) co_return fault;
  sent_ = true;
  arrival_.sent_at = worker_.now();
  deadline_ = net::now() + call_.settings().response_timeout;
  fault = co_await call_.send_head();
  co_return fault;
}

Task<Fault> Fetch::read_head() {
  http::ResponseHead& head = arrival_.head;
  Fault fault = Fault::none;
  // We answer a client's Expect ourselves, so the origin's 100 is for nobody.
  do {
    fault = co_await call_.read_head(head);
  } while (fault == Fault::none && head.status == 100);
  if (fault != Fault::none || head_is_interim()) co_return fault;

  arrival_.length = call_.length();
  arrival_.now = worker_.now();
  arrival_.today = today();
  head.fields.remove("X-Cache");
  if (!head.fields.has("Date")) head.fields.add("Date", http::format_date(arrival_.today));
  if (policy::is_failure(head.status)) counters_.origin_errors.add();
  co_return fault;
}

Task<net::BodyPiece> Fetch::relay_body() {
  const bool endless = http::is_endless_stream(arrival_.head);
  const Duration patience = endless ? site_->limits.stream_timeout : call_.settings().response_timeout;
  const net::BodyPiece piece = co_await call_.read_body(patience);
  if (piece.fault != Fault::none)
    report(endless && piece.fault == Fault::body_timeout ? Fault::stream_timeout : piece.fault);
  co_return piece;
}

int Fetch::report(Fault fault) {
  const net::Explanation why = net::explain_origin_fault(fault);
  if (fault != Fault::cancelled) {
    counters_.origin_errors.add();
    observe::log_warning(concat("origin ", why.text),
                         concat("origin ", call_.settings().endpoint.url, ": ", why.text));
  }
  return why.status;
}

}  // namespace herdless::proxy
