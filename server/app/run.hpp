#pragma once

#include "app/config.hpp"

namespace herdless::app {

// Serves until SIGTERM or SIGINT, and then drains. SIGHUP reloads.
void run(const Config& config);

}  // namespace herdless::app
