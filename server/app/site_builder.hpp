#pragma once

#include "config/config.hpp"
#include "proxy/site.hpp"

namespace herdless::app {

// An origin that `before` has too is kept, with its queue, its health and its connections.
std::shared_ptr<const proxy::Site> build_site(const config::Config& config, observe::Metrics& metrics,
                                              const origin::Resolver& resolver,
                                              const proxy::Site* before = nullptr);

}  // namespace herdless::app
