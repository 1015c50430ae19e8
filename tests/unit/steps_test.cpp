#include "cache/flight/steps.hpp"

#include <gmock/gmock.h>

#include <regex>

#include "support/temp_dir.hpp"

namespace herdless::test {

TEST(Steps, TheManualDrawsExactlyTheMovesThatAFlightMayMake) {
  const std::vector<std::string> names{"awaiting_turn", "consulting", "queued",   "fetching",
                                       "storing",       "relaying",   "complete", "unshared"};
  const auto step = [&](const std::string& name) {
    return static_cast<cache::Step>(std::ranges::find(names, name) - names.begin());
  };
  const std::string page = read_file(HERDLESS_SOURCE_DIR "/docs/architecture.md");
  const std::regex arrow(R"((\w+) --> (\w+))");
  std::vector<cache::Move> drawn;
  for (std::sregex_iterator match(page.begin(), page.end(), arrow); match != std::sregex_iterator(); ++match)
    drawn.emplace_back(step((*match)[1]), step((*match)[2]));
  EXPECT_THAT(drawn, testing::UnorderedElementsAreArray(cache::moves));
}

}  // namespace herdless::test
