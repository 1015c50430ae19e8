#include "cache/object/body_file.hpp"

#include <utility>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

namespace herdless::cache {

BodyFile& BodyFile::instance() {
  static BodyFile file;
  return file;
}

BodyFile::BodyFile()
    : page_size_(static_cast<uint64_t>(sysconf(_SC_PAGESIZE))),
      descriptor_(memfd_create("herdless-bodies", MFD_CLOEXEC)) {
  // Bodies stay on the heap under a file size limit, which the offsets would pass, and where the file
  // gets huge pages, since a hole in one of those zeroes bytes that a socket may still be sending.
  rlimit file_size{};
  struct stat status {};
  is_usable_ = descriptor_ >= 0 && getrlimit(RLIMIT_FSIZE, &file_size) == 0 &&
               file_size.rlim_cur == RLIM_INFINITY && ftruncate(descriptor_, off_t{1} << 30) == 0 &&
               write(0, "x") && fstat(descriptor_, &status) == 0 &&
               static_cast<uint64_t>(status.st_blocks) * 512 <= page_size_;
  if (usable()) release(0, 1);
  if (!usable() && descriptor_ >= 0) close(std::exchange(descriptor_, -1));
}

bool BodyFile::write(uint64_t offset, std::string_view data) const {
  return pwrite(descriptor_, data.data(), data.size(), static_cast<off_t>(offset)) ==
         static_cast<ssize_t>(data.size());
}

void BodyFile::release(uint64_t offset, uint64_t size) {
  if (size > 0 &&
      TEMP_FAILURE_RETRY(fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                   static_cast<off_t>(offset), static_cast<off_t>(whole_pages(size)))) != 0) {
    is_usable_ = false;
  }
}

}  // namespace herdless::cache
