#include "app/config.hpp"

#include "app/units.hpp"
#include "fuzz/targets.hpp"

namespace herdless::fuzz {

void config(std::string_view input) {
  require(app::parse_duration(input).value_or(0s) >= 0s, "a duration is not negative");
  app::parse_size(input);
  app::parse_listen_address(input);
  net::Network::parse(input);
  try {
    const app::Config loaded = app::parse_config(std::string(input), "fuzz.yaml");
    require(!loaded.routes.empty() && loaded.routes.size() == loaded.origins.size(),
            "every route has an origin");
  } catch (const app::ConfigError& error) {
    require(std::string_view(error.what()).starts_with("fuzz.yaml:"), "a mistake names its file");
  }
}

}  // namespace herdless::fuzz
