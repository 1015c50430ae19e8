#pragma once

#include "proxy/client/visit.hpp"
#include "proxy/deliver/shape.hpp"
#include "proxy/fetch/fetch.hpp"

namespace herdless::proxy {

// The part of it that the request asks for. The head is copied at once.
Task<net::Fault> send_whole(Visit& visit, const http::HeadView& head, http::Bytes body,
                            std::optional<Duration> age);
// In the encoding that suits the client best, of those that are at hand. The caller keeps the entry alive
// until the task ends.
Task<net::Fault> send_negotiated(Visit& visit, const cache::Entry& entry, std::optional<Duration> age);
Task<net::Fault> send_entry(Visit& visit, const cache::Entry& entry, Time now);
// A flight's answer as it comes. `changed` is notified by the reader.
Task<> send_flight(Visit& visit, cache::Reader& reader, net::Event& changed, const cache::Progress& progress,
                   cache::EntryPtr stale = nullptr);
// An answer that is for this client alone.
Task<> send_fetch(Visit& visit, Fetch& fetch, const Reply& reply, cache::EntryPtr stale);

// A response of our own: plain text, or for a 5xx the route's `error_page`.
Task<> send_error(Visit& visit, int status, std::string_view text = {},
                  std::optional<Duration> retry_after = {});
Task<> send_redirect(Visit& visit);
void log_refusal(const Visit& visit, net::Fault fault);
Task<> refuse_request(Visit& visit, net::Fault fault);

// After a failure: the stale copy if its window allows, or else this status.
bool can_fall_back(const Visit& visit, const cache::EntryPtr& stale);
Task<> send_stale_or_error(Visit& visit, cache::EntryPtr stale, int status, policy::Reason reason);

}  // namespace herdless::proxy
