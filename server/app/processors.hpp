#pragma once

#include <filesystem>

namespace herdless::app {

// Returns how many processors this process can keep busy: those that it may run on, limited by the CPU quotas
// of its cgroup and that group's parents. `root` is the folder that has `proc` and `sys`.
size_t usable_processors(const std::filesystem::path& root = "/");

}  // namespace herdless::app
