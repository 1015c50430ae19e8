#pragma once

#include "proxy/client/visit.hpp"

namespace herdless::proxy {

// Whether the entry is a fragment that a page has asked for, or a page with ESI markup. It then has a layout.
bool is_a_part(const Visit& visit, const cache::Entry& entry);

// Hands a fragment to its page, or sends a page with its fragments filled in.
Task<net::Fault> send_as_part(Visit& visit, const cache::Entry& entry, std::optional<Duration> age);

// For a HEAD that was passed on, whose page is not known.
Task<> send_head_of_unseen_page(Visit& visit, const http::ResponseHead& page);

}  // namespace herdless::proxy
