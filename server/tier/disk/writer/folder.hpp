#pragma once

#include <fcntl.h>

#include "cache/purge/log.hpp"
#include "tier/disk/settings.hpp"

namespace herdless::disk {

struct InUse : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Holds the lock on a tier's folder, and handles the files in it. It leaves other programs' files alone.
class Folder {
 public:
  // Makes the folder if there is none. Throws InUse, or std::system_error.
  explicit Folder(Plan plan);
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  // False once it has been deleted, moved or unmounted.
  bool is_in_place() const;
  // The free space of its file system.
  size_t free_bytes() const;

  // These follow the folder if it moves. The first throws std::system_error, and the second gives false if
  // the file is still there.
  int open_segment(uint32_t number, bool is_new) const;
  bool delete_segment(uint32_t number) const;
  std::vector<uint32_t> segments() const;

  // Purges that come while the index cannot be written go to a file of their own. The first throws
  // std::system_error.
  void add_missed_purges(const std::vector<cache::PurgeLog::Item>& purges) const;
  // If there were too many for the file, a soft purge of everything replaces the rest.
  std::vector<cache::Purge> missed_purges() const;
  void forget_missed_purges() const;

  // Deletes the segments and the index, which must not be open. Gives false if one is still there.
  bool delete_files() const;

 private:
  Plan plan_;
  int descriptor_;
};

// Both act on an SQLite file that is not open, and on its logs. The first gives false if it is still there.
bool remove_database(const std::string& path, int folder = AT_FDCWD);
// Renames the file to `name` with a suffix, and gives that new name.
std::string set_aside(const std::string& path, const std::string& name);

}  // namespace herdless::disk
