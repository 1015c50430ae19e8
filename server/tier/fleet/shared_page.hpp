#pragma once

#include "tier/fleet/node.hpp"

namespace herdless::fleet {

// Calls back with each variant that Redis has of a page, except those that a hard purge covers.
Task<> visit_shared_variants(Node& node, const tier::Caller& caller, std::string key, size_t max_object,
                             std::function<void(const cache::Record&)> visit);

}  // namespace herdless::fleet
