#include "app/processors.hpp"

#include <gtest/gtest.h>

#include "support/temp_dir.hpp"

namespace herdless::test {

TEST(Processors, TheCountFollowsTheTightestCgroupQuota) {
  using Files = std::vector<std::pair<std::string, std::string>>;
  const size_t all = app::usable_processors(TempDir().path(""));
  const std::vector<std::tuple<std::string, Files, size_t>> cases{
      {"0::/\n", {{"cpu.max", "100000 100000\n"}}, 1},
      {"0::/\n", {{"cpu.max", "max 100000\n"}}, all},
      {"0::/\n", {{"cpu.max", "150000 100000\n"}}, std::min<size_t>(all, 2)},
      {"0::/a/b\n", {{"a/cpu.max", "20000 100000\n"}, {"a/b/cpu.max", "max 100000\n"}}, 1},
      {"0::/a\n", {{"other/cpu.max", "20000 100000\n"}}, all},
      {"3:cpuset:/\n2:cpu,cpuacct:/docker/1\n",
       {{"cpu,cpuacct/cpu.cfs_quota_us", "50000\n"}, {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"}},
       1},
      {"2:cpu:/\n", {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}, all}};
  for (const auto& [groups, files, expected] : cases) {
    const TempDir root;
    const auto write = [&](const std::string& name, const std::string& text) {
      std::filesystem::create_directories(std::filesystem::path(root.path(name)).parent_path());
      root.write(name, text);
    };
    write("proc/self/cgroup", groups);
    for (const auto& [name, text] : files) write("sys/fs/cgroup/" + name, text);
    EXPECT_EQ(app::usable_processors(root.path("")), expected) << groups << files[0].second;
  }
}

}  // namespace herdless::test
