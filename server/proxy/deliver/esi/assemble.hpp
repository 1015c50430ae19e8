#pragma once

#include "proxy/deliver/recipient.hpp"

namespace herdless::proxy {

// Whether the source is a fragment that its page can use, or a page that may have ESI markup. If so, and the
// source is an entry, the entry has a layout afterwards. Ask only if the recipient may meet ESI.
bool is_for_assembly(const Recipient& to, const Source& source);

// Sends a page with its fragments filled in.
Task<Delivered> assemble(Recipient& to, Source page);

}  // namespace herdless::proxy
