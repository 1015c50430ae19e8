#include "proxy/fetch/fetch.hpp"

#include "http/text/hash.hpp"
#include "observe/log.hpp"
#include "policy/request/family.hpp"
#include "policy/routing/header_rules.hpp"
#include "proxy/purge/invalidation.hpp"

namespace herdless::proxy {

using net::Fault;
using Event = origin::Health::Event;
using Admitted = origin::Admission::State;

constexpr auto titles_of_fetches =
    std::to_array<std::string_view>({"shared fetch", "refresh", "fetch for one client"});

policy::Reason reason_for(Fault fault) {
  switch (fault) {
    case Fault::queue_full: return policy::Reason::queue_full;
    case Fault::queue_timeout: return policy::Reason::wait_timeout;
    case Fault::origin_down: return policy::Reason::origin_down;
    case Fault::cancelled: return policy::Reason::client_left;
    default: return policy::Reason::origin_error;
  }
}

Fetch::Fetch(Worker& worker, std::shared_ptr<const Site> site, const policy::Request& request,
             observe::FetchKind kind)
    : worker_(worker),
      site_(std::move(site)),
      request_(request),
      route_(*request.route),
      target_(site_->targets[request.route->index]),
      counters_(worker.counters_of(*site_, *request.route)),
      kind_(kind),
      claim_{.client = request.client(),
             .agent = http::keyed_hash(request.head->fields.value("User-Agent")),
             .route = request.route->name,
             .family = policy::family_of(request),
             .route_limit = request.route->max_concurrency},
      call_(target_.settings, worker.pool, site_->limits),
      trace_(worker.trace(request, titles_of_fetches[static_cast<size_t>(kind)])) {}

Task<Fault> Fetch::queue(origin::Lane lane, Demand* demand, Duration patience) {
  std::optional<size_t> waiters = demand != nullptr ? demand->waiters() : 0;
  claim_.lane = route_.long_poll || route_.is_observed ? origin::Lane::long_poll : lane;
  claim_.waiters = waiters.value_or(0);
  const Time now = worker_.now();
  if (claim_.waiters == 1) claim_.waiter_gives_up_at = now + route_.wait_timeout;
  Admitted state = ticket_.emplace(origin().admission, std::move(claim_), now).state();
  if (state == Admitted::queued) {
    net::Event changed(worker_.loop);
    ticket_->on_change(changed.notifier());
    if (demand != nullptr) demand->on_change(changed.notifier());
    const Time deadline = net::now() + patience;
    for (;;) {
      if (demand != nullptr) waiters = demand->waiters();
      if (!waiters) co_return Fault::cancelled;
      ticket_->set_waiters(*waiters);
      if (state = ticket_->state(); state != Admitted::queued) break;
      const net::Wake wake = co_await changed.wait(deadline);
      if (wake != net::Wake::ready)
        co_return wake == net::Wake::timeout ? Fault::queue_timeout : Fault::cancelled;
    }
  }
  if (trace_)
    trace_->note(state == Admitted::admitted ? "has its turn at the origin"
                                             : "is shed, or the origin is down");
  if (state == Admitted::admitted) co_return Fault::none;
  co_return state == Admitted::shed ? Fault::queue_full : Fault::origin_down;
}

Task<Fault> Fetch::connect() {
  const Time began = net::now();
  // Nothing has been sent when a connection fails, so any request may try again, or go on to another replica.
  for (Duration pause = 1ms;; pause = std::min<Duration>(2 * pause, 50ms)) {
    const origin::Endpoint& replica = origin().replicas[ticket_->replica()];
    const net::TlsContext* tls = replica.is_https() ? target_.connector->tls.get() : nullptr;
    const std::string& name = call_.settings().tls_name.empty() ? replica.host : call_.settings().tls_name;
    const Time tried_at = worker_.now();
    Fault fault = co_await call_.connect(target_.connector->books[ticket_->replica()], tls, &name);
    // Over TCP a full backlog is silence, but the origin goes on answering others.
    if (fault == Fault::connect_timeout && ticket_->has_heard_since(tried_at)) fault = Fault::backlog_full;

    if (fault == Fault::unreachable || fault == Fault::connect_timeout) {
      // A certificate that this route refuses may do for another.
      const auto reaches_it = [&](const auto& each) { return each->replicas == origin().replicas; };
      if (!call_.handshake_failed() || std::ranges::count_if(site_->connectors, reaches_it) == 1)
        tell_health(Event::unreachable);
      if (!ticket_->try_another_replica()) co_return fault;
      continue;
    }
    const bool may_pass = fault == Fault::backlog_full || fault == Fault::no_port;
    const origin::Settings& settings = call_.settings();
    const Duration patience =
        fault == Fault::backlog_full ? settings.response_timeout : settings.connect_timeout;
    if (!may_pass || net::now() > began + patience) co_return fault;
    const bool running = co_await net::sleep_for(worker_.loop, pause);
    if (!running) co_return Fault::cancelled;
  }
}

void Fetch::prepare(const http::RequestHead& request, const http::Framing& framing,
                    std::string_view upgrade) {
  // A range or a 304 is not the page, and neither is what is asked for with them.
  const bool is_whole = !request.is_head() && !request.fields.has("Range");
  if (is_whole && worker_.sampler != nullptr &&
      worker_.sampler->wants_render(worker_.now(), route_.is_observed)) {
    draft_ = std::make_unique<observe::Sampler::Draft>(*worker_.sampler, route_.is_observed);
    draft_->sample.request = {std::string(request_.scheme), request, 1, worker_.now()};
    draft_->sample.client = request_.client();
  }
  if (trace_) {
    http::RequestHead sent = request;
    policy::edit_for_origin(sent.fields, route_);
    sent.fields.add("Via", concat(request.version_text(), " herdless"));
    trace_->note_request(sent);
  }
  if (!policy::edits_for_origin(route_)) return call_.prepare(request, framing, upgrade);
  http::RequestHead edited = request;
  policy::edit_for_origin(edited.fields, route_);
  call_.prepare(edited, framing, upgrade);
}

Task<Fault> Fetch::start() {
  counters_.fetches[static_cast<size_t>(kind_)].add();
  Fault fault = co_await connect();
  if (fault != Fault::none) co_return fault;
  if (!call_.is_on_reused_connection()) tell_health(Event::connected);
  if (trace_)
    trace_->note(concat("sent to ", origin().replicas[ticket_->replica()].url,
                        call_.is_on_reused_connection() ? "" : ", on a new connection"));
  if (draft_) draft_->sample.company = ticket_->company();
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

  has_head_ = true;
  arrival_.length = call_.length();
  arrival_.now = worker_.now();
  arrival_.today = today();
  if (trace_) trace_->note("has the head"), trace_->note_answer(head);
  if (draft_) draft_->sample.answer = head;
  head.fields.remove("X-Cache");
  if (!head.fields.has("Date")) head.fields.add("Date", http::format_date(arrival_.today));
  if (policy::is_failure(head.status)) counters_.origin_errors.add();
  const bool is_gateway_error = head.status >= 502 && head.status <= 504;
  overloaded_ = is_gateway_error || head.status == 429;
  tell_health(is_gateway_error || head.status == 500 ? Event::failed : Event::answered);
  if (http::is_endless_stream(head)) give_slot_back();
  purge_as_told(worker_, *site_, request_, head);
  co_return fault;
}

Task<net::BodyPiece> Fetch::relay_body(Time deadline) {
  const bool endless = deadline == net::never && http::is_endless_stream(arrival_.head);
  const Duration patience = endless ? site_->limits.stream_timeout : call_.settings().response_timeout;
  const net::BodyPiece piece = co_await call_.read_body(patience, deadline);
  note_body(piece);
  if (piece.fault != Fault::none)
    report(endless && piece.fault == Fault::body_timeout ? Fault::stream_timeout : piece.fault);
  if (net::now() > deadline_) give_slot_back();
  co_return piece;
}

void Fetch::note_body(const net::BodyPiece& piece) {
  if (!draft_ || piece.fault != Fault::none) return;
  draft_->sample.time = worker_.now() - arrival_.sent_at;
  if (!draft_->add_body(piece.data, piece.last)) draft_.reset();
}

void Fetch::give_slot_back() {
  if (ticket_) ticket_->release(worker_.now());
}

void Fetch::finish() {
  if (!std::exchange(sent_, false)) return give_slot_back();
  const Time now = worker_.now();
  if (trace_) std::exchange(trace_, nullptr)->note("done");
  counters_.origin_time.add(now - arrival_.sent_at);
  ticket_->release(now, origin::Admission::Ticket::Render{now - arrival_.sent_at, overloaded_});
}

net::Explanation Fetch::report(Fault fault) {
  const net::Explanation why = net::explain_origin_fault(fault);
  if (trace_) trace_->note(concat("failed: ", why.text));
  if (fault == Fault::cancelled) return why;
  const std::string& url = origin().replicas[ticket_->replica()].url;
  observe::log_warning(concat("origin ", why.text), concat("origin ", url, ": ", why.text));
  if (reason_for(fault) != policy::Reason::origin_error) return why;
  counters_.origin_errors.add();
  overloaded_ = true;
  if (sent_ && !has_head_) tell_health(Event::failed);
  return why;
}

}  // namespace herdless::proxy
