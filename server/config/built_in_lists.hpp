#pragma once

#include "policy/patterns.hpp"

namespace herdless::config {

policy::Names default_ignored_parameters();
policy::Names default_credential_headers();
policy::Names default_ignored_cookies();
// The digest of the rules has these for the built-in list, so that adding to it drops no stored page.
policy::Names cookies_ignored_from_the_first();

}  // namespace herdless::config
