#include "tier/disk/settings.hpp"

#include <filesystem>

#include "http/text/text.hpp"

namespace herdless::disk {

Plan Plan::of(const Settings& settings) {
  const auto& [path, max_size, snapshot, interval] = settings;
  if (!path.empty())
    return {"cache.disk", "disk " + path, path,    path + "/index.db", "index.db", max_size,
            true,         interval,       snapshot};
  return {"cache.snapshot",
          "snapshot " + snapshot,
          snapshot + ".pages",
          snapshot,
          std::filesystem::absolute(snapshot),
          0,
          false,
          interval,
          snapshot};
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
