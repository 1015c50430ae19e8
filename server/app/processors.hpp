#pragma once

#include <filesystem>

namespace herdless::app {

// How many this process can keep busy: those that it may run on, within the CPU quotas of its cgroup and
// that one's parents. `root` has `proc` and `sys`.
size_t usable_processors(const std::filesystem::path& root = "/");

}  // namespace herdless::app
