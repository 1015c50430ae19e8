#pragma once

#include "config/config.hpp"

namespace herdless::app {

// Serves until SIGTERM or SIGINT, and then drains. SIGHUP reloads.
void run(const config::Config& config, char* const* command);

}  // namespace herdless::app
