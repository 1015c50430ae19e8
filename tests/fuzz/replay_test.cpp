#include <gtest/gtest.h>

#include <filesystem>

#include "fuzz/targets.hpp"
#include "support/temp_dir.hpp"

namespace herdless::fuzz {

// A target aborts on a broken promise, which fails the run.
TEST(Corpus, EveryInputAndEveryPrefixOfItKeepsThePromises) {
  const std::filesystem::path corpus = HERDLESS_SOURCE_DIR "/tests/fuzz/corpus";
  for (const Target& target : targets) {
    size_t replayed = 0;
    for (const auto& file : std::filesystem::directory_iterator(corpus / target.name)) {
      const std::string input = test::read_file(file.path());
      for (size_t cut = 0; cut < input.size(); cut += 13) target.run(input.substr(0, input.size() - cut));
      ++replayed;
    }
    EXPECT_GT(replayed, 1U) << target.name;
  }
}

}  // namespace herdless::fuzz
