#include "proxy/client/visit.hpp"

#include "observe/log.hpp"
#include "policy/request/forwarding.hpp"
#include "policy/sharing/sharing.hpp"
#include "proxy/purge/senders.hpp"

namespace herdless::proxy {
namespace {

constexpr int client_closed_request = 499;         // nginx's code, which log tools know
constexpr Duration shortest_wait_to_give_up = 1s;  // leaving sooner does not count as giving up

policy::Request prepare_request(net::Exchange& client, const Site& site, policy::Request&& spent) {
  net::Incoming& incoming = client.incoming();
  const net::Peer& peer = client.peer();
  detect_proxy_without_headers(site, peer, incoming.head.fields);
  const bool is_refresh = asks_for_refresh(site, peer, incoming.head);
  // The token is for herdless, and not for the origin.
  if (is_refresh) incoming.head.fields.remove("X-Purge-Token");
  const bool trusted = site.trusted_proxies.contains(peer.address);
  const policy::Forwarding forwarding =
      policy::apply_forwarding(incoming.head.fields, {peer.host, peer.secure, trusted});
  if (!forwarding.dropped.empty() && !site.warned_of_forwarding.test_and_set()) {
    observe::log_warning("trusted_proxies",
                         concat("ignoring ", forwarding.dropped.substr(0, 64), " from ", peer.host,
                                "; if that is your load balancer, add it to trusted_proxies"));
  }
  policy::Request request = policy::classify(
      incoming.head,
      {forwarding.scheme, incoming.framing.has_body(), !incoming.upgrade.empty(), &site.trusted_proxies},
      site.routes, std::move(spent));
  request.is_refresh = is_refresh;
  return request;
}

}  // namespace

Visit::Visit(WorkerContext& context, net::Exchange& exchange)
    : Recipient(
          context.worker, exchange, context.worker.site,
          [&] { return prepare_request(exchange, *context.worker.site, std::move(context.spare_request)); }),
      context_(&context) {
  if (!request.bypass) context.counters.busy_pages.count(request.key, started);
  if (worker.sampler != nullptr && client.incoming().fault == net::Fault::none)
    worker.sampler->count_request(request.scheme, *request.head, started, request.route->is_observed);
  // The origin gets the id too, so that its log can be matched with ours.
  http::Fields& fields = client.incoming().head.fields;
  if (context.access_log.enabled() && !fields.has("X-Request-Id")) {
    std::array<char, 16> id;
    std::to_chars(id.begin(), id.end(), worker.random.bits() | uint64_t{1} << 63U, 16);
    fields.add("X-Request-Id", {id.data(), id.size()});
  }
  begin_trace("client");
}

Visit::Visit(Worker& serving, net::Exchange& exchange, bool is_fragment)
    : Recipient(serving, exchange, serving.site, [&] {
        return policy::classify(
            exchange.incoming().head,
            {.scheme = exchange.peer().secure ? "https" : "http", .is_fragment = is_fragment},
            serving.site->routes);
      }) {}

Visit::Visit(const Visit& page, net::Exchange& exchange, FragmentSink& page_sink)
    : Recipient(
          page.worker, exchange, page.site,
          [&] {
            return policy::classify(
                exchange.incoming().head,
                {.scheme = page.request.scheme, .clients = page.request.clients, .is_fragment = true},
                page.site->routes, std::move(page.context_->spare_request));
          },
          &page_sink),
      context_(page.context_) {
  begin_trace("fragment");
}

void Visit::begin_trace(std::string_view title) {
  if (!(trace_ = worker.trace(request, title))) return;
  trace_->note_request(*request.head);
  trace_->note(concat("from ", request.client(), ", route ", request.route->name, ", key ",
                      trace_->masked_url(request.key)));
  if (request.credentials) trace_->note(concat("has credentials: ", request.credentials.culprit));
}

bool Visit::may_be_kept_by_outer_cache() const {
  return request.route->browser_ttl > 0s &&
         request.head->fields.value("X-Forwarded-For").find(',') != std::string_view::npos;
}

// `browser_ttl` must not invite an outer cache to share a copy that herdless itself keeps apart.
void Visit::note_copy_served(const cache::Answer& copy, bool is_expired, bool shows_address) {
  namespace audience = policy::audience;
  terms = {true, is_expired, copy.from_credentials && copy.is_for_one_password()};
  if (request.route->browser_ttl.value_or(0s) == 0s) return;
  const bool depends_on_address = shows_address || copy.is_for_one_address() ||
                                  !audience::value_in(copy.vary, copy.values, audience::network).empty();
  terms.is_private |= !audience::headers_in(copy.vary, copy.values).empty() ||
                      (depends_on_address && may_be_kept_by_outer_cache());
}

void Visit::begin_waiting() {
  // An upload, or a long poll, takes as long as its client or its app likes.
  if (context_ == nullptr || unanswered_.is_linked() || request.route->long_poll ||
      client.incoming().framing.has_body())
    return;
  unanswered_.since = started;
  context_->unanswered.push_back(unanswered_);
}

Visit::~Visit() {
  if (context_ == nullptr) return;
  if (status_ == 0) {
    report.cause = policy::Reason::client_left;
    count(client_closed_request);
  }
  const uint64_t bytes = sink == nullptr ? client.take_bytes_sent() : 0;
  trace([&] {
    return concat("done: ", status_, ' ', name_of(report.outcome), report.cause ? " because of " : "",
                  name_of(report.cause.reason), report.cause.culprit.empty() ? "" : " ", report.cause.culprit,
                  ", ", bytes, " bytes");
  });
  context_->counters.bytes_sent.add(static_cast<int64_t>(bytes));
  if (context_->access_log.enabled() && sink == nullptr) {
    context_->access_log.write(worker.index, {*request.head, client.peer().host, request.route->name, report,
                                              status_, bytes, waited_, worker.now() - started});
  }
  request.site.reset();
  context_->spare_request = std::move(request);
}

http::HeadView Visit::with_own_fields(const http::HeadView& head, std::optional<Duration> age) {
  count(head.status());
  thread_local std::string more;
  more = own_cookies;
  if (age)
    append(more,
           "Age: ", std::min(std::chrono::floor<std::chrono::seconds>(*age), http::longest_delta).count(),
           "\r\n");
  policy::append_status_fields(more, report);
  const policy::Route& route = *request.route;
  http::HeadView sent = head.with(more);
  if (policy::edits_for_client(route, terms)) {
    thread_local std::string whole;
    whole.clear();
    sent.append_as_http1(whole);
    policy::edit_for_client(more, whole, head.status(), route, terms, today());
    sent = {head.status(), more};
  }
  if (trace_) trace_->note("answering"), trace_->note_answer(sent.copy());
  return sent;
}

std::optional<observe::Counted> Visit::count_as_waiting() {
  if (context_ == nullptr) return std::nullopt;
  return std::optional<observe::Counted>(std::in_place, context_->counters.waiters);
}

void Visit::blame_unknown_header() {
  report.cause = {policy::Reason::unknown_header, unknown_header};
  const std::string line = policy::line_to_ignore(report.cause.culprit);
  if (line.empty()) return;
  observe::log_warning("unknown header",
                       concat("each value of the request header ", report.cause.culprit,
                              " gets a copy of its own; if the app does not tell people apart by it, add `",
                              line, "` to defaults"));
}

void Visit::count(int status) {
  fallback.reset();
  if (context_ == nullptr) return;
  if (sink != nullptr) {
    sink->status = status;
    sink->was_shed = report.cause.reason == policy::Reason::queue_full;
  }
  status_ = status;
  if (!unknown_header.empty() && report.outcome == policy::Outcome::miss && !report.cause)
    blame_unknown_header();
  if (report.outcome > policy::Outcome::stale) waited_ = worker.now() - started;
  observe::RouteCounters& counters = worker.counters_of(*site, *request.route);
  counters.count_request(report, request.key, waited_, started + waited_);
  const bool gave_up =
      status == client_closed_request && unanswered_.is_linked() && waited_ > shortest_wait_to_give_up;
  unanswered_.unlink();
  if ((status >= 500 || gave_up) && sink == nullptr) context_->counters.failed.add();
  if (policy::is_failure(status) || status == client_closed_request) {
    if (observe::is_from_cache(report.outcome)) counters.failed_from_cache.add();
    return;
  }
  // An early refresh costs a render, and an origin that is failing has no render to be spared.
  if (report.outcome == policy::Outcome::early || report.outcome == policy::Outcome::stale_error) return;
  // A request that joins a render is spared at least the part that it waited for.
  if (report.outcome == policy::Outcome::collapsed) report.saved = waited_;
  context_->counters.saved_microseconds.add(report.saved / 1us);
}

}  // namespace herdless::proxy
