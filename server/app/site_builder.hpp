#pragma once

#include "app/config.hpp"
#include "proxy/worker.hpp"

namespace herdless::app {

std::shared_ptr<const proxy::Site> build_site(const Config& config, observe::Metrics& metrics,
                                              const origin::Resolver& resolver);

}  // namespace herdless::app
