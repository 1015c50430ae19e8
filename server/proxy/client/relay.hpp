#pragma once

#include "cache/flight/broadcast.hpp"
#include "proxy/client/reply.hpp"
#include "proxy/fetch.hpp"

namespace herdless::proxy {

// Sends an answer that is for this client alone, at the client's pace.
Task<> relay_fetch(Visit& visit, Fetch& fetch, const Reply& reply, cache::EntryPtr stale);

// Sends a flight's answer as it comes. `changed` is notified by the reader.
Task<> relay_flight(Visit& visit, cache::Reader& reader, net::Event& changed,
                    const cache::Progress& progress);

}  // namespace herdless::proxy
