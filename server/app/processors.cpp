#include "app/processors.hpp"

#include <sched.h>

#include <fstream>

#include "http/text/text.hpp"

namespace herdless::app {
namespace {

// Returns the quota in processors, rounded up. For no limit, cgroup version 2 writes `max` and version 1
// writes -1.
size_t quota_in(const std::filesystem::path& group) {
  int64_t quota = 0, period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  return quota > 0 && period > 0 ? static_cast<size_t>((quota + period - 1) / period) : SIZE_MAX;
}

}  // namespace

size_t usable_processors(const std::filesystem::path& root) {
  cpu_set_t allowed;
  size_t count =
      sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? static_cast<size_t>(CPU_COUNT(&allowed)) : 1;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    std::string_view path = line;
    http::take_until(path, ':');
    const std::string_view controllers = http::take_until(path, ':');
    if (!controllers.empty() && concat(',', controllers, ',').find(",cpu,") == std::string::npos) continue;
    // In a container the mount may begin at its own group, and the folders below are then missing.
    std::filesystem::path group = root / "sys/fs/cgroup" / controllers;
    count = std::min(count, quota_in(group));
    for (const auto& name : std::filesystem::path(path).relative_path())
      count = std::min(count, quota_in(group /= name));
  }
  return count;
}

}  // namespace herdless::app
