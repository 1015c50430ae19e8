#include "config/config.hpp"

#include "config/settings/units.hpp"
#include "fuzz/targets.hpp"

namespace herdless::fuzz {

void config(std::string_view input) {
  require(config::parse_duration(input).value_or(0s) >= 0s, "a duration is not negative");
  config::parse_size(input);
  config::parse_listen_address(input);
  net::Network::parse(input);
  try {
    const config::Config loaded = config::parse_config(std::string(input), "fuzz.yaml");
    require(!loaded.routes.empty() && loaded.routes.size() == loaded.origins.size(),
            "every route has an origin");
  } catch (const config::ConfigError& error) {
    require(std::string_view(error.what()).starts_with("fuzz.yaml:"), "a mistake names its file");
  }
}

}  // namespace herdless::fuzz
