#pragma once

#include "config/config.hpp"
#include "net/loop.hpp"

namespace herdless::app {

// Replaces the listeners' certificates when their files are renewed, until the loop stops. It goes by the
// files' contents, so it does not matter how they are replaced.
Task<> watch_certificates(net::Loop& loop, std::vector<config::Listen>& listeners,
                          std::function<void()> on_renewal);

}  // namespace herdless::app
