#pragma once

#include <string>
#include <vector>

#include "net/address.hpp"

namespace herdless::proxy {

// The `purge` section. The table of settings has the meaning and the default of each.
struct PurgeSettings {
  bool is_on = false;
  std::vector<net::Network> allow;
  std::string token;
  bool soft{};
};

}  // namespace herdless::proxy
