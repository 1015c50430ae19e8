#pragma once

#include "policy/outcome.hpp"

namespace herdless::admin {

// Says in one sentence what a reason's code means, for a message that a person reads.
std::string explain_cause(const policy::Cause& cause);

}  // namespace herdless::admin
