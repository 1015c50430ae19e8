#pragma once

#include "policy/routing/patterns.hpp"

namespace herdless::config {

policy::Names default_ignored_parameters();
policy::Names default_credential_headers();

}  // namespace herdless::config
