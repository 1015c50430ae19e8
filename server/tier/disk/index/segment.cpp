#include "tier/disk/index/segment.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>
#include <utility>

namespace herdless::disk {
namespace {

int64_t nanoseconds_of(const timespec& time) {
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

Segment::Segment(int descriptor, uint64_t capacity) : descriptor_(descriptor) {
  // Otherwise a read could wait for the file system's journal, to record its time.
  fcntl(descriptor_, F_SETFL, O_NOATIME);
  note_status();
  capacity_ = std::max<uint64_t>(capacity, size_);
  // A frame's neighbours are no likelier to be wanted than any other.
  posix_fadvise(descriptor_, 0, 0, POSIX_FADV_RANDOM);
  mapping_ = mmap(nullptr, capacity_, PROT_NONE, MAP_SHARED, descriptor_, 0);
}

Segment::~Segment() {
  if (mapping_ != MAP_FAILED) munmap(mapping_, capacity_);
  close(descriptor_);
}

void Segment::append(std::string_view bytes) {
  if (!is_unchanged()) was_changed_by_others_ = true;
  int error = 0;
  for (auto end = static_cast<off_t>(size_); !bytes.empty() && error == 0;) {
    const ssize_t written = TEMP_FAILURE_RETRY(pwrite(descriptor_, bytes.data(), bytes.size(), end));
    if (written < 0) error = errno;
    end += written;
    bytes.remove_prefix(static_cast<size_t>(std::max<ssize_t>(written, 0)));
  }
  note_status();
  if (error != 0) throw std::system_error(error, std::generic_category());
}

bool Segment::read(uint64_t offset, std::span<char> into) const {
  return TEMP_FAILURE_RETRY(pread(descriptor_, into.data(), into.size(), static_cast<off_t>(offset))) ==
         std::ssize(into);
}

bool Segment::read_if_cached(uint64_t offset, std::span<char> into) const {
  const iovec part{into.data(), into.size()};
  return preadv2(descriptor_, &part, 1, static_cast<off_t>(offset), RWF_NOWAIT) == std::ssize(into);
}

bool Segment::can_send(uint64_t offset, size_t size) const {
  static const auto page_size = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  const uint64_t first = offset / page_size;
  const uint64_t count = (offset + size + page_size - 1) / page_size - first;
  std::array<unsigned char, 128> states;
  return mapping_ != MAP_FAILED && count <= states.size() && !was_changed_by_others_ && is_unchanged() &&
         mincore(static_cast<char*>(mapping_) + first * page_size, count * page_size, states.data()) == 0 &&
         std::all_of(states.begin(), states.begin() + count, [](unsigned char state) { return state & 1U; });
}

bool Segment::is_unchanged() const {
  struct stat status {};
  return fstat(descriptor_, &status) == 0 && std::cmp_equal(status.st_size, size_.load()) &&
         nanoseconds_of(status.st_ctim) == changed_at_;
}

void Segment::note_status() {
  struct stat status {};
  fstat(descriptor_, &status);
  size_ = static_cast<uint64_t>(status.st_size);
  changed_at_ = nanoseconds_of(status.st_ctim);
}

SegmentPtr Segments::find(uint32_t number) const {
  const std::lock_guard lock(mutex_);
  const auto found = open_.find(number);
  return found != open_.end() ? found->second : nullptr;
}

void Segments::add(uint32_t number, SegmentPtr segment) {
  const std::lock_guard lock(mutex_);
  open_.emplace(number, std::move(segment));
}

void Segments::remove(uint32_t number) {
  const std::lock_guard lock(mutex_);
  removed_.push_back(open_.at(number));
  open_.erase(number);
}

void Segments::clear() {
  const std::lock_guard lock(mutex_);
  for (auto& [number, segment] : std::exchange(open_, {})) removed_.push_back(std::move(segment));
}

}  // namespace herdless::disk
