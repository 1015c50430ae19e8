#pragma once

#include "proxy/client/visit.hpp"
#include "proxy/deliver/deliver.hpp"
#include "proxy/fetch/fetch.hpp"

// Hands an answer to delivery, and sends herdless's own responses.
namespace herdless::proxy {

enum class AfterWait {
  answered,
  look_again,  // the answer was not for this request
  pass,        // the request must go to the origin as it came
};

// The caller keeps the entry alive until the delivery ends.
Delivery send_entry(Visit& visit, const cache::Entry& entry, Time now);
// Sends a flight's answer as it comes. The reader notifies `changed`.
Task<AfterWait> send_flight(Visit& visit, cache::Reader& reader, net::Event& changed,
                            const cache::Progress& progress);
// Sends an answer that is for this client alone. Source explains `is_as_asked`.
Task<> send_fetch(Visit& visit, Fetch& fetch, bool is_as_asked, cache::EntryPtr stale);
// Sends an entry that is in no store, and so has no age.
Task<> send_unstored(Visit& visit, cache::EntryPtr entry);
// Answers the client if the delivery has failed, and says what is left to do.
Task<AfterWait> follow_up(Visit& visit, Delivered delivered);

// Sends a response of herdless's own: plain text, or for a 5xx the route's `error_page`.
Task<> send_error(Visit& visit, int status, std::string_view text = {},
                  std::optional<Duration> retry_after = {});
Task<> send_redirect(Visit& visit);
void log_refusal(const Visit& visit, net::Fault fault);
Task<> refuse_request(Visit& visit, net::Fault fault);

// After a failure, the client gets the stale copy if its window allows, and otherwise this status.
bool can_fall_back(const Visit& visit, const cache::EntryPtr& stale);
Task<> send_stale_or_error(Visit& visit, cache::EntryPtr stale, int status, policy::Reason reason,
                           std::optional<Duration> retry_after = {});

}  // namespace herdless::proxy
