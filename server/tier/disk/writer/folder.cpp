#include "tier/disk/writer/folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include <dirent.h>
#include "http/text/text.hpp"

namespace herdless::disk {
namespace {

std::string name_of_segment(uint64_t number) {
  return concat("segment-", number);
}

}  // namespace

Folder::Folder(Settings settings) : settings_(std::move(settings)) {
  const std::string path = settings_.folder();
  const bool exists = mkdir(path.c_str(), 0700) == 0 || errno == EEXIST;
  descriptor_ = exists ? open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
  if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), path);
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return;
  const int error = errno;
  close(descriptor_);
  if (error != EWOULDBLOCK) throw std::system_error(error, std::generic_category(), "cannot lock " + path);
  throw InUse("another process is using " + (settings_.is_snapshot() ? settings_.snapshot : path));
}

Folder::~Folder() {
  // A child that is being started may have the descriptor too.
  flock(descriptor_, LOCK_UN);
  close(descriptor_);
}

bool Folder::is_in_place() const {
  struct stat held {
  }, named{};
  return fstat(descriptor_, &held) == 0 && stat(settings_.folder().c_str(), &named) == 0 &&
         held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

size_t Folder::free_bytes() const {
  struct statvfs system {};
  // One that gives no size is taken to have room.
  return fstatvfs(descriptor_, &system) == 0 && system.f_blocks > 0 ? system.f_bavail * system.f_frsize
                                                                    : SIZE_MAX / 2;
}

int Folder::open_segment(uint32_t number, bool is_new) const {
  const int flags = O_CLOEXEC | (is_new ? O_RDWR | O_CREAT | O_EXCL : O_RDONLY);
  const int file = openat(descriptor_, name_of_segment(number).c_str(), flags, 0600);
  if (file < 0) throw std::system_error(errno, std::generic_category(), name_of_segment(number));
  return file;
}

void Folder::delete_segment(uint32_t number) const {
  if (unlinkat(descriptor_, name_of_segment(number).c_str(), 0) != 0 && errno != ENOENT)
    throw std::system_error(errno, std::generic_category(), name_of_segment(number));
}

std::vector<uint32_t> Folder::segments() const {
  dirent** files = nullptr;
  const int count = scandirat(descriptor_, ".", &files, nullptr, nullptr);
  std::vector<uint32_t> numbers;
  for (int i = 0; i < count; std::free(files[i++])) {
    const std::string_view name = files[i]->d_name;
    const uint64_t number = http::parse_decimal(name.substr(name.find('-') + 1)).value_or(0);
    if (number > 0 && number < INT32_MAX && name == name_of_segment(number))
      numbers.push_back(static_cast<uint32_t>(number));
  }
  std::free(files);
  std::ranges::sort(numbers);
  return numbers;
}

bool Folder::empty() const {
  try {
    for (const uint32_t number : segments()) delete_segment(number);
  } catch (const std::system_error&) {
    return false;
  }
  const bool has_no_index = settings_.is_snapshot() ? remove_database(settings_.snapshot)
                                                    : remove_database(Settings::index_name, descriptor_);
  // Or a power cut could bring them back.
  return has_no_index && (fsync(descriptor_) == 0 || errno == EINVAL);
}

bool remove_database(const std::string& path, int folder) {
  // The file first: without its log, it could lack the latest purges.
  if (unlinkat(folder, path.c_str(), 0) != 0 &&
      (faccessat(folder, path.c_str(), F_OK, 0) == 0 || errno != ENOENT))
    return false;
  for (const char* suffix : {"-wal", "-journal"}) unlinkat(folder, (path + suffix).c_str(), 0);
  return true;
}

std::string set_aside(const std::string& path, const std::string& name) {
  std::string aside = name + ".unreadable";
  for (int number = 2; std::filesystem::exists(aside); ++number) aside = concat(name, ".unreadable-", number);
  std::error_code absent;
  std::filesystem::rename(path + "-wal", aside + "-wal", absent);
  std::filesystem::rename(path, aside);
  return aside;
}

}  // namespace herdless::disk
