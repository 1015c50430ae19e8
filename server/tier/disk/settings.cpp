#include "tier/disk/settings.hpp"

#include <filesystem>

#include "http/text/text.hpp"

namespace herdless::disk {

Plan Plan::of(const Settings& settings) {
  const auto& [path, max_size, snapshot, interval] = settings;
  if (!path.empty()) {
    return {.key = "cache.disk",
            .name = "disk " + path,
            .folder = path,
            .index_file = "index.db",
            .fixed_size = max_size,
            .largest_file = max_size / 2,
            .save_interval = interval,
            .snapshot_v1 = snapshot,
            .snapshot_v2 = snapshot};
  }
  // A snapshot also needs room for the copies that were replaced since the last save.
  return {.key = "cache.snapshot",
          .name = "snapshot " + snapshot,
          .folder = snapshot + ".pages",
          .index_file = std::filesystem::absolute(snapshot),
          .fixed_size = size_t{4} << 20U,
          .size_per_memory = 1.5,
          .save_interval = interval,
          .writes_on_arrival = false,
          .keeps_evicted = false,
          .preloads = true,
          .keeps_bad_index = true,
          .snapshot_v1 = snapshot};
}

void check_paths(const Settings& settings) {
  namespace fs = std::filesystem;
  // The tier reports a path that cannot be examined, since a broken disk must not stop the start.
  const auto may_be = [](const fs::path& path, fs::file_type wanted) {
    std::error_code unknown;
    const fs::file_type type = fs::status(path, unknown).type();
    if (type != fs::file_type::not_found) return type == wanted || unknown;
    return fs::is_directory((fs::absolute(path) / "..").lexically_normal(), unknown);
  };
  if (!settings.snapshot.empty() && !may_be(settings.snapshot, fs::file_type::regular)) {
    throw std::runtime_error(
        concat("cache.snapshot: ", settings.snapshot, " must be a file in a folder that exists"));
  }
  if (!settings.path.empty() && !may_be(settings.path, fs::file_type::directory)) {
    throw std::runtime_error(concat("cache.disk.path: ", settings.path,
                                    " must be a folder, or a new name in a folder that exists"));
  }
}

}  // namespace herdless::disk
