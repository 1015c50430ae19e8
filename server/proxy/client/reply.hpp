#pragma once

#include "proxy/client/visit.hpp"
#include "proxy/deliver/deliver.hpp"
#include "proxy/fetch/fetch.hpp"

// Hands an answer to delivery, and sends herdless's own responses.
namespace herdless::proxy {

// The caller keeps the entry alive until the delivery ends.
Delivery send_entry(Visit& visit, const cache::Entry& entry, Time now);
// Sends a flight's answer as it comes.
Task<Delivered> send_flight(Visit& visit, cache::Reader& reader, const cache::Progress& progress);
// Sends an answer that is for this client alone. Source explains `is_as_asked`.
Task<Delivered> send_fetch(Visit& visit, Fetch& fetch, bool is_as_asked);
// After a failure, this sends `visit.fallback` if its window allows, and otherwise the error. It returns what
// is left to do, which is never Result::failed.
Task<Result> follow_up(Visit& visit, Delivered delivered);

// Sends a response of herdless's own: plain text, or for a 5xx the route's `error_page`.
Task<> send_error(Visit& visit, int status, std::string_view text = {}, Duration retry_after = {});
// Sends a body of herdless's own, which no cache may store.
Task<net::Fault> send_text(Visit& visit, http::ResponseHead head, std::string_view type,
                           std::string_view body);
Task<net::Fault> send_redirect(Visit& visit);
void log_refusal(const Visit& visit, net::Fault fault);
Task<> refuse_request(Visit& visit, net::Fault fault);

}  // namespace herdless::proxy
