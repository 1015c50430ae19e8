#pragma once

#include "proxy/client/visit.hpp"
#include "proxy/deliver/sources.hpp"

// A page with ESI, and each of its fragments, is needed whole before anything of it can be sent.
namespace herdless::proxy {

bool is_needed_whole(const Visit& visit, const http::HeadView& head);

// One that is in no store, for an answer that is for this request alone.
cache::EntryPtr unstored_entry(const http::HeadView& head, const cache::BodyPtr& body);

struct Gathered {
  cache::EntryPtr entry;
  policy::Reason failure = policy::Reason::none;  // if there is no entry
};
Task<Gathered> gather(Visit& visit, const cache::Opening& opening, cache::Reader& reader, FlightBody& body);
Task<Gathered> gather(Visit& visit, Fetch& fetch, OriginBody& body);

}  // namespace herdless::proxy
