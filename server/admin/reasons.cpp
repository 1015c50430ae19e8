#include "admin/reasons.hpp"

#include "http/text/text.hpp"

namespace herdless::admin {

std::string explain_cause(const policy::Cause& cause) {
  const auto named = [&](std::string_view kind) {
    return cause.culprit.empty() ? concat("a ", kind) : concat("the ", kind, ' ', cause.culprit);
  };
  switch (cause.reason) {
    using enum policy::Reason;
    case route: return "The route has caching off.";
    case method: return "The request's method is never cached.";
    case request_body: return "The request has a body.";
    case upgrade: return "The request asks to switch protocols.";
    case ambiguous_path: return "The path can be read in several ways.";
    case override_header: return "A header overrides the request's method or URL.";
    case precondition: return "The request has a condition that only the origin can test.";
    case query: return concat("The URL has ", named("parameter"), ", which is in query.bypass.");
    case cookie: return concat("The request has ", named("cookie"), '.');
    case header: return concat("The request has ", named("header"), ", which is in headers.bypass.");
    case credentials: return "The request has credentials, and the page is not marked public.";
    case range: return "The request asks for a part of a page that is not stored.";
    case untouched: return "The request was passed on as it came, in case the page is personal.";
    case unknown_header:
      return concat("The request has ", named("header"), ", which herdless does not know.");
    case redirect: return "The route redirects the request.";
    case purge: return "The request is a purge.";
    case purge_refused: return "A purge was refused.";
    case acme: return "The request is a challenge for a certificate.";
    case observing: return "herdless is only observing.";
    case private_response: return "The app marks the page private.";
    case no_store: return "The app marks the page no-store.";
    case no_cache: return "The app marks the page no-cache.";
    case set_cookie: return concat("The app sets ", named("cookie"), " with the page.");
    case vary: return "The page's Vary header keeps it from being shared.";
    case status: return "An answer with this status is not cached.";
    case no_lifetime: return "Neither the app nor the route gives the page a lifetime.";
    case zero_lifetime: return "The app gives the page a lifetime of zero.";
    case stream: return "The answer is a stream, or took too long to arrive.";
    case self_redirect: return "The page redirects to itself.";
    case shows_address: return "The page shows the visitor's address.";
    case too_large: return "The page is too large to store.";
    case esi: return "The page could not be put together from its fragments.";
    case memory: return "There was no memory to spare for the page.";
    case variants: return "The page has more variants than limits.max_variants.";
    case purged: return "The page was purged each time that it was being rendered.";
    case busy: return "herdless was busy, and turned the request away.";
    case waiters: return "The page has more waiters than limits.max_waiters.";
    case wait_timeout: return "The origin did not answer within wait_timeout.";
    case queue_full: return "The origin's queue was full.";
    case origin_error: return "The origin failed.";
    case origin_down: return "The origin is down.";
    case backoff: return "The origin failed on this page a moment ago.";
    case client_left: return "The client left before the answer came.";
    case bad_request: return "The request is malformed.";
    default: return "The page was not cached.";
  }
}

}  // namespace herdless::admin
