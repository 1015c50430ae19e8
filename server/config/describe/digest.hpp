#pragma once

#include "config/settings/setting.hpp"
#include "policy/routing/patterns.hpp"

namespace herdless::config {

// Returns the digest of a route's settings that affect sharing. It is stored with each page, so an unchanged
// file must give the same digest in every release. A setting that is newer than release 0.1.0 counts only
// while it differs from its default. The names that a preset has gained since release 0.2.0, `left_out`, do
// not count.
uint64_t digest_of(const Type& route, const policy::Names& left_out = {});

// A list of ignored cookies as the digest spells it. The built-in part is spelled as it was when such a list
// was first stored, so that a change to the built-in list drops no stored page.
policy::Names ignored_cookies_for_digest(policy::Names ignored);

}  // namespace herdless::config
