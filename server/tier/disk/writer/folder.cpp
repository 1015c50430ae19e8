#include "tier/disk/writer/folder.hpp"

#include <dirent.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <filesystem>

#include "http/text/text.hpp"
#include "observe/log.hpp"
#include "tier/disk/index/segment.hpp"

namespace herdless::disk {
namespace {

// Each purge in this file is its length in decimal, a space, and Purge::encode().
constexpr const char* missed_purges_name = "missed-purges";
constexpr uint64_t most_missed_bytes = uint64_t{16} << 20U;

std::string name_of_segment(uint64_t number) {
  return concat("segment-", number);
}

}  // namespace

Folder::Folder(Plan plan) : plan_(std::move(plan)) {
  const std::string& path = plan_.folder;
  const bool exists = mkdir(path.c_str(), 0700) == 0 || errno == EEXIST;
  descriptor_ = exists ? open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
  if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), path);
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return;
  const int error = errno;
  close(descriptor_);
  if (error != EWOULDBLOCK) throw std::system_error(error, std::generic_category(), "cannot lock " + path);
  throw InUse(concat(plan_.key, ": another process is using ", path));
}

Folder::~Folder() {
  // A child that is being started may have the descriptor too.
  flock(descriptor_, LOCK_UN);
  close(descriptor_);
}

bool Folder::is_in_place() const {
  struct stat held {};
  struct stat named {};
  return fstat(descriptor_, &held) == 0 && stat(plan_.folder.c_str(), &named) == 0 &&
         held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

size_t Folder::free_bytes() const {
  struct statvfs system {};
  // A file system that gives no size is taken to have room.
  return fstatvfs(descriptor_, &system) == 0 && system.f_blocks > 0 ? system.f_bavail * system.f_frsize
                                                                    : SIZE_MAX / 2;
}

int Folder::open_segment(uint32_t number, bool is_new) const {
  const int flags = O_CLOEXEC | (is_new ? O_RDWR | O_CREAT | O_EXCL : O_RDONLY);
  const int file = openat(descriptor_, name_of_segment(number).c_str(), flags, 0600);
  if (file < 0) throw std::system_error(errno, std::generic_category(), name_of_segment(number));
  return file;
}

bool Folder::delete_segment(uint32_t number) const {
  return unlinkat(descriptor_, name_of_segment(number).c_str(), 0) == 0 || errno == ENOENT;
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

void Folder::add_missed_purges(const std::vector<cache::PurgeLog::Item>& purges) const {
  const int descriptor = openat(descriptor_, missed_purges_name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (descriptor < 0) throw std::system_error(errno, std::generic_category(), missed_purges_name);
  Segment file(descriptor);
  const uint64_t size = file.size();
  if (size >= most_missed_bytes) return;
  std::string text;
  for (const auto& each : purges) append(text, each.order.encode().size(), ' ', each.order.encode());
  try {
    file.append(text);
    if (fsync(descriptor) != 0 || (fsync(descriptor_) != 0 && errno != EINVAL))
      throw std::system_error(errno, std::generic_category());
  } catch (const std::system_error&) {
    // Half a purge would hide those that are added after it.
    std::ignore = ftruncate(descriptor, static_cast<off_t>(size));
    throw;
  }
}

std::vector<cache::Purge> Folder::missed_purges() const {
  const int descriptor = openat(descriptor_, missed_purges_name, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0 && errno == ENOENT) return {};
  const Segment file(descriptor);
  std::string text(file.size(), '\0');
  if (!file.read(0, text)) throw std::system_error(errno, std::generic_category(), missed_purges_name);
  std::vector<cache::Purge> purges;
  bool is_whole = text.size() < most_missed_bytes;
  for (std::string_view rest = text; !rest.empty();) {
    const uint64_t size = http::parse_decimal(http::take_until(rest, ' ')).value_or(UINT64_MAX);
    if (size <= rest.size()) purges.push_back(cache::Purge::decode(rest.substr(0, size)));
    is_whole &= size <= rest.size();
    rest.remove_prefix(std::min(size, rest.size()));
  }
  if (is_whole) return purges;
  observe::log_error(plan_.name + " has missed purges, so its older pages count as soft-purged");
  purges.push_back({cache::Purge::Scope::all, "", true});
  return purges;
}

void Folder::forget_missed_purges() const {
  unlinkat(descriptor_, missed_purges_name, 0);
}

bool Folder::delete_files() const {
  if (!std::ranges::all_of(segments(), [&](uint32_t number) { return delete_segment(number); })) return false;
  forget_missed_purges();
  // Without the sync, a power cut could bring the files back.
  return remove_database(plan_.index_file, descriptor_) && (fsync(descriptor_) == 0 || errno == EINVAL);
}

bool remove_database(const std::string& path, int folder) {
  // The database goes first, since without its log it could lack the latest purges.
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
