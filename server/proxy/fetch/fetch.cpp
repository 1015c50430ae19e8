#include "proxy/fetch/fetch.hpp"

#include "http/message/cookies.hpp"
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
      route_(*request.route),
      target_(site_->targets[request.route->index]),
      counters_(worker.counters_of(*site_, *request.route)),
      kind_(kind),
      slot_request_{.client = request.client(),
                    .agent = http::keyed_hash(request.head->fields.value("User-Agent")),
                    .route = request.route->name,
                    .family = policy::family_of(request),
                    .route_limit = request.route->max_concurrency},
      read_buffer_(worker.storage.store.memory().transit(), slot_request_.client, cache::Purpose::response),
      trace_(worker.trace(request, titles_of_fetches[static_cast<size_t>(kind)])) {}

Task<Fault> Fetch::ask(const policy::Request& request, Requester& requester, Duration patience) {
  if (route_.is_observed) slot_request_.lane = origin::Lane::observed;
  if (route_.long_poll) slot_request_.lane = origin::Lane::long_poll;
  slot_request_.agent_name = request.head->fields.value("User-Agent");
  slot_request_.waiters = requester.waiters();
  const Time now = worker_.now();
  if (slot_request_.waiters == 1) slot_request_.waiter_gives_up_at = now + route_.wait_timeout;
  ticket_.emplace(origin().admission, std::move(slot_request_), now);
  Fault fault = Fault::none;
  if (ticket_->state() == Admitted::queued) fault = co_await wait_in_queue(requester, patience);
  if (fault != Fault::none) co_return fault;
  const bool is_admitted = ticket_->state() == Admitted::admitted;
  if (trace_) trace_->note(is_admitted ? "has its turn at the origin" : "is shed, or the origin is down");
  if (!is_admitted) co_return ticket_->state() == Admitted::shed ? Fault::queue_full : Fault::origin_down;
  prepare(request, requester.begin(request));
  counters_.fetches[static_cast<size_t>(kind_)].add();
  fault = co_await connect();
  if (fault == Fault::none) fault = co_await call_.send();
  if (fault == Fault::none) requester.on_sent();
  http::ResponseHead& head = arrival_.head;
  while (fault == Fault::none) {
    fault = co_await call_.read_head(head);
    if (fault != Fault::none || head.status >= 200 || head.status == 101) break;
    // We answer a client's Expect ourselves, so the origin's 100 is for nobody.
    if (head.status != 100) co_await requester.on_interim(head);
  }
  if (fault == Fault::none) note_head(request);
  co_return fault;
}

Task<Fault> Fetch::wait_in_queue(Requester& requester, Duration patience) {
  net::Event changed(worker_.loop);
  ticket_->on_change(changed.notifier());
  requester.on_change(changed.notifier());
  const Time deadline = net::now() + patience;
  for (;;) {
    if (!requester.is_wanted()) co_return Fault::cancelled;
    ticket_->set_waiters(requester.waiters());
    if (ticket_->state() != Admitted::queued) co_return Fault::none;
    const net::Wake wake = co_await changed.wait(deadline);
    if (wake != net::Wake::ready)
      co_return wake == net::Wake::timeout ? Fault::queue_timeout : Fault::cancelled;
  }
}

void Fetch::prepare(const policy::Request& request, origin::OutgoingRequest outgoing) {
  const http::RequestHead& head = *outgoing.head;
  // The answer to a HEAD or a range is not the page, so it is no sample of it.
  const bool is_whole = !head.is_head() && !head.fields.has("Range");
  if (is_whole && worker_.sampler != nullptr &&
      worker_.sampler->wants_render(worker_.now(), route_.is_observed)) {
    draft_ = std::make_unique<observe::Sampler::Draft>(*worker_.sampler, route_.is_observed);
    draft_->sample.request = {std::string(request.scheme), head, 1, worker_.now()};
    draft_->sample.client = request.client();
  }
  if (!trace_ && !policy::edits_for_origin(route_)) return call_.prepare(outgoing);
  http::RequestHead edited = head;
  policy::edit_for_origin(edited.fields, route_);
  outgoing.head = &edited;
  call_.prepare(outgoing);
  if (!trace_) return;
  edited.fields.add("Via", concat(head.version_text(), " herdless"));
  trace_->note_request(edited);
}

Task<Fault> Fetch::connect() {
  const Time began = net::now();
  for (Duration pause = 1ms;; pause = std::min<Duration>(2 * pause, 50ms)) {
    const Time tried_at = worker_.now();
    const origin::Call::Connected connected = co_await call_.connect(*target_.connector, ticket_->replica());
    Fault fault = connected.fault;
    if (fault == Fault::none) note_sending(connected.is_reused);
    // Over TCP a full backlog looks like silence, but the origin goes on answering others.
    if (fault == Fault::connect_timeout && ticket_->has_heard_since(tried_at)) fault = Fault::backlog_full;

    if (fault == Fault::unreachable || fault == Fault::connect_timeout) {
      // Another route may accept the certificate that this one refuses.
      const auto reaches_it = [&](const auto& each) { return each->replicas == origin().replicas; };
      if (!connected.handshake_failed || std::ranges::count_if(site_->connectors, reaches_it) == 1)
        ticket_->report(Event::unreachable, worker_.now());
      if (!ticket_->try_another_replica()) co_return fault;
      continue;
    }
    const bool is_temporary = fault == Fault::backlog_full || fault == Fault::no_port;
    const Duration patience =
        fault == Fault::backlog_full ? target_.settings.response_timeout : target_.settings.connect_timeout;
    if (!is_temporary || net::now() > began + patience) co_return fault;
    const bool running = co_await net::sleep_for(worker_.loop, pause);
    if (!running) co_return Fault::cancelled;
  }
}

void Fetch::note_sending(bool is_reused) {
  arrival_.sent_at = worker_.now();
  if (!is_reused) ticket_->report(Event::connected, arrival_.sent_at);
  if (trace_)
    trace_->note(concat("sent to ", origin().replicas[ticket_->replica()].url,
                        is_reused ? "" : ", on a new connection"));
  if (draft_) draft_->sample.company = ticket_->company();
  is_rendering_ = true;
  deadline_ = net::now() + target_.settings.response_timeout;
}

void Fetch::note_head(const policy::Request& request) {
  http::ResponseHead& head = arrival_.head;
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
  ticket_->report(is_gateway_error || head.status == 500 ? Event::failed : Event::answered, arrival_.now);
  if (http::is_endless_stream(head)) give_slot_back();
  purge_as_told(worker_, *site_, request, head);
  if (request.is_forced()) head.fields.remove_if(http::is_set_cookie);
}

net::BodyPiece Fetch::take_body() {
  if (unread_.data.empty() && !unread_.last) note_piece(call_.take_body());
  return next_piece();
}

Task<net::BodyPiece> Fetch::read_body(Time deadline) {
  if (!unread_.data.empty() || unread_.last) co_return next_piece();
  // Where the budget has no room for a full buffer, the body comes in small pieces.
  constexpr uint64_t full_buffer = net::MessageReader::body_read_size;
  if (!read_buffer_.try_resize(std::min(arrival_.length.value_or(full_buffer), full_buffer)))
    read_buffer_.resize(cache::Transit::allowance);
  const size_t room = std::max(read_buffer_.bytes(), cache::Transit::allowance);

  const bool is_endless = deadline == net::never && http::is_endless_stream(arrival_.head);
  const Duration patience = is_endless ? site_->limits.stream_timeout : target_.settings.response_timeout;
  const Time was_silent_until = std::exchange(silent_until_, net::never);
  const Time silent_until = std::min(was_silent_until, net::now() + patience);
  const net::BodyPiece piece = co_await call_.read_body(room, patience, std::min(deadline, was_silent_until));
  note_piece(piece);
  if (piece.fault == Fault::body_timeout && deadline < silent_until) {
    silent_until_ = silent_until;
  } else if (piece.fault != Fault::none) {
    report(is_endless && piece.fault == Fault::body_timeout ? Fault::stream_timeout : piece.fault);
  }
  if (net::now() > deadline_) give_slot_back();
  co_return next_piece();
}

void Fetch::note_piece(const net::BodyPiece& piece) {
  unread_ = piece;
  if (!draft_ || piece.fault != Fault::none) return;
  draft_->sample.time = worker_.now() - arrival_.sent_at;
  if (!draft_->add_body(piece.data, piece.last)) draft_.reset();
}

net::BodyPiece Fetch::next_piece() {
  const std::string_view data = unread_.data.substr(0, bytes_left_);
  unread_.data.remove_prefix(data.size());
  bytes_left_ -= data.size();
  const bool is_at_end = unread_.last && unread_.data.empty();
  if (is_limited_ && bytes_left_ > 0 && is_at_end) return {{}, false, Fault::reset};
  return {data, bytes_left_ == 0 || is_at_end, unread_.fault};
}

void Fetch::take_only(uint64_t bytes) {
  bytes_left_ = bytes;
  is_limited_ = true;
  deadline_ = net::now() + target_.settings.response_timeout;
}

void Fetch::give_slot_back() {
  if (ticket_ && ticket_->state() != Admitted::released) ticket_->release(worker_.now());
}

void Fetch::finish() {
  if (!std::exchange(is_rendering_, false)) return give_slot_back();
  const Time now = worker_.now();
  if (trace_) std::exchange(trace_, nullptr)->note("done");
  counters_.origin_time.add(now - arrival_.sent_at);
  ticket_->release(now, origin::Admission::Ticket::Render{now - arrival_.sent_at, overloaded_});
}

net::Explanation Fetch::report(Fault fault) {
  const net::Explanation why = net::explain_origin_fault(fault);
  if (std::exchange(has_failed_, true)) return why;
  if (trace_) trace_->note(concat("failed: ", why.text));
  if (fault == Fault::cancelled) return why;
  const std::string& url = origin().replicas[ticket_->replica()].url;
  observe::log_warning(concat("origin ", why.text), concat("origin ", url, ": ", why.text));
  if (reason_for(fault) != policy::Reason::origin_error) return why;
  counters_.origin_errors.add();
  overloaded_ = true;
  if (is_rendering_ && !has_head_) ticket_->report(Event::failed, worker_.now());
  return why;
}

}  // namespace herdless::proxy
